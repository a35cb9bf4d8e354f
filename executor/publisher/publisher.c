#include "executor/publisher/publisher.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/system/channel.h"
#include "base/system/unix_socket.h"
#include "git/repo/refs.h"

#define LOOK_EVERY_MS 400
#define RETRY_MS 200
#define MAX_SIDES 100

struct publisher {
    struct publish_setting setting;
    struct caller *caller;
    char *inherited_tip; /* unpublished before this run began */
    char *tried_tip;
    int64_t tried_version;
    int64_t next_look_ms;
    int64_t looks_left;
    pid_t child;
    int channel; /* from the child, if there is one */
    char *last_notice;
    struct publication published; /* the successes so far, as one */
    struct publication pushed;    /* its `others` were published early, for a push */
};

static bool same(const char *one, const char *other)
{
    return one && other && strcmp(one, other) == 0;
}

static struct publication take(struct publication *publication)
{
    struct publication taken = *publication;
    *publication = (struct publication){0};
    return taken;
}

/* Folds a success into the earlier ones: from the first old commit to the last new one. */
static void fold(struct publication *published, struct publication *attempt)
{
    string_free(&published->new_commit);
    published->new_commit = TAKE(attempt->new_commit);
    strings_add_all(&published->commits, &attempt->commits);
}

/* Takes the attempt. */
static void add_other(struct publication *out, struct publication *attempt)
{
    for (size_t i = 0; i < out->other_count && attempt->status == PUBLICATION_DONE; i++) {
        if (!same(out->others[i].branch, attempt->branch))
            continue;
        fold(&out->others[i], attempt);
        publication_done(attempt);
        return;
    }
    *APPEND(out->others, out->other_count) = take(attempt);
}

static void add_success(struct publisher *publisher, struct publication *attempt)
{
    struct publication *published = &publisher->published;
    if (published->status == PUBLICATION_DONE) {
        fold(published, attempt);
        return;
    }
    if (publisher->inherited_tip && strings_contain(&attempt->commits, publisher->inherited_tip))
        caller_notice(publisher->caller,
                      "also published the commits that an earlier run left, up to %.12s",
                      publisher->inherited_tip);
    *published = take(attempt);
}

static void tell_once(struct publisher *publisher, const char *message)
{
    if (!message || same(message, publisher->last_notice))
        return;
    caller_notice(publisher->caller, "%s", message);
    string_free(&publisher->last_notice);
    publisher->last_notice = xstrdup(message);
}

struct publisher *publisher_new(const struct publish_setting *setting, struct caller *caller)
{
    struct publisher *publisher = xmalloc(sizeof(*publisher));
    *publisher = (struct publisher){
        .setting = *setting,
        .caller = caller,
        .inherited_tip = worktree_unpublished_tip(setting->worktree),
        .next_look_ms = clock_steady_ms() + LOOK_EVERY_MS,
        .looks_left = INT64_MAX,
    };
    return publisher;
}

/* The broker holds a push until its commits are published, so these cannot wait for the end. */
static void publish_pushed_sides(const struct publish_setting *setting, const char *pushing,
                                 int channel)
{
    CLEANUP(side_branches_done) struct side_branches sides = {0};
    CLEANUP(denials_done) struct denials denials = {0};
    struct error ignored;
    if (worktree_find_sides(setting->worktree, &sides, &ignored) < 0)
        return;
    for (size_t i = 0, tried = 0; i < sides.count && tried < MAX_SIDES; i++) {
        if (!strstr(pushing, sides.items[i].commit))
            continue;
        CLEANUP(publication_done)
        struct publication attempt = publish_attempt(setting, &sides.items[i], &denials);
        channel_send(channel, "side", publication_to_json(&attempt, SIZE_MAX));
        tried++;
    }
}

static _Noreturn void work(const struct publisher *publisher, bool publish, const char *pushing,
                           int channel)
{
    /* Two processes must not write to one stream, so notices travel with the result. */
    publisher->caller->front = channel;
    const struct publish_setting *setting = &publisher->setting;
    lease_leave_connections(setting->lease);
    struct publication attempt = {0};
    struct denials denials = {0}; /* the last attempt finds again those that still hold */
    struct error err;
    if (worktree_needs_refresh(setting->worktree) && worktree_refresh(setting->worktree, &err) < 0)
        attempt = publish_attempt_failed(&err);
    else if (publish)
        attempt = publish_attempt(setting, NULL, &denials);
    if (pushing[0])
        publish_pushed_sides(setting, pushing, channel);
    if (attempt.status == PUBLICATION_UNTRIED)
        channel_send(channel, "refreshed", NULL);
    else
        channel_send(channel, "attempt", publication_to_json(&attempt, SIZE_MAX));
    _exit(0);
}

int64_t publisher_tick(struct publisher *publisher)
{
    if (!publisher || publisher->child > 0 || publisher->looks_left == 0)
        return INT64_MAX;
    if (clock_steady_ms() < publisher->next_look_ms)
        return publisher->next_look_ms;
    publisher->next_look_ms = clock_steady_ms() + LOOK_EVERY_MS;
    publisher->looks_left--;

    /* A refusal stands until the commits or the rights change. */
    struct worktree *worktree = publisher->setting.worktree;
    int64_t version = publisher->setting.lease->version;
    CLEANUP(string_free) char *tip = worktree_unpublished_tip(worktree);
    bool publish = tip && !(same(tip, publisher->tried_tip) && publisher->tried_version == version);
    CLEANUP(buf_done) struct buf pushing = {0};
    if (json_object_size(publisher->setting.lease->git_remotes) > 0)
        worktree_take_pushing(worktree, &pushing);
    CLEANUP(fd_close) int far_end = -1;
    struct error err;
    if (!(publish || pushing.len > 0 || worktree_needs_refresh(worktree)) ||
        unix_socket_pair(&publisher->channel, &far_end, &err) < 0)
        return publisher->next_look_ms;

    publisher->child = fork();
    if (publisher->child == 0)
        work(publisher, publish, buf_text(&pushing), far_end);
    if (publisher->child < 0) {
        fd_close(&publisher->channel);
    } else if (publish) {
        string_free(&publisher->tried_tip);
        publisher->tried_tip = TAKE(tip);
        publisher->tried_version = version;
    }
    return publisher->next_look_ms;
}

void publisher_limit_looks(struct publisher *publisher, int64_t count)
{
    if (!publisher)
        return;
    publisher->looks_left = count;
    publisher->next_look_ms = 0;
}

int publisher_precheck(const void *publisher, const json_t *question, json_t **out,
                       struct denials *denials, struct error *err)
{
    return publish_precheck(&((const struct publisher *)publisher)->setting, question, out, denials,
                            err);
}

void publisher_skip(struct publisher *publisher)
{
    if (!publisher)
        return;
    string_free(&publisher->tried_tip);
    publisher->tried_tip = worktree_unpublished_tip(publisher->setting.worktree);
    publisher->tried_version = publisher->setting.lease->version;
}

int publisher_fd(const struct publisher *publisher)
{
    return publisher && publisher->child > 0 ? publisher->channel : -1;
}

static void tell_of_side(const struct publisher *publisher, const char *branch)
{
    caller_notice(publisher->caller, "published the branch %s, which was made in this worktree",
                  branch);
}

/* One that failed is tried again at the end, and reported then. */
static void collect_side(struct publisher *publisher, const json_t *body)
{
    CLEANUP(publication_done) struct publication attempt = {0};
    struct error ignored;
    if (publication_from_json(body, &attempt, &ignored) < 0)
        return;
    if (attempt.status != PUBLICATION_DONE) {
        tell_once(publisher, attempt.message);
        return;
    }
    tell_of_side(publisher, attempt.branch);
    add_other(&publisher->pushed, &attempt);
}

void publisher_collect(struct publisher *publisher)
{
    CLEANUP(message_done) struct message message = {0};
    struct error err;
    bool heard = channel_receive(publisher->channel, &message, &err) == 0;
    if (message_is(&message, "notice")) {
        CLEANUP(string_free) char *text = json_to_bytes(json_object_get(message.body, "text"));
        caller_notice(publisher->caller, "%s", text);
        return;
    }
    if (message_is(&message, "side")) {
        collect_side(publisher, message.body);
        return;
    }
    fd_close(&publisher->channel);
    waitpid(publisher->child, NULL, 0);
    publisher->child = 0;
    if (message_is(&message, "refreshed"))
        return;

    CLEANUP(publication_done) struct publication attempt = {0};
    heard = heard && publication_from_json(message.body, &attempt, &err) == 0;
    if (heard && attempt.status == PUBLICATION_DONE)
        add_success(publisher, &attempt);
    else if (heard && attempt.status == PUBLICATION_REFUSED)
        tell_once(publisher, attempt.message);
    else
        string_free(&publisher->tried_tip);
}

/* Outlasts a restart of the server. */
static struct publication attempt_patiently(const struct publisher *publisher,
                                            const struct side_branch *side, struct denials *denials)
{
    for (int64_t deadline_ms = clock_steady_ms() + publisher->setting.lease->length_ms;;) {
        struct publication attempt = publish_attempt(&publisher->setting, side, denials);
        if (attempt.status != PUBLICATION_FAILED || attempt.code != ERR_UNREACHABLE ||
            clock_steady_ms() >= deadline_ms || caller_interrupts(publisher->caller, RETRY_MS))
            return attempt;
        publication_done(&attempt);
    }
}

/* Unless they are pushed, only at the end, so that a branch which was made for a moment never
 * reaches the host. */
static void publish_sides(struct publisher *publisher, struct publication *out,
                          struct denials *denials)
{
    CLEANUP(side_branches_done) struct side_branches sides = {0};
    struct error err;
    if (worktree_find_sides(publisher->setting.worktree, &sides, &err) < 0)
        caller_notice(publisher->caller, "cannot look for commits on other branches: %s",
                      err.message);
    if (sides.count > MAX_SIDES)
        caller_notice(publisher->caller, "%zu other branches have commits, and only %d are tried",
                      sides.count, MAX_SIDES);
    for (size_t i = 0; i < sides.count && i < MAX_SIDES; i++) {
        struct publication attempt = attempt_patiently(publisher, &sides.items[i], denials);
        if (!attempt.branch)
            attempt.branch = xstrdup(refs_short_name(sides.items[i].name));
        if (attempt.status == PUBLICATION_DONE)
            tell_of_side(publisher, attempt.branch);
        else if (sides.items[i].is_news || attempt.status != PUBLICATION_PRIVATE)
            tell_once(publisher, attempt.message);
        if (attempt.status == PUBLICATION_PRIVATE && out->status == PUBLICATION_NOTHING) {
            out->status = PUBLICATION_PRIVATE;
            out->message = xstrdup(attempt.message);
        }
        bool is_hopeless = attempt.status == PUBLICATION_KEPT || attempt.code == ERR_UNREACHABLE;
        add_other(out, &attempt);
        if (is_hopeless)
            break;
    }
}

bool publisher_finish(struct publisher *publisher, bool may_publish, struct publication *out,
                      struct denials *denials)
{
    while (publisher->child > 0)
        publisher_collect(publisher);

    CLEANUP(string_free) char *tip = worktree_unpublished_tip(publisher->setting.worktree);
    CLEANUP(publication_done) struct publication attempt = {0};
    if (may_publish)
        attempt = attempt_patiently(publisher, NULL, denials);
    else if (tip)
        attempt = publish_attempt_withheld(tip);
    tell_once(publisher, attempt.message);
    if (attempt.status == PUBLICATION_DONE)
        add_success(publisher, &attempt);

    bool left = publication_leaves_work(&attempt);
    bool may_go_on = may_publish && (!left || attempt.status == PUBLICATION_REFUSED);
    bool succeeded = publisher->published.status == PUBLICATION_DONE;
    *out = take(left || !succeeded ? &attempt : &publisher->published);
    for (size_t i = 0; i < publisher->pushed.other_count; i++)
        add_other(out, &publisher->pushed.others[i]);
    if (may_go_on)
        publish_sides(publisher, out, denials);
    /* Work that an earlier run left is tried again, but is no fault of this command's. */
    return left && !same(tip, publisher->inherited_tip);
}

void publisher_free(struct publisher **publisher)
{
    if (!*publisher)
        return;
    free((*publisher)->inherited_tip);
    free((*publisher)->tried_tip);
    free((*publisher)->last_notice);
    publication_done(&(*publisher)->published);
    publication_done(&(*publisher)->pushed);
    free(TAKE(*publisher));
}
