#include "executor/guard/file_guard.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/system/channel.h"
#include "base/system/landlock_abi.h"
#include "base/system/unix_socket.h"
#include "executor/guard/calls/filter.h"
#include "executor/guard/change_judge.h"
#include "executor/guard/guard_process.h"

/* A command that ends sooner and changes no file costs no process. */
#define START_DELAY_MS 20
#define ORDER_PATIENCE_US 50000
#define FINISH_PATIENCE_MS 3000
/* The report has the rest. */
#define MAX_PRINTED 10

struct file_guard {
    struct file_guard_setting setting;
    struct guard state; /* for the process to start from */
    struct change_judge change_judge;
    int channel;
    int connections[2]; /* egress's end, and the guard's */

    const struct sandbox *sandbox;
    struct asks *asks;
    int64_t due_ms;
    pid_t pid; /* 0 also if the backend's own warden is the guard */
    enum { GUARD_WAITING, GUARD_LIVE, GUARD_DONE, GUARD_FAILED } stage;

    json_t *questions; /* the open ones, by tag */
    struct denials unanswered;
    size_t printed;
    struct guard_rounds rounds;
    struct timespec saved_at;
};

static bool asks_before_reading(const struct path_judge *judge)
{
    for (size_t i = 0; i < judge->rules.count; i++)
        if (judge->rules.items[i].role == ROLE_DENY_READ && judge->rules.items[i].asks)
            return true;
    return false;
}

static bool walls_sockets(const struct file_guard_setting *setting)
{
    return setting->judges && landlock_abi() < LANDLOCK_ABI_SOCKETS;
}

/* The warden of a backend that cannot mount is confined, and must be told what it may touch. */
static int list_needs(const struct origins *origins, struct change_judge *out, struct error *err)
{
    const struct path_bounds *bounds = &origins->bounds;
    CLEANUP(string_free) char *undo_sets = undo_sets_directory(bounds->writ_home, bounds->root);
    STRINGS_ADD(&out->writable, origins->state, undo_sets);
    STRINGS_ADD(&out->readable, bounds->root, bounds->repo);
    strings_add_all(&out->readable, bounds->foreign);
    strings_add_all(&out->readable, &origins->ignore.outer);
    return directory_make(undo_sets, err);
}

int file_guard_new(const struct file_guard_setting *setting, struct file_guard **out,
                   struct error *err)
{
    struct manifest *manifest = &setting->plan->manifest;
    bool has_egress = manifest->egress == EGRESS_WANTED || manifest->egress == EGRESS_REQUIRED;
    if (!setting->judges && !has_egress)
        return 0;

    struct file_guard *guard = *out = xcalloc(1, sizeof(*guard));
    guard->setting = *setting;
    guard->questions = json_object();
    guard->state =
        (struct guard){setting->origins, manifest, setting->plan->judge, .traces = setting->traces};
    struct change_judge *change_judge = &guard->change_judge;
    *change_judge = change_judge_of(&guard->state, setting->lease->run);
    change_judge->hears_looks = setting->traces;
    change_judge->hears_reads =
        setting->traces || setting->backend->in_place || asks_before_reading(setting->plan->judge);
    guard->channel = change_judge->channel = guard->connections[0] = guard->connections[1] = -1;

    filter_build(&(struct filter_needs){.network = has_egress,
                                        .sockets = walls_sockets(setting),
                                        .changes = setting->judges,
                                        .reads = change_judge->hears_reads,
                                        .looks = change_judge->hears_looks},
                 &manifest->trap_filter);
    manifest->trap_required = setting->judges || manifest->egress == EGRESS_REQUIRED;

    if (has_egress && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, guard->connections) < 0)
        return error_errno(err, "cannot start the file guard");
    if (unix_socket_pair(&guard->channel, &change_judge->channel, err) < 0)
        return -1;
    struct timeval patience = {0, ORDER_PATIENCE_US};
    setsockopt(guard->channel, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    return setting->backend->in_place ? list_needs(setting->origins, change_judge, err) : 0;
}

static void let_go_of_far_ends(struct file_guard *guard)
{
    fd_close(&guard->change_judge.channel);
    fd_close(&guard->connections[1]);
    guard->stage = guard->pid < 0 ? GUARD_FAILED : GUARD_LIVE;
}

static void start(struct file_guard *guard)
{
    guard->pid = fork();
    if (guard->pid == 0)
        guard_process_main(&(struct guard_process){
            guard->sandbox, &guard->setting.plan->manifest, guard->setting.overlay_mounts,
            guard->setting.origins->state, guard->setting.judges ? &guard->change_judge : NULL,
            guard->change_judge.channel, guard->connections[1], walls_sockets(&guard->setting)});
    let_go_of_far_ends(guard);
}

static void on_trap(void *context, struct sandbox *sandbox)
{
    struct file_guard *guard = context;
    guard->sandbox = sandbox;
    if (guard->setting.traces)
        start(guard);
}

void file_guard_equip(struct file_guard *guard, struct sandbox_spec *spec)
{
    if (!guard)
        return;
    spec->on_trap = on_trap;
    spec->context = guard;
    spec->change_judge = guard->setting.judges ? &guard->change_judge : NULL;
}

int file_guard_connections(const struct file_guard *guard)
{
    return guard ? guard->connections[0] : -1;
}

void file_guard_attach(struct file_guard *guard, const struct sandbox *sandbox, struct asks *asks)
{
    if (!guard)
        return;
    guard->sandbox = sandbox;
    guard->asks = asks;
    guard->due_ms = guard->setting.judges ? clock_steady_ms() + START_DELAY_MS : INT64_MAX;
    if (guard->setting.backend->in_place)
        let_go_of_far_ends(guard);
    else if (sandbox->trap < 0)
        guard->stage = GUARD_DONE;
    if (guard->setting.lease->grant != guard->setting.lease->first_grant)
        file_guard_follow(guard);
}

int64_t file_guard_tick(struct file_guard *guard)
{
    if (guard && guard->stage == GUARD_WAITING && clock_steady_ms() >= guard->due_ms)
        start(guard);
    return guard && guard->stage == GUARD_WAITING ? guard->due_ms : INT64_MAX;
}

int file_guard_fd(const struct file_guard *guard)
{
    if (!guard || guard->stage > GUARD_LIVE)
        return -1;
    return guard->stage == GUARD_WAITING ? guard->sandbox->trap : guard->channel;
}

static void send_order(struct file_guard *guard, const char *type, json_t *body, const int *fd)
{
    if (!channel_send_fds(guard->channel, type, body, fd, fd != NULL) && guard->stage < GUARD_DONE)
        guard->stage = GUARD_FAILED;
}

static void print(struct file_guard *guard, const char *text)
{
    if (++guard->printed <= MAX_PRINTED)
        caller_notice(guard->setting.caller, "%s", text);
    if (guard->printed == MAX_PRINTED + 1)
        caller_notice(guard->setting.caller,
                      "further refusals are in the report and the audit log");
}

static void settle_question(struct file_guard *guard, const json_t *question,
                            const struct ask_answer *answer)
{
    const char *action = json_peek_text(question, "action");
    CLEANUP(string_free) char *resource = json_to_bytes(json_object_get(question, "resource"));
    if (answer->verdict == ASK_ALLOWED && strcmp(action, "write") == 0) {
        strings_add(&guard->setting.lease->approved, resource);
    } else if (answer->verdict != ASK_ALLOWED &&
               guard->unanswered.count < SUPERVISOR_LINK_MAX_REFUSALS &&
               !denials_contain(&guard->unanswered, action, resource)) {
        denials_add(&guard->unanswered, action, resource, answer->why.message,
                    answer->why.grantable);
        print(guard, answer->why.message);
    }
    send_order(guard, "answer",
               json_pack("{s:I, s:i}", "tag", (json_int_t)answer->tag, "verdict", answer->verdict),
               NULL);
}

static void on_answer(void *context, const struct ask_answer *answer)
{
    struct file_guard *guard = context;
    CLEANUP(string_free) char *key = xasprintf("%" PRIu64, answer->tag);
    settle_question(guard, json_object_get(guard->questions, key), answer);
    json_object_del(guard->questions, key);
}

static void withdraw_question(struct file_guard *guard, uint64_t tag)
{
    CLEANUP(string_free) char *key = xasprintf("%" PRIu64, tag);
    asks_cancel(guard->asks, guard, tag);
    json_object_del(guard->questions, key);
}

static void pass_question(struct file_guard *guard, const struct message *message)
{
    struct ask_answer failure = {.tag = (uint64_t)message_number(message, "tag")};
    CLEANUP(string_free) char *key = xasprintf("%" PRIu64, failure.tag);
    CLEANUP(string_free) char *resource = json_to_bytes(json_object_get(message->body, "resource"));
    struct ask_question question = {
        json_peek_text(message->body, "action"), .resource = resource,
        .not_personal = json_is_true(json_object_get(message->body, "not_personal")),
        .not_obeyed = json_is_true(json_object_get(message->body, "not_obeyed"))};
    if (asks_start(guard->asks, &question, (struct ask_recipient){on_answer, guard, failure.tag},
                   &failure.why) == 0) {
        json_object_set(guard->questions, key, message->body);
        return;
    }
    failure.verdict = ASK_UNANSWERED;
    settle_question(guard, message->body, &failure);
}

static void note_refusal(struct file_guard *guard, const json_t *body, struct denials *denials)
{
    CLEANUP(string_free) char *resource = json_to_bytes(json_object_get(body, "resource"));
    CLEANUP(string_free) char *reason = json_to_bytes(json_object_get(body, "reason"));
    denials_add(denials, json_peek_text(body, "action"), resource, reason,
                json_is_true(json_object_get(body, "grantable")));
    if (!json_is_true(json_object_get(body, "quiet")))
        print(guard, reason);
}

static void hear(struct file_guard *guard, struct denials *denials)
{
    struct error ignored;
    CLEANUP(message_done) struct message message = {0};
    if (channel_receive_now(guard->channel, &message, &ignored) < 0) {
        guard->stage = GUARD_FAILED;
    } else if (message_is(&message, "refused")) {
        note_refusal(guard, message.body, denials);
    } else if (message_is(&message, "notice")) {
        CLEANUP(string_free) char *text = json_to_bytes(json_object_get(message.body, "text"));
        caller_notice(guard->setting.caller, "%s", text);
    } else if (message_is(&message, "ask") && guard->asks) {
        pass_question(guard, &message);
    } else if (message_is(&message, "withdrawn") && guard->asks) {
        withdraw_question(guard, (uint64_t)message_number(&message, "tag"));
    } else if (message_is(&message, "round")) {
        struct guard_rounds *rounds = &guard->rounds;
        rounds->done++;
        if (json_is_true(json_object_get(message.body, "saved")))
            rounds->last_saved = rounds->done;
        if (!rounds->needless)
            rounds->needless = json_to_bytes(json_object_get(message.body, "needless"));
        denials_add_all(denials, &guard->unanswered);
        denials_done(&guard->unanswered);
        guard->printed = 0;
    } else if (message_is(&message, "done")) {
        guard->stage = GUARD_DONE;
        if (json_is_true(json_object_get(message.body, "saved")))
            clock_gettime(CLOCK_REALTIME, &guard->saved_at);
    }
}

void file_guard_serve(struct file_guard *guard, struct denials *denials)
{
    struct pollfd trap = {guard->stage == GUARD_WAITING ? guard->sandbox->trap : -1, POLLIN, 0};
    if (guard->stage == GUARD_LIVE)
        hear(guard, denials);
    else if (poll(&trap, 1, 0) > 0 && trap.revents & POLLIN)
        start(guard);
    else if (trap.revents & POLLHUP)
        guard->stage = GUARD_DONE; /* the last process of the sandbox has gone */
}

static bool is_judging(const struct file_guard *guard)
{
    return guard && guard->setting.judges && guard->stage <= GUARD_LIVE;
}

/* In a file, so that the order is short however large the policy is. */
static void send_long_order(struct file_guard *guard, const char *type, const json_t *body)
{
    struct error ignored;
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(fd_close) int file = memfd_create(type, MFD_CLOEXEC);
    json_write(&text, body);
    if (file < 0 || fd_write_all(file, buf_span(&text), &ignored) < 0)
        guard->stage = GUARD_FAILED;
    else
        send_order(guard, type, NULL, &file);
}

void file_guard_follow(struct file_guard *guard)
{
    if (is_judging(guard))
        send_long_order(guard, "grant", guard->setting.lease->grant_json);
}

int64_t file_guard_start_round(struct file_guard *guard, const char *undo_set, json_t *of_plan)
{
    if (!guard || !guard->setting.judges)
        return 0;
    CLEANUP(json_free)
    json_t *order = json_pack("{s:s, s:O*}", "shelf", undo_set, "start", of_plan);
    if (guard->stage == GUARD_WAITING)
        start(guard);
    if (is_judging(guard))
        send_long_order(guard, "round", order);
    return ++guard->rounds.ordered;
}

void file_guard_order_outline(struct file_guard *guard, int socket)
{
    if (is_judging(guard) && guard->stage == GUARD_WAITING)
        start(guard);
    if (is_judging(guard))
        send_order(guard, "outline", NULL, &socket);
}

struct guard_rounds file_guard_rounds(const struct file_guard *guard)
{
    return guard ? guard->rounds : (struct guard_rounds){0};
}

bool file_guard_has_failed(const struct file_guard *guard)
{
    return guard && guard->stage == GUARD_FAILED;
}

void file_guard_finish(struct file_guard *guard, struct denials *denials)
{
    if (!guard)
        return;
    guard->asks = NULL;
    /* A warden that could not start the command has still traced its search for it. */
    if (guard->stage == GUARD_WAITING && guard->setting.backend->in_place)
        let_go_of_far_ends(guard);
    if (guard->stage == GUARD_LIVE)
        shutdown(guard->channel, SHUT_WR);
    int64_t deadline_ms = clock_steady_ms() + FINISH_PATIENCE_MS;
    while (guard->stage == GUARD_LIVE &&
           poll(&(struct pollfd){guard->channel, POLLIN, 0}, 1, clock_timeout_ms(deadline_ms)) > 0)
        hear(guard, denials);
    denials_add_all(denials, &guard->unanswered);

    /* One that is done is left to close its watches, which takes the kernel a while. */
    pid_t pid =
        guard->setting.backend->in_place && guard->sandbox ? guard->sandbox->init : guard->pid;
    if (pid > 0 && guard->stage != GUARD_DONE)
        kill(pid, SIGKILL);
    guard->pid = 0;
}

void file_guard_settle(const struct file_guard *guard)
{
    if (guard && guard->saved_at.tv_sec)
        made_await_tick(guard->saved_at);
}

void file_guard_free(struct file_guard **guard)
{
    struct file_guard *freed = TAKE(*guard);
    if (!freed)
        return;
    fd_close(&freed->channel);
    fd_close(&freed->change_judge.channel);
    fd_close(&freed->connections[0]);
    fd_close(&freed->connections[1]);
    strings_done(&freed->change_judge.readable);
    strings_done(&freed->change_judge.writable);
    json_free(&freed->questions);
    denials_done(&freed->unanswered);
    free(freed->rounds.needless);
    free(freed);
}
