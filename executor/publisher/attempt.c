#include "executor/publisher/attempt.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "executor/lease/decided.h"
#include "executor/workspace/origins/origins.h"
#include "git/publish/precheck.h"

/* The rights may change between the checks and the server's last word. */
#define MAX_TRIES 3

#define MAX_DENIALS 100

struct publish_judge {
    const struct publish_setting *setting;
    bool fresh;
    struct denials *denials;
    struct strings *allowed; /* paths */
    struct origins *origins; /* NULL until `paths` is needed */
    struct path_judge paths;
};

static int refuse(const struct decision *decision, struct error *err)
{
    error_format(err, ERR_DENIED, "%s", decision->reason);
    err->grantable = decision->grantable;
    return -1;
}

static void judge_done(struct publish_judge *judge)
{
    path_judge_done(&judge->paths);
    origins_free(&judge->origins);
}

/* After require(), which has made the grant fresh. A path that was approved for the run passes. */
static int require_write(struct publish_judge *judge, const char *relative, struct error *err)
{
    const struct publish_setting *setting = judge->setting;
    if (!judge->origins) {
        judge->origins = origins_new(setting->worktree, setting->home, setting->writ_home);
        if (path_judge_open(setting->lease->grant, &judge->origins->bounds, &judge->paths, err) < 0)
            return -1;
        path_judge_inherit(&judge->paths, setting->first_judge);
    }
    CLEANUP(string_free) char *path = path_join(judge->origins->bounds.root, relative);
    struct decision decision;
    if (path_judge_decide(&judge->paths, ACTION_WRITE, path).effect == EFFECT_ALLOW)
        return 0;
    path_judge_explain(&judge->paths, ACTION_WRITE, path, &decision);
    if (decision.effect == EFFECT_ASK &&
        strings_contain(&setting->lease->approved, path_judge_spell(&judge->paths, path)))
        return 0;
    return refuse(&decision, err);
}

static bool may_write(void *judge, const char *relative)
{
    struct error ignored;
    return require_write(judge, relative, &ignored) == 0;
}

static int require(struct publish_judge *judge, enum action action, const char *resource,
                   struct error *err)
{
    const struct publish_setting *setting = judge->setting;
    if (!judge->fresh && lease_refresh(setting->lease, err) < 0)
        return -1;
    judge->fresh = true;

    struct anchors anchors = {worktree_layout(setting->worktree)->root, setting->home};
    CLEANUP(request_done) struct request request = {0};
    if (request_make(action, resource, &anchors, &request, err) < 0)
        return -1;
    struct decision decision;
    grant_decide(setting->lease->grant, &request, &decision);
    return decision.effect == EFFECT_ALLOW ? 0 : refuse(&decision, err);
}

static int note_refusal(struct publish_judge *judge, const char *action, const char *resource,
                        const struct error *refusal)
{
    if (refusal->code == ERR_DENIED && judge->denials->count < MAX_DENIALS)
        denials_add(judge->denials, action, resource, refusal->message, refusal->grantable);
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
    if (require_write(judge, path, err) < 0)
        return note_refusal(judge, "write", path, err);
    strings_add(((struct publish_judge *)judge)->allowed, path);
    return 0;
}

static json_t *describe_move(const struct publish_move *move)
{
    return json_pack("{s:o, s:o, s:o, s:o}", "branch", json_bytes(move->branch), "old",
                     json_bytes(move->old_commit), "new", json_bytes(move->new_commit), "commits",
                     json_from_strings(move->commits));
}

static int confirm(void *context, const struct publish_move *move, struct error *err)
{
    const struct publish_judge *judge = context;
    struct lease *lease = judge->setting->lease;
    CLEANUP(json_free)
    json_t *body = describe_move(move);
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

/* Takes all that `result` holds. */
static struct publication publication_of(struct publish_result *result)
{
    static const enum publication_status statuses[] = {
        [PUBLISH_REFUSED] = PUBLICATION_REFUSED,
        [PUBLISH_NOTHING] = PUBLICATION_NOTHING,
        [PUBLISH_PRIVATE] = PUBLICATION_PRIVATE,
        [PUBLISH_DONE] = PUBLICATION_DONE,
    };
    struct publication publication = {
        .status = statuses[result->status],
        .branch = result->branch,
        .old_commit = result->old_commit,
        .new_commit = result->new_commit,
        .commits = result->commits,
        .paths = result->paths,
        .message = result->message,
    };
    *result = (struct publish_result){0};
    return publication;
}

struct publication publish_attempt(const struct publish_setting *setting,
                                   const struct side_branch *side, struct denials *denials)
{
    for (int tries = 1;; tries++) {
        CLEANUP(denials_done) struct denials refused = {0};
        CLEANUP(strings_done) struct strings allowed = {0};
        CLEANUP(judge_done)
        struct publish_judge judge = {setting, false, &refused, .allowed = &allowed};
        struct publish_authority authority = {allow_branch, allow_path, may_write, confirm, &judge};
        CLEANUP(publish_result_done) struct publish_result result = {0};
        struct error err;
        if ((side ? worktree_publish_side(setting->worktree, side, &authority, &result, &err)
                  : worktree_publish(setting->worktree, &authority, &result, &err)) == 0) {
            if (result.status == PUBLISH_REFUSED)
                denials_add_all(denials, &refused);
            return publication_of(&result);
        }
        if (setting->lease->over) {
            CLEANUP(string_free) char *tip = worktree_unpublished_tip(setting->worktree);
            return publish_attempt_withheld(side ? side->commit : tip);
        }
        if (err.code != ERR_STALE || tries == MAX_TRIES)
            return publish_attempt_failed(&err);
    }
}

static int answer_question(struct worktree *worktree, const struct publish_authority *authority,
                           const json_t *question, struct precheck *out, struct error *err)
{
    bool has_commits = json_object_get(question, "commits") != NULL;
    CLEANUP(strings_done) struct strings names = {0};
    if (json_get_strings(question, has_commits ? "commits" : "paths", REQUIRED, &names, err) < 0 ||
        worktree_reopen(worktree, err) < 0)
        return -1;
    return (has_commits ? precheck_commits : precheck_paths)(worktree, authority, &names, out, err);
}

/* The judge has noted each right that it found lacking, whether or not that was the cause. */
static void note_causes(const struct precheck *refusal, const struct denials *lacked,
                        struct denials *out)
{
    const struct faults *faults = &refusal->faults;
    if (refusal->branch)
        denials_add(out, "branch", refusal->branch, refusal->reason, denials_any_grantable(lacked));
    for (size_t i = 0; i < faults->count && i < MAX_DENIALS; i++) {
        const struct fault *fault = &faults->items[i];
        const struct denial *cause = &(struct denial){.action = "commit"};
        for (size_t j = 0; j < lacked->count; j++)
            if (strcmp(lacked->items[j].resource, fault->path) == 0)
                cause = &lacked->items[j];
        denials_add(out, cause->action, fault->path, fault->reason, cause->grantable);
    }
}

int publish_precheck(const struct publish_setting *setting, const json_t *question, json_t **out,
                     struct denials *denials, struct error *err)
{
    CLEANUP(denials_done) struct denials lacked = {0};
    CLEANUP(strings_done) struct strings allowed = {0};
    CLEANUP(judge_done) struct publish_judge judge = {setting, false, &lacked, .allowed = &allowed};
    struct publish_authority authority = {allow_branch, allow_path, .context = &judge};
    CLEANUP(precheck_done) struct precheck precheck = {0};
    if (answer_question(setting->worktree, &authority, question, &precheck, err) < 0)
        return -1;
    if (precheck.outcome == PRECHECK_REFUSAL)
        note_causes(&precheck, &lacked, denials);
    *out = json_pack("{s:b, s:o}", "doubt", precheck.outcome == PRECHECK_DOUBT, "refusal",
                     json_bytes(precheck.message));
    return 0;
}

struct publication publish_attempt_failed(const struct error *cause)
{
    return (struct publication){
        .status = PUBLICATION_FAILED,
        .code = cause->code,
        .message = xasprintf(
            "cannot publish: %s\n  the commits are kept, and the worktree's next run tries again",
            cause->message),
    };
}

struct publication publish_attempt_withheld(const char *tip)
{
    return (struct publication){
        .status = PUBLICATION_KEPT,
        .new_commit = xstrdup_optional(tip),
        .message = xstrdup("its last commits are kept, not published; a later run in this worktree "
                           "publishes them if its own rights allow"),
    };
}
