/* Putting a question that may need an approval. */
#include "server/api/runs/approval_ask.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "policy/pattern/name.h"
#include "server/api/routes.h"
#include "server/api/runs/approval_wait.h"
#include "server/approval/closing.h"
#include "server/approval/final_decision.h"
#include "server/approval/right_ask.h"

#define TTL_DEFAULT_S 300
#define PENDING_MAX 16

struct posed {
    struct question question;
    char *action;
    char *resource;
    char *repo;
    char *worktree;
    char *root;
    char *directory;
    char *backend;
    int64_t ttl_s;
};

static void posed_done(struct posed *posed)
{
    strings_done(&posed->question.command);
    string_free(&posed->action);
    string_free(&posed->resource);
    string_free(&posed->repo);
    string_free(&posed->worktree);
    string_free(&posed->root);
    string_free(&posed->directory);
    string_free(&posed->backend);
}

static int read_posed(const struct call *call, const struct asker *asker, struct posed *out,
                      struct error *err)
{
    const json_t *body = call->body;
    const struct run *run = asker->run;
    struct question *question = &out->question;
    bool personal = true;
    bool obeyed = true;
    out->ttl_s = TTL_DEFAULT_S;
    if (json_get_text(body, "action", REQUIRED, &out->action, err) < 0 ||
        json_get_text(body, "resource", OPTIONAL, &out->resource, err) < 0 ||
        json_get_strings(body, "command", OPTIONAL, &question->command, err) < 0 ||
        (!run && call_repo(call, &out->repo, err) < 0) ||
        json_get_text(body, "worktree", OPTIONAL, &out->worktree, err) < 0 ||
        (out->worktree && name_check_worktree(out->worktree, err) < 0) ||
        call_path(call, "root", OPTIONAL, &out->root, err) < 0 ||
        json_get_bool(body, "personal", OPTIONAL, &personal, err) < 0 ||
        json_get_bool(body, "obeyed", OPTIONAL, &obeyed, err) < 0 ||
        call_path(call, "directory", OPTIONAL, &out->directory, err) < 0 ||
        json_get_text(body, "backend", OPTIONAL, &out->backend, err) < 0 ||
        json_get_integer(body, "ttl_seconds", OPTIONAL, 1, APPROVAL_TTL_MAX_S, &out->ttl_s, err) <
            0 ||
        json_get_bool(body, "sandboxed", OPTIONAL, &question->sandboxed, err) < 0 ||
        json_get_bool(body, "force", OPTIONAL, &question->force, err) < 0)
        return -1;
    bool has_words = question->command.count > 0;
    if (has_words == (out->resource != NULL) || (has_words && strcmp(out->action, "exec") != 0))
        return error_set(err, ERR_USAGE, "give \"resource\", or for exec \"command\" in its place");

    question->action = out->action;
    question->resource = out->resource;
    question->directory = out->directory;
    question->root = out->root;
    question->not_personal = !personal;
    question->not_obeyed = !obeyed;
    question->repo = run ? run->repo : out->repo;
    question->worktree = run ? run->worktree : out->worktree;
    question->sandboxed = run || question->sandboxed;
    question->backend = run ? run->backend : out->backend;
    question->force = run ? run->force : question->force;
    return 0;
}

/* The asker chooses `root`, so a path is shown by the name under which an approval covers it. */
static const char *shown_resource(const struct question *question, const char *subject)
{
    if (!question->resource)
        return subject;
    bool is_placed = question->root && strcmp(question->action, "exec") != 0 &&
                     text_starts_with(subject, "./") &&
                     strcmp(subject + strlen("./"), question->resource) != 0;
    return is_placed ? subject : question->resource;
}

/* Borrows from each argument. The caller passes it to ask_done. */
static struct ask describe(const struct asker *asker, const struct question *question,
                           const char *subject, const struct decision *decision)
{
    struct ask ask = {asker->author.token,
                      asker->author.actor,
                      asker->judge.claims->ancestors,
                      .run = asker->run ? asker->run->id : NULL,
                      .question = *question,
                      .subject = subject,
                      .rule = decision->rule,
                      .reason = decision->reason};
    ask.question.resource = shown_resource(question, subject);
    const struct chain *chain = &asker->judge.chain;
    for (size_t i = chain->count; i-- > 0;)
        strings_add(&ask.lineage, chain->links[i].actor);
    return ask;
}

static void ask_done(struct ask *ask)
{
    strings_done(&ask->lineage);
}

static int require_room(const struct call *call, const struct asker *asker, struct error *err)
{
    const struct approvals *open = &call->server->state.approvals;
    size_t count = 0;
    for (size_t i = 0; i < open->count; i++)
        count += strcmp(open->items[i]->ask.token, asker->author.token) == 0 &&
                 approval_awaits(open->items[i], call->server);
    if (count >= PENDING_MAX)
        return error_set(err, ERR_OVER_BUDGET,
                         "refused: token %s (%s) has %d approvals waiting, which is the limit; ask "
                         "again when one has been answered",
                         asker->author.token, asker->author.actor, PENDING_MAX);
    return 0;
}

static int enqueue(struct call *call, const struct asker *asker, const struct ask *ask,
                   int64_t ttl_s, struct approval **out, struct error *err)
{
    if (require_room(call, asker, err) < 0)
        return -1;
    /* Rounded up, so that the asker gets all of its time. */
    int64_t expires_s = (clock_now_ms() + 999) / 1000 + ttl_s;
    return approval_add(call->server->store, &asker->author, ask, expires_s, out, err);
}

static bool has_member(const struct call *call, const char *key)
{
    const json_t *value = json_object_get(call->body, key);
    return value && !json_is_null(value);
}

static struct ask describe_right(const struct asker *asker, const struct right *right,
                                 const struct decision *decision)
{
    const struct run *run = asker->run;
    struct question question = {action_name(right->action, right->application), right->pattern,
                                .repo = run ? run->repo : asker->judge.claims->repo,
                                .worktree = run ? run->worktree : NULL};
    return describe(asker, &question, right->pattern, decision);
}

/* Without `writing`, it replies only if the token has the right. */
static int pose_right(struct call *call, const struct asker *asker, bool writing, struct error *err)
{
    CLEANUP(string_free) char *text = NULL;
    CLEANUP(string_free) char *justification = NULL;
    CLEANUP(rights_done) struct rights parsed = {0};
    int64_t ttl_s = TTL_DEFAULT_S;
    if (json_expect_keys(call->body, LIST("right", "justification", "ttl_seconds"), err) < 0 ||
        json_get_text(call->body, "right", REQUIRED, &text, err) < 0 ||
        json_get_text(call->body, "justification", OPTIONAL, &justification, err) < 0 ||
        json_get_integer(call->body, "ttl_seconds", OPTIONAL, 1, APPROVAL_TTL_MAX_S, &ttl_s, err) <
            0 ||
        rights_add(&parsed, EFFECT_ALLOW, text, err) < 0)
        return -1;
    if (justification && strlen(justification) > APPROVAL_REASON_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE, "the reason exceeds %d bytes",
                         APPROVAL_REASON_MAX_BYTES);
    struct decision decision;
    if (right_ask_decide(call->server->state.policy, asker->entry,
                         asker->run ? asker->run->repo : NULL, asker->judge.chain.project, text,
                         &decision, err) < 0) {
        /* A lease names no token, and the audit log keeps only a refusal that has one. */
        if (!call->token) {
            call->token = xstrdup(asker->entry->row.id);
            call->actor = xstrdup(asker->entry->row.actor);
        }
        return -1;
    }

    CLEANUP(approval_free) struct approval *queued = NULL;
    if (decision.effect == EFFECT_ASK) {
        if (!writing)
            return 0;
        CLEANUP(ask_done) struct ask ask = describe_right(asker, &parsed.items[0], &decision);
        CLEANUP(string_free) char *normal = xconcat(ask.question.action, ":", ask.subject);
        ask.right = normal;
        ask.justification = justification;
        if (enqueue(call, asker, &ask, ttl_s, &queued, err) < 0)
            return -1;
    }
    asker_reply(call, &decision, queued);
    return 0;
}

/* Without `writing`, it replies only if the decision leaves nothing to record. */
static int pose(struct call *call, const struct asker *asker, bool writing, struct error *err)
{
    if (has_member(call, "right") || has_member(call, "justification"))
        return pose_right(call, asker, writing, err);
    CLEANUP(posed_done) struct posed posed = {0};
    struct final_decision final;
    CLEANUP(rights_done) struct rights project = {0};
    struct judge judge = asker->judge;
    judge.chain.project = asker->run ? judge.chain.project : &project;
    if (read_posed(call, asker, &posed, err) < 0 || call_project(call, &project, err) < 0 ||
        final_decision_make(&judge, &posed.question, &final, err) < 0)
        return -1;
    bool asks = final.decision.effect == EFFECT_ASK;
    if (!asks && !final.forced && !final.approval) {
        asker_reply(call, &final.decision, NULL);
        return 0;
    }
    if (!writing)
        return 0;

    CLEANUP(string_free) char *subject = NULL;
    if (question_subject(&asker->judge, &posed.question, &subject, err) < 0)
        return -1;
    CLEANUP(ask_done) struct ask ask = describe(asker, &posed.question, subject, &final.decision);
    CLEANUP(approval_free) struct approval *queued = NULL;
    if (asks ? enqueue(call, asker, &ask, posed.ttl_s, &queued, err) < 0
             : audit_write(call->server->store, &asker->author,
                           final.forced ? "approval.force" : "approval.use",
                           final.approval ? final.approval->id : NULL, ask_to_json(&ask), err) < 0)
        return -1;
    asker_reply(call, &final.decision, queued);
    return 0;
}

int approvals_ask(struct call *call, struct error *err)
{
    struct asker asker;
    if (asker_find(call, &asker, err) < 0)
        return -1;
    return has_member(call, "approval") ? approvals_await_answer(call, &asker, err)
                                        : pose(call, &asker, false, err);
}

int approvals_ask_write(struct call *call, struct error *err)
{
    struct asker asker;
    if (asker_find(call, &asker, err) < 0)
        return -1;
    return has_member(call, "approval") ? approvals_follow_up(call, &asker, err)
                                        : pose(call, &asker, true, err);
}

int approvals_queue(struct call *call, const struct question *question,
                    const struct final_decision *final, char **id, struct error *err)
{
    struct asker asker;
    CLEANUP(string_free) char *subject = NULL;
    if (asker_find(call, &asker, err) < 0 ||
        question_subject(&asker.judge, question, &subject, err) < 0)
        return -1;
    CLEANUP(ask_done) struct ask ask = describe(&asker, question, subject, &final->decision);
    CLEANUP(approval_free) struct approval *queued = NULL;
    int64_t ttl_s = call->confined.ask_s > 0 ? call->confined.ask_s : TTL_DEFAULT_S;
    if (enqueue(call, &asker, &ask, ttl_s, &queued, err) < 0)
        return -1;
    *id = xstrdup(queued->id);
    return 0;
}
