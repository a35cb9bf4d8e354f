#include "executor/guard/overseer.h"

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
#include "executor/guard/looks.h"

/* A command that never pauses must not keep the directories from being looked through. */
#define CALLS_BETWEEN_LOOKS 32

enum { ORDERS, EVENTS };

static void begin(void *context, struct scene *scene)
{
    struct guard *guard = context;
    guard->scene = scene;
    guard->voice.channel = scene->channel;
    guard->origins->may_run_git = false;
    watches_open(&guard->watches);
    layering_begin(guard);
    late_secrets_begin(guard);
}

static void failed(void *context)
{
    struct guard *guard = context;
    shelf_rewind(&guard->keeper.shelf, &guard->shelf_before);
}

static int before(void *context, struct file_change *change)
{
    struct guard *guard = context;
    guard->shelf_before = guard->keeper.shelf;
    int result = changes_permit(guard, change);
    if (result != 0 && result != CALL_DONE)
        failed(guard);
    return result;
}

static void after(void *context, struct file_change *change, int fd)
{
    struct guard *guard = context;
    const struct spot *spot = change->spot;
    if (!change->from && closed_directories_include(change->mode) &&
        !(spot->exists && closed_directories_include(spot->status.stx_mode)))
        closed_directories_add(&guard->closed, spot);
    change->is_watched = authorship_note(guard, change, fd);
}

static int look(void *guard, const struct call *call, const struct operation *operation,
                const struct spot *spot, int error)
{
    return looks_judge(guard, call, operation, spot, error);
}

static int wait_on(void *context, struct pollfd sources[OVERSEER_SOURCES])
{
    const struct guard *guard = context;
    sources[ORDERS] = (struct pollfd){guard->voice.channel, POLLIN, 0};
    sources[EVENTS] = (struct pollfd){guard->watches.fd, POLLIN, 0};
    int timeout_ms = late_secrets_timeout_ms(guard);
    return guard->voice.held_count > 0 && timeout_ms != 0 ? VOICE_HEED_MS : timeout_ms;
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

    keeper_done(&guard->keeper);
    free(guard->shelf_name);
    guard->shelf_name = xstrdup(json_peek_text(order, "shelf"));
    guard->keeper = keeper_new(guard->origins, guard->shelf_name);
    guard->keeper.shelf.may_resume = true;
    guard->began_ms = clock_file_ms();
    guard->layer_notices = 0;
    voice_forget_refusals(&guard->voice);
    voice_withdraw_deserted(&guard->voice);
    if (start)
        voice_forget_approvals(&guard->voice);

    const char *needless = is_renewed ? late_secrets_find_needless_cover(guard) : NULL;
    return channel_send(guard->voice.channel, "round",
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
    voice_forget_refusals(&guard->voice);
    late_secrets_begin(guard);
    return true;
}

static void resume(void *scene, const struct call *call)
{
    listener_handle(scene, call);
}

static bool take_order(struct guard *guard)
{
    struct error ignored;
    CLEANUP(message_done) struct message message = {0};
    if (channel_receive(guard->voice.channel, &message, &ignored) < 0)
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
    voice_hear_answer(&guard->voice, (size_t)message_number(&message, "tag"),
                      (enum ask_verdict)message_number(&message, "verdict"), resume, guard->scene);
    return true;
}

static bool attend(void *context, const struct pollfd sources[OVERSEER_SOURCES], bool is_idle)
{
    struct guard *guard = context;
    if (sources[EVENTS].revents)
        late_secrets_hear(guard);
    if (sources[ORDERS].revents)
        return take_order(guard);
    voice_heed_signals(&guard->voice);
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
    keeper_done(&guard->keeper);
    channel_send(guard->voice.channel, "done", json_pack("{s:b}", "saved", saved));
}

struct overseer overseer_of(struct guard *guard, const char *run)
{
    const struct origins *origins = guard->origins;
    guard->began_ms = clock_file_ms();
    guard->keeper = keeper_new(guard->origins, run);
    guard->layer = (struct private_layer){origins->state, .root = origins->bounds.root};
    return (struct overseer){begin,   before, after, failed,          look,
                             wait_on, attend, end,   .context = guard};
}
