#include "executor/guard/change_judge.h"

#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/system/channel.h"
#include "executor/guard/authorship.h"
#include "executor/guard/calls/listener.h"
#include "executor/guard/changes.h"
#include "executor/guard/late_secrets.h"
#include "executor/guard/layering.h"
#include "executor/guard/links.h"
#include "executor/guard/read_checks.h"

/* A command that never pauses must not keep the directories from being looked through. */
#define CALLS_BETWEEN_LOOKS 32

enum { ORDERS, EVENTS };

static void begin(void *context, struct call_context *call_context)
{
    struct guard *guard = context;
    guard->call_context = call_context;
    guard->supervisor_link.channel = call_context->channel;
    guard->origins->may_run_git = false;
    watches_open(&guard->watches);
    layering_begin(guard);
    late_secrets_begin(guard);
}

static void failed(void *context)
{
    struct guard *guard = context;
    undo_set_rewind(&guard->recorder.undo_set, &guard->undo_set_before);
}

static int before(void *context, struct file_change *change)
{
    struct guard *guard = context;
    guard->undo_set_before = guard->recorder.undo_set;
    int result = changes_permit(guard, change);
    if (result != 0 && result != CALL_DONE)
        failed(guard);
    return result;
}

static void after(void *context, struct file_change *change, int fd)
{
    struct guard *guard = context;
    const struct location *location = change->location;
    if (!change->from && closed_directories_include(change->mode) &&
        !(location->exists && closed_directories_include(location->status.stx_mode)))
        closed_directories_add(&guard->closed, location);
    change->is_watched = authorship_note(guard, change, fd);
}

static int look(void *guard, const struct system_call *call, const struct operation *operation,
                const struct location *location, int error)
{
    return read_checks_judge(guard, call, operation, location, error);
}

static int wait_on(void *context, struct pollfd sources[CHANGE_JUDGE_SOURCES])
{
    const struct guard *guard = context;
    sources[ORDERS] = (struct pollfd){guard->supervisor_link.channel, POLLIN, 0};
    sources[EVENTS] = (struct pollfd){guard->watches.fd, POLLIN, 0};
    int timeout_ms = late_secrets_timeout_ms(guard);
    return guard->supervisor_link.held_count > 0 && timeout_ms != 0 ? SUPERVISOR_LINK_HEED_MS
                                                                    : timeout_ms;
}

static int read_order(int file, json_t **out, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    if (lseek(file, 0, SEEK_SET) < 0 || fd_read_all(file, SIZE_MAX, &text, err) < 0)
        return -1;
    return json_parse(buf_span(&text), out, err);
}

/* The clock that stamps files lags a little. */
static int64_t clock_file_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* As a session's command starts or ends: what a new run would begin with, and an old one end with.
 */
static bool start_round(struct guard *guard, const json_t *order)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings staged = {0};
    CLEANUP(strings_done) struct strings hidden = {0};
    const json_t *start = json_object_get(order, "start");
    if (start && (json_get_strings(start, "staged", OPTIONAL, &staged, &ignored) < 0 ||
                  json_get_strings(start, "hidden", REQUIRED, &hidden, &ignored) < 0))
        return false;
    bool knows_staged = json_is_array(json_object_get(start, "staged"));
    bool is_renewed = start && origins_renew(guard->origins, knows_staged ? &staged : NULL);
    links_learn(guard->judge, json_object_get(start, "links"));
    late_secrets_catch_up(guard);
    if (start)
        layering_renew(guard);
    closed_directories_open(&guard->closed);
    late_secrets_cover(guard, &hidden);
    bool saved = authorship_start_over(guard);

    undo_recorder_done(&guard->recorder);
    free(guard->undo_set_name);
    guard->undo_set_name = xstrdup(json_peek_text(order, "shelf"));
    guard->recorder = undo_recorder_new(guard->origins, guard->undo_set_name);
    guard->recorder.undo_set.may_resume = true;
    guard->began_ms = clock_file_ms();
    guard->layer_notices = 0;
    supervisor_link_forget_refusals(&guard->supervisor_link);
    supervisor_link_withdraw_deserted(&guard->supervisor_link);
    if (start)
        supervisor_link_forget_approvals(&guard->supervisor_link);

    const char *needless = is_renewed ? late_secrets_find_needless_cover(guard) : NULL;
    return channel_send(guard->supervisor_link.channel, "round",
                        json_pack("{s:b, s:o}", "saved", saved, "needless", json_bytes(needless)));
}

static bool follow_grant(struct guard *guard, const json_t *order)
{
    struct error ignored;
    CLEANUP(grant_free) struct grant *grant = NULL;
    CLEANUP(path_judge_done) struct path_judge judge = {0};
    if (grant_from_json(order, &grant, &ignored) < 0 ||
        path_judge_open(grant, &guard->origins->bounds, &judge, &ignored) < 0)
        return false;
    path_judge_inherit(&judge, guard->judge);

    path_judge_done(guard->judge);
    *guard->judge = judge;
    judge = (struct path_judge){0};
    grant_free(&guard->grant);
    guard->grant = TAKE(grant);
    supervisor_link_forget_refusals(&guard->supervisor_link);
    late_secrets_begin(guard);
    return true;
}

static void resume(void *call_context, const struct system_call *call)
{
    listener_handle(call_context, call);
}

static bool take_order(struct guard *guard)
{
    struct error ignored;
    CLEANUP(message_done) struct message message = {0};
    if (channel_receive(guard->supervisor_link.channel, &message, &ignored) < 0)
        return false;
    if (message_is(&message, "outline") && message.passed.count == 1) {
        late_secrets_send_outline(guard, message.passed.fds[0]);
        return true;
    }
    CLEANUP(json_free) json_t *order = NULL;
    if (message.passed.count == 1 && read_order(message.passed.fds[0], &order, &ignored) < 0)
        return false;
    if (order)
        return (message_is(&message, "grant") ? follow_grant : start_round)(guard, order);
    if (!message_is(&message, "answer"))
        return false;
    supervisor_link_hear_answer(&guard->supervisor_link, (size_t)message_number(&message, "tag"),
                                (enum ask_verdict)message_number(&message, "verdict"), resume,
                                guard->call_context);
    return true;
}

static bool attend(void *context, const struct pollfd sources[CHANGE_JUDGE_SOURCES], bool is_idle)
{
    struct guard *guard = context;
    if (sources[EVENTS].revents)
        late_secrets_hear(guard);
    if (sources[ORDERS].revents)
        return take_order(guard);
    supervisor_link_heed_signals(&guard->supervisor_link);
    if (is_idle || ++guard->busy_turns % CALLS_BETWEEN_LOOKS == 0)
        late_secrets_work(guard);
    return true;
}

static void end(void *context)
{
    struct guard *guard = context;
    late_secrets_hear(guard);
    closed_directories_open(&guard->closed);
    bool saved = made_save(&guard->origins->made);
    undo_recorder_done(&guard->recorder);
    channel_send(guard->supervisor_link.channel, "done", json_pack("{s:b}", "saved", saved));
}

struct change_judge change_judge_of(struct guard *guard, const char *run)
{
    const struct origins *origins = guard->origins;
    guard->began_ms = clock_file_ms();
    guard->recorder = undo_recorder_new(guard->origins, run);
    guard->layer = (struct private_layer){origins->state, .root = origins->bounds.root};
    return (struct change_judge){begin,   before, after, failed,          look,
                                 wait_on, attend, end,   .context = guard};
}
