#include "executor/run/publisher.h"

#include <poll.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "executor/run/publish_attempt.h"
#include "executor/run/run_state.h"

#define LOOK_EVERY_MS 400
#define RETRY_MS 200

static bool same(const char *one, const char *other)
{
    return one && other && strcmp(one, other) == 0;
}

static bool has_status(const json_t *attempt, const char *status)
{
    return same(json_peek_text(attempt, "status"), status);
}

static bool lists(const json_t *commits, const char *commit)
{
    for (size_t i = 0; i < json_array_size(commits); i++)
        if (same(json_string_value(json_array_get(commits, i)), commit))
            return true;
    return false;
}

/* Folds a success into the earlier ones: from the first old commit to the last new one. */
static void add_success(struct run *run, json_t *attempt)
{
    struct publisher *publisher = &run->publisher;
    if (!publisher->published) {
        if (lists(json_object_get(attempt, "commits"), publisher->inherited_tip))
            run_notice(run, "also published the commits that an earlier run left, up to %.12s",
                       publisher->inherited_tip);
        publisher->published = json_incref(attempt);
        return;
    }
    json_object_set(publisher->published, "new", json_object_get(attempt, "new"));
    json_array_extend(json_object_get(publisher->published, "commits"),
                      json_object_get(attempt, "commits"));
}

static void tell_once(struct run *run, const json_t *attempt)
{
    CLEANUP(string_free) char *message = json_to_bytes(json_object_get(attempt, "message"));
    if (!message || same(message, run->publisher.last_notice))
        return;
    run_notice(run, "%s", message);
    string_free(&run->publisher.last_notice);
    run->publisher.last_notice = TAKE(message);
}

void publisher_begin(struct run *run)
{
    run->publisher = (struct publisher){
        .active = true,
        .inherited_tip = worktree_unpublished_tip(run->worktree),
        .next_look_ms = clock_steady_ms() + LOOK_EVERY_MS,
    };
}

static _Noreturn void work(struct run *run, bool publish, int channel)
{
    /* Two processes must not write to one stream, so notices travel with the result. */
    run->front = channel;
    lease_leave_connections(&run->lease);
    struct error err;
    if (worktree_needs_refresh(run->worktree) && worktree_refresh(run->worktree, &err) < 0)
        channel_send(channel, "attempt", publish_attempt_failed(&err));
    else
        channel_send(channel, "attempt", publish ? publish_attempt(run) : NULL);
    _exit(0);
}

int64_t publisher_tick(struct run *run)
{
    struct publisher *publisher = &run->publisher;
    if (!publisher->active || publisher->child > 0)
        return INT64_MAX;
    if (clock_steady_ms() < publisher->next_look_ms)
        return publisher->next_look_ms;
    publisher->next_look_ms = clock_steady_ms() + LOOK_EVERY_MS;

    /* A refusal stands until the commits or the rights change. */
    CLEANUP(string_free) char *tip = worktree_unpublished_tip(run->worktree);
    bool publish =
        tip && !(same(tip, publisher->tried_tip) && publisher->tried_version == run->lease.version);
    CLEANUP(fd_close) int far_end = -1;
    struct error err;
    if (!(publish || worktree_needs_refresh(run->worktree)) ||
        channel_open(&publisher->channel, &far_end, &err) < 0)
        return publisher->next_look_ms;

    publisher->child = fork();
    if (publisher->child == 0)
        work(run, publish, far_end);
    if (publisher->child < 0) {
        fd_close(&publisher->channel);
    } else if (publish) {
        string_free(&publisher->tried_tip);
        publisher->tried_tip = TAKE(tip);
        publisher->tried_version = run->lease.version;
    }
    return publisher->next_look_ms;
}

int publisher_fd(const struct publisher *publisher)
{
    return publisher->child > 0 ? publisher->channel : -1;
}

void publisher_collect(struct run *run)
{
    struct publisher *publisher = &run->publisher;
    CLEANUP(message_done) struct message message = {0};
    struct error err;
    bool heard = channel_receive(publisher->channel, &message, &err) == 0;
    if (message_is(&message, "notice")) {
        CLEANUP(string_free) char *text = json_to_bytes(json_object_get(message.body, "text"));
        run_notice(run, "%s", text);
        return;
    }
    fd_close(&publisher->channel);
    waitpid(publisher->child, NULL, 0);
    publisher->child = 0;

    json_object_del(message.body, "type");
    if (has_status(message.body, "published"))
        add_success(run, message.body);
    else if (has_status(message.body, "refused"))
        tell_once(run, message.body);
    else if (!heard || json_object_size(message.body) > 0)
        string_free(&publisher->tried_tip);
}

/* Outlasts a restart of the server. */
static json_t *attempt_patiently(struct run *run)
{
    for (int64_t deadline_ms = clock_steady_ms() + run->lease.length_ms;;) {
        CLEANUP(json_free) json_t *attempt = publish_attempt(run);
        if (!same(json_peek_text(attempt, "code"), error_code_name(ERR_UNREACHABLE)) ||
            clock_steady_ms() >= deadline_ms ||
            poll(&(struct pollfd){run->front, POLLIN, 0}, 1, RETRY_MS) > 0)
            return TAKE(attempt);
    }
}

void publisher_finish(struct run *run, bool may_publish)
{
    struct publisher *publisher = &run->publisher;
    if (!publisher->active)
        return;
    while (publisher->child > 0)
        publisher_collect(run);

    CLEANUP(string_free) char *tip = worktree_unpublished_tip(run->worktree);
    CLEANUP(json_free)
    json_t *attempt = may_publish ? attempt_patiently(run)
                      : tip       ? publish_attempt_withheld(tip)
                                  : NULL;
    if (has_status(attempt, "published"))
        add_success(run, attempt);
    tell_once(run, attempt);

    bool left = has_status(attempt, "refused") || has_status(attempt, "failed") ||
                has_status(attempt, "kept");
    json_t *result = left || !publisher->published ? attempt : publisher->published;
    if (result)
        json_put(run->report, "publish", json_incref(result));
    json_array_extend(json_object_get(run->report, "denials"), json_object_get(attempt, "denials"));
    json_object_del(attempt, "denials");

    /* Work that an earlier run left is tried again, but is no fault of this command's. */
    if (may_publish && run->lease.over) {
        CLEANUP(string_free) char *message = xasprintf("stopped: %s", run->lease.reason);
        report_conclude(run->report, run->lease.outcome, message);
    } else if (left && report_exit(run->report) == 0 && !same(tip, publisher->inherited_tip)) {
        json_put(run->report, "exit", json_integer(RUN_COMMITS_REFUSED));
    }
}

void publisher_done(struct publisher *publisher)
{
    string_free(&publisher->inherited_tip);
    string_free(&publisher->tried_tip);
    string_free(&publisher->last_notice);
    json_free(&publisher->published);
}
