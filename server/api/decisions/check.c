#include "server/api/decisions/check.h"

#include "base/alloc.h"
#include "policy/pattern/name.h"
#include "policy/tools/explanation.h"
#include "server/api/routes.h"
#include "server/approval/ruling.h"
#include "server/learning/journal.h"
#include "server/state/answers.h"

/* What the rules say, before any approval. */
static int explain(struct call *call, struct judge judge, const struct question *question,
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
    judge.chain.explanation = &explanation;
    if (question_decide(&judge, question, &decision, err) < 0)
        return -1;
    call_put(call, "parts", TAKE(parts));
    call_put(call, "parts_omitted", json_integer((json_int_t)explanation.omitted));
    return 0;
}

static int rule_on(struct call *call, struct judge judge, struct ruling *out, struct error *err)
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
    if (ruling_make(&judge, &question, out, err) < 0)
        return -1;
    if (!judge.trial)
        metrics_add(&call->server->metrics.checks[out->decision.effect], 1);
    call_put_decision(call, &out->decision);
    return explain(call, judge, &question, err);
}

int check_reply(struct call *call, struct judge judge, struct error *err)
{
    struct ruling ruling;
    return rule_on(call, judge, &ruling, err);
}

static struct asking asking_of(const struct call *call)
{
    return (struct asking){&call->server->state, call->bearer, http_body(call->exchange),
                           call->now_s / JOURNAL_RECENT_S};
}

bool check_recall(struct call *call)
{
    struct asking asking = asking_of(call);
    enum effect effect = EFFECT_DENY;
    if (http_raw_query(call->exchange)[0] || call->confined.run ||
        !answers_recall(call->server->answers, &asking, &effect, &call->reply_text))
        return false;
    metrics_add(&call->server->metrics.checks[effect], 1);
    return true;
}

int check_decide(struct call *call, struct error *err)
{
    struct ruling ruling;
    if (rule_on(call, judge_for(call->server, call->bearer), &ruling, err) < 0)
        return -1;
    /* Approvals and runs come and go with no change to the token or the policy. */
    if (ruling.decision.effect == EFFECT_ASK || ruling.approval || call->confined.run)
        return 0;
    json_write(&call->reply_text, call->reply);
    json_free(&call->reply);
    struct asking asking = asking_of(call);
    answers_keep(call->server->answers, &asking, ruling.decision.effect,
                 buf_span(&call->reply_text));
    return 0;
}
