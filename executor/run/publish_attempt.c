#include "executor/run/publish_attempt.h"

#include "base/alloc.h"
#include "executor/run/decided.h"

/* The rights may change between the checks and the server's last word. */
#define MAX_TRIES 3

#define MAX_DENIALS 100

struct judge {
    struct run *run;
    bool fresh;
    json_t *denials;
    struct strings *allowed; /* paths */
};

static int require(struct judge *judge, enum action action, const char *resource, struct error *err)
{
    struct run *run = judge->run;
    if (!judge->fresh && lease_refresh(&run->lease, err) < 0)
        return -1;
    judge->fresh = true;

    struct anchors anchors = {worktree_layout(run->worktree)->root, run->home};
    CLEANUP(request_done) struct request request = {0};
    if (request_make(action, resource, &anchors, &request, err) < 0)
        return -1;
    struct decision decision;
    grant_decide(run->lease.grant, &request, &decision);
    return decision.effect == EFFECT_ALLOW ? 0 : error_set(err, ERR_DENIED, "%s", decision.reason);
}

static int note_refusal(struct judge *judge, const char *action, const char *resource,
                        const struct error *refusal)
{
    if (refusal->code == ERR_DENIED && json_array_size(judge->denials) < MAX_DENIALS)
        json_array_append_new(judge->denials,
                              report_denial_new(action, resource, refusal->message));
    return -1;
}

static int allow_branch(void *judge, const char *branch, struct error *err)
{
    return require(judge, ACTION_BRANCH, branch, err) < 0
               ? note_refusal(judge, "branch", branch, err)
               : 0;
}

static int allow_path(void *judge, const char *path, struct error *err)
{
    /* So that a file named "~" is not taken for the home. */
    CLEANUP(string_free) char *spelled = xasprintf("./%s", path);
    if (require(judge, ACTION_COMMIT, spelled, err) < 0)
        return note_refusal(judge, "commit", path, err);
    if (require(judge, ACTION_WRITE, spelled, err) < 0)
        return note_refusal(judge, "write", path, err);
    strings_add(((struct judge *)judge)->allowed, path);
    return 0;
}

static json_t *describe_move(const char *branch, const char *old_commit, const char *new_commit,
                             const struct strings *commits)
{
    return json_pack("{s:o, s:o, s:o, s:o}", "branch", json_bytes(branch), "old",
                     json_bytes(old_commit), "new", json_bytes(new_commit), "commits",
                     json_from_strings(commits));
}

static int confirm(void *context, const struct publish_move *move, struct error *err)
{
    const struct judge *judge = context;
    struct lease *lease = &judge->run->lease;
    CLEANUP(json_free)
    json_t *body = describe_move(move->branch, move->old_commit, move->new_commit, move->commits);
    json_put(body, "version", json_integer(lease->version));
    json_put(body, "decided", decided_paths(judge->allowed));
    if (lease_call(lease, "publish", body, NULL, err) == 0)
        return 0;
    /* Learn whether that was because the run is over. */
    struct error ending;
    if (lease_refresh(lease, &ending) < 0 && lease->over)
        *err = ending;
    return -1;
}

static json_t *describe(const struct publish_result *result, json_t *denials)
{
    static const char *const names[] = {
        [PUBLISH_REFUSED] = "refused",
        [PUBLISH_NOTHING] = "nothing",
        [PUBLISH_PRIVATE] = "private",
        [PUBLISH_DONE] = "published",
    };
    json_t *attempt =
        describe_move(result->branch, result->old_commit, result->new_commit, &result->commits);
    json_put(attempt, "status", json_string(names[result->status]));
    json_put(attempt, "paths", json_from_strings(&result->paths));
    json_put(attempt, "message", json_bytes(result->message));
    if (result->status == PUBLISH_REFUSED)
        json_put(attempt, "denials", json_incref(denials));
    return attempt;
}

json_t *publish_attempt(struct run *run)
{
    for (int tries = 1;; tries++) {
        CLEANUP(json_free) json_t *denials = json_array();
        CLEANUP(strings_done) struct strings allowed = {0};
        struct judge judge = {run, false, denials, &allowed};
        struct publish_authority authority = {allow_branch, allow_path, confirm, &judge};
        CLEANUP(publish_result_done) struct publish_result result = {0};
        struct error err;
        if (worktree_publish(run->worktree, &authority, &result, &err) == 0)
            return describe(&result, denials);
        if (run->lease.over) {
            CLEANUP(string_free) char *tip = worktree_unpublished_tip(run->worktree);
            return publish_attempt_withheld(tip);
        }
        if (err.code != ERR_STALE || tries == MAX_TRIES)
            return publish_attempt_failed(&err);
    }
}

json_t *publish_attempt_failed(const struct error *cause)
{
    CLEANUP(string_free)
    char *message = xasprintf(
        "cannot publish: %s\n  the commits are kept, and the worktree's next run tries again",
        cause->message);
    return json_pack("{s:s, s:s, s:o}", "status", "failed", "code", error_code_name(cause->code),
                     "message", json_bytes(message));
}

json_t *publish_attempt_withheld(const char *tip)
{
    return json_pack("{s:s, s:o, s:s}", "status", "kept", "new", json_bytes(tip), "message",
                     "its last commits are kept, not published; a later run in this worktree "
                     "publishes them if its own rights allow");
}
