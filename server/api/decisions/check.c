#include "server/api/decisions/check.h"

#include "base/alloc.h"
#include "base/json_write.h"
#include "policy/decide/explanation.h"
#include "policy/pattern/name.h"
#include "server/api/routes.h"
#include "server/approval/final_decision.h"

/* What the rules say, before any approval. */
static int explain(struct call *call, const struct judge *judge, const struct question *question,
                   struct error *err)
{
    bool wanted = false;
    if (json_get_bool(call->body, "explain", OPTIONAL, &wanted, err) < 0)
        return -1;
    if (!wanted)
        return 0;
    CLEANUP(json_free) json_t *parts = json_array();
    struct explanation explanation = {.parts = parts};
    struct decision decision;
    struct judge explaining = *judge;
    explaining.chain.explanation = &explanation;
    if (question_decide(&explaining, question, &decision, err) < 0)
        return -1;
    json_add_value(&call->reply_text, "parts", TAKE(parts));
    json_add_integer(&call->reply_text, "parts_omitted", (int64_t)explanation.omitted);
    return 0;
}

int check_reply(struct call *call, struct judge judge, struct error *err)
{
    CLEANUP(string_free) char *action = NULL;
    CLEANUP(string_free) char *resource = NULL;
    CLEANUP(string_free) char *directory = NULL;
    CLEANUP(string_free) char *root = NULL;
    CLEANUP(string_free) char *worktree = NULL;
    CLEANUP(string_free) char *named_repo = NULL;
    CLEANUP(string_free) char *repo = NULL;
    CLEANUP(rights_done) struct rights project = {0};
    bool sandboxed = false;
    bool personal = true;
    bool obeyed = true;
    if (json_get_text(call->body, "action", REQUIRED, &action, err) < 0 ||
        json_get_text(call->body, "resource", REQUIRED, &resource, err) < 0 ||
        call_path(call, "directory", OPTIONAL, &directory, err) < 0 ||
        json_get_text(call->body, "repo", OPTIONAL, &named_repo, err) < 0 ||
        call_settle_repo(judge.claims->repo, named_repo, &repo, err) < 0 ||
        call_project(call, &project, err) < 0 ||
        call_path(call, "root", OPTIONAL, &root, err) < 0 ||
        json_get_text(call->body, "worktree", OPTIONAL, &worktree, err) < 0 ||
        (worktree && name_check_worktree(worktree, err) < 0) ||
        json_get_bool(call->body, "sandboxed", OPTIONAL, &sandboxed, err) < 0 ||
        json_get_bool(call->body, "personal", OPTIONAL, &personal, err) < 0 ||
        json_get_bool(call->body, "obeyed", OPTIONAL, &obeyed, err) < 0)
        return -1;
    if (worktree && !root)
        return error_set(err, ERR_USAGE, "\"worktree\" names the one at \"root\"; give that too");
    struct question question = {action,
                                resource,
                                .repo = repo,
                                .worktree = worktree,
                                .directory = directory,
                                .sandboxed = sandboxed,
                                .root = root,
                                .not_personal = !personal,
                                .not_obeyed = !obeyed};
    judge.chain.project = &project;
    struct final_decision final;
    if (final_decision_make(&judge, &question, &final, err) < 0)
        return -1;
    const struct decision *decision = &final.decision;
    if (!judge.trial)
        metrics_add(&call->server->metrics.checks[decision->effect], 1);
    json_add_open(&call->reply_text, NULL, '{');
    json_add_text(&call->reply_text, "decision", effect_name(decision->effect));
    json_add_text(&call->reply_text, "reason", decision->reason);
    json_add_text(&call->reply_text, "rule", decision->rule);
    if (explain(call, &judge, &question, err) < 0)
        return -1;
    buf_add_char(&call->reply_text, '}');
    return 0;
}

int check_decide(struct call *call, struct error *err)
{
    return check_reply(call, judge_for(call->server, call->bearer), err);
}
