/* The asker's side of approvals: putting a question, and waiting for its answer. */
#include "server/api/runs/approval_ask.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "policy/pattern/name.h"
#include "server/api/access.h"
#include "server/api/routes.h"
#include "server/api/runs/runs.h"
#include "server/approval/lapse.h"
#include "server/approval/right_ask.h"
#include "server/approval/ruling.h"

#define TTL_DEFAULT_S 300
#define PENDING_MAX 16

struct asker {
    const struct entry *entry;
    const struct run *run; /* if it came by its lease, or from its sandbox to the broker */
    struct judge judge;
    struct author author;
};

static int find_asker(const struct call *call, struct asker *out, struct error *err)
{
    const struct entry *entry = call->bearer;
    struct run *run = NULL;
    if (call->route->access == ACCESS_LEASE) {
        struct entry *runs_token = NULL;
        run = table_find(&call->server->state.runs_by_id, call->id);
        if (!run)
            return error_set(err, ERR_NOT_FOUND, "run %s has ended", call->id);
        if (runs_standing(call, run, &runs_token, err) != STANDING_LIVE)
            return -1;
        entry = runs_token;
    } else if (call->route->relays && call->confined.run) {
        run = table_find(&call->server->state.runs_by_id, call->confined.run);
        if (!run)
            return error_set(err, ERR_NOT_FOUND, "run %s has ended", call->confined.run);
    }
    *out = (struct asker){
        entry, run, judge_for(call->server, entry), {entry->row.actor, entry->row.id, call->now_s}};
    out->judge.chain.project = run ? &run->project : NULL;
    return 0;
}

static void reply(struct call *call, const struct decision *decision,
                  const struct approval *approval)
{
    call_put_decision(call, decision);
    call_put(call, "approval", approval ? approval_to_json(approval) : json_null());
}

/* A new question */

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

static json_t *describe(const struct asker *asker, const struct question *question,
                        const char *subject, const struct decision *decision)
{
    const struct chain *chain = &asker->judge.chain;
    json_t *lineage = json_array();
    for (size_t i = chain->count; i-- > 0;)
        json_array_append_new(lineage, json_bytes(chain->links[i].actor));

    json_t *record = json_object();
    json_put(record, "token", json_bytes(asker->author.token));
    json_put(record, "ancestors", json_from_strings(&asker->judge.claims->ancestors));
    json_put(record, "actor", json_bytes(asker->author.actor));
    json_put(record, "lineage", lineage);
    json_put(record, "run", json_bytes(asker->run ? asker->run->id : NULL));
    json_put(record, "action", json_bytes(question->action));
    json_put(record, "resource", json_bytes(shown_resource(question, subject)));
    json_put(record, "command",
             question->resource ? json_null() : json_from_strings(&question->command));
    json_put(record, "subject", json_bytes(subject));
    json_put(record, "repo", json_bytes(question->repo));
    json_put(record, "worktree", json_bytes(question->worktree));
    json_put(record, "root", json_bytes(question->root));
    json_put(record, "personal", json_boolean(!question->not_personal));
    json_put(record, "obeyed", json_boolean(!question->not_obeyed));
    json_put(record, "directory", json_bytes(question->directory));
    json_put(record, "backend", json_bytes(question->backend));
    json_put(record, "sandboxed", json_boolean(question->sandboxed));
    json_put(record, "force", json_boolean(question->force));
    json_put(record, "right", json_null());
    json_put(record, "justification", json_null());
    json_put(record, "rule", json_bytes(decision->rule));
    json_put(record, "reason", json_bytes(decision->reason));
    return record;
}

static int require_room(const struct call *call, const struct asker *asker, struct error *err)
{
    const struct approvals *open = &call->server->state.approvals;
    size_t count = 0;
    for (size_t i = 0; i < open->count; i++)
        count += strcmp(open->items[i]->token, asker->author.token) == 0 &&
                 approval_awaits(open->items[i], call->server);
    if (count >= PENDING_MAX)
        return error_set(err, ERR_OVER_BUDGET,
                         "refused: token %s (%s) has %d approvals waiting, which is the limit; ask "
                         "again when one has been answered",
                         asker->author.token, asker->author.actor, PENDING_MAX);
    return 0;
}

static int enqueue(struct call *call, const struct asker *asker, const json_t *described,
                   int64_t ttl_s, struct approval **out, struct error *err)
{
    if (require_room(call, asker, err) < 0)
        return -1;
    *out = xcalloc(1, sizeof(**out));
    (*out)->id = secret_random_hex(SECRET_ID_BYTES);
    (*out)->record = json_deep_copy(described);
    /* Rounded up, so that the asker gets all of its time. */
    json_int_t expires_s = (clock_now_ms() + 999) / 1000 + ttl_s;
    json_t *members = json_pack("{s:I, s:I, s:n, s:n}", "asked_at", (json_int_t)call->now_s,
                                "expires_at", expires_s, "scope", "answer");
    return approval_advance(call->server->store, &asker->author, out, APPROVAL_PENDING, members,
                            err);
}

static bool has_member(const struct call *call, const char *key)
{
    const json_t *value = json_object_get(call->body, key);
    return value && !json_is_null(value);
}

static json_t *describe_right(const struct asker *asker, const struct right *right,
                              const char *justification, const struct decision *decision)
{
    const struct run *run = asker->run;
    struct question question = {action_name(right->action, right->application), right->pattern,
                                .repo = run ? run->repo : asker->judge.claims->repo,
                                .worktree = run ? run->worktree : NULL};
    CLEANUP(string_free) char *normal = xconcat(question.action, ":", question.resource);
    json_t *record = describe(asker, &question, right->pattern, decision);
    json_put(record, "right", json_bytes(normal));
    json_put(record, "justification", json_bytes(justification));
    return record;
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
        CLEANUP(json_free)
        json_t *record = describe_right(asker, &parsed.items[0], justification, &decision);
        if (enqueue(call, asker, record, ttl_s, &queued, err) < 0)
            return -1;
    }
    reply(call, &decision, queued);
    return 0;
}

/* Without `writing`, it replies only if the ruling leaves nothing to record. */
static int pose(struct call *call, const struct asker *asker, bool writing, struct error *err)
{
    if (has_member(call, "right") || has_member(call, "justification"))
        return pose_right(call, asker, writing, err);
    CLEANUP(posed_done) struct posed posed = {0};
    struct ruling ruling;
    CLEANUP(rights_done) struct rights project = {0};
    struct judge judge = asker->judge;
    judge.chain.project = asker->run ? judge.chain.project : &project;
    if (read_posed(call, asker, &posed, err) < 0 || call_project(call, &project, err) < 0 ||
        ruling_make(&judge, &posed.question, &ruling, err) < 0)
        return -1;
    bool asks = ruling.decision.effect == EFFECT_ASK;
    if (!asks && !ruling.forced && !ruling.approval) {
        reply(call, &ruling.decision, NULL);
        return 0;
    }
    if (!writing)
        return 0;

    CLEANUP(string_free) char *subject = NULL;
    if (question_subject(&asker->judge, &posed.question, &subject, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *record = describe(asker, &posed.question, subject, &ruling.decision);
    CLEANUP(approval_free) struct approval *queued = NULL;
    if (asks ? enqueue(call, asker, record, posed.ttl_s, &queued, err) < 0
             : audit_write(call->server->store, &asker->author,
                           ruling.forced ? "approval.force" : "approval.use",
                           ruling.approval ? ruling.approval->id : NULL, TAKE(record), err) < 0)
        return -1;
    reply(call, &ruling.decision, queued);
    return 0;
}

/* A question that was put before */

static bool is_follow_up(const struct call *call)
{
    return has_member(call, "approval");
}

/* What the rules say by now to what was asked. */
static int rule_again(const struct asker *asker, const struct approval *approval,
                      struct ruling *out, struct error *err)
{
    if (!approval->right)
        return ruling_make(&asker->judge, &approval->question, out, err);
    *out = (struct ruling){0};
    if (right_ask_decide(asker->judge.server->state.policy, asker->entry, approval->question.repo,
                         asker->judge.chain.project, approval->right, &out->decision, err) < 0)
        out->decision =
            (struct decision){EFFECT_DENY, "built in",
                              .reason = "the right can no longer be granted; ask again to see why"};
    return 0;
}

static bool is_askers(const struct approval *approval, const struct asker *asker)
{
    return strcmp(approval->token, asker->author.token) == 0 &&
           strcmp(approval->run ? approval->run : "", asker->run ? asker->run->id : "") == 0;
}

/* The approval with this id, if nothing has happened that the asker should learn of. */
static struct approval *find_unanswered(const struct call *call, const struct asker *asker,
                                        const char *id)
{
    const struct state *state = &call->server->state;
    struct approval *approval = table_find(&state->approvals.by_id, id);
    if (!approval || !is_askers(approval, asker) || approval->state != APPROVAL_PENDING)
        return NULL;
    approval->heard_ms = clock_steady_ms();

    int64_t version = state_version(state, asker->entry) + state->approvals.given;
    struct ruling ruling;
    struct error refusal;
    if (approval->judged_version != version &&
        (rule_again(asker, approval, &ruling, &refusal) < 0 ||
         ruling.decision.effect != EFFECT_ASK))
        return NULL;
    approval->judged_version = version;
    return approval;
}

static void reply_still_waiting(struct call *call, const struct approval *approval)
{
    call_put(call, "decision", json_string(effect_name(EFFECT_ASK)));
    call_put(call, "reason", json_deep_copy(json_object_get(approval->record, "reason")));
    call_put(call, "rule", json_deep_copy(json_object_get(approval->record, "rule")));
    call_put(call, "approval", approval_to_json(approval));
}

static const struct approval *look_again(struct call *call, const char *id)
{
    struct error ignored;
    struct asker asker;
    if (access_authorize(call, &ignored) < 0 || find_asker(call, &asker, &ignored) < 0)
        return NULL;
    return find_unanswered(call, &asker, id);
}

/* News is left for the write stage to tell. */
static bool until_answer(struct call *call, bool last)
{
    const struct approval *approval = look_again(call, json_peek_text(call->body, "approval"));
    if (approval && last)
        reply_still_waiting(call, approval);
    return !approval || last;
}

static struct decision decision_of_closed(const struct approval *approval)
{
    static const char *const endings[] = {[APPROVAL_USED] = "has been used",
                                          [APPROVAL_DENIED] = "was denied",
                                          [APPROVAL_EXPIRED] = "has expired",
                                          [APPROVAL_WITHDRAWN] = "was withdrawn"};
    const char *actor = json_peek_text(approval->answer, "actor");
    CLEANUP(string_free) char *why = json_to_bytes(json_object_get(approval->answer, "reason"));
    bool granted = approval->right && approval->state == APPROVAL_USED;
    bool named = (granted || approval->state != APPROVAL_USED) && strcmp(actor, ACTOR_SYSTEM) != 0;
    struct decision decision = {.effect = granted ? EFFECT_ALLOW : EFFECT_DENY};
    snprintf(decision.rule, sizeof(decision.rule), "approval %s", approval->id);
    snprintf(decision.reason, sizeof(decision.reason), "approval %s %s%s%s%s%s", approval->id,
             granted ? "was granted" : endings[approval->state], named ? " by " : "",
             named ? actor : "", why ? ": " : "", why ? why : "");
    return decision;
}

/* Decides afresh, since the policy or a token may have changed since the ask, or its answer. */
static int conclude(struct call *call, const struct asker *asker, struct approval **approval,
                    bool keep, struct decision *out, struct error *err)
{
    struct store *store = call->server->store;
    struct ruling ruling;
    if (rule_again(asker, *approval, &ruling, err) < 0)
        return -1;
    ruling_apply(&ruling, *approval, &asker->judge, &(*approval)->question);
    enum effect effect = ruling.decision.effect;
    bool pending = (*approval)->state == APPROVAL_PENDING;
    if (effect == EFFECT_ASK && !pending)
        ruling.decision = (struct decision){
            EFFECT_DENY, "built in",
            .reason = "its approver is no longer allowed to approve it; ask again"};

    int result = 0;
    struct author system = author_system();
    bool spendable = !pending && !approval_stands(*approval);
    if (spendable && effect == EFFECT_ALLOW && !keep)
        result = approval_advance(store, &asker->author, approval, APPROVAL_USED, NULL, err);
    else if ((spendable && effect != EFFECT_ALLOW) || (pending && effect != EFFECT_ASK))
        result = approval_close(store, &system, approval, APPROVAL_WITHDRAWN,
                                ruling.decision.reason, err);
    *out = ruling.decision;
    return result;
}

enum follow_up { FOLLOW_UP_USE, FOLLOW_UP_KEEP, FOLLOW_UP_WITHDRAW };

/* The caller owns *approval, also after a failure. */
static int settle(struct call *call, const struct asker *asker, const char *id, enum follow_up wish,
                  struct approval **approval, struct decision *out, struct error *err)
{
    struct store *store = call->server->store;
    if (approval_fetch(store, id, approval, err) < 0 && err->code != ERR_NOT_FOUND)
        return -1;
    if (!*approval || !is_askers(*approval, asker))
        return error_set(err, ERR_NOT_FOUND, "this caller did not ask for approval %.100s", id);
    if (approval_close_if_lapsed(call->server, approval, err) < 0)
        return -1;

    if (wish == FOLLOW_UP_WITHDRAW && (*approval)->state <= APPROVAL_APPROVED &&
        !approval_stands(*approval) &&
        approval_close(store, &asker->author, approval, APPROVAL_WITHDRAWN, NULL, err) < 0)
        return -1;
    if ((*approval)->state <= APPROVAL_APPROVED)
        return conclude(call, asker, approval, wish == FOLLOW_UP_KEEP, out, err);
    *out = decision_of_closed(*approval);
    return 0;
}

static int follow_up(struct call *call, const struct asker *asker, struct error *err)
{
    enum follow_up wish = json_is_true(json_object_get(call->body, "withdraw")) ? FOLLOW_UP_WITHDRAW
                          : json_is_true(json_object_get(call->body, "keep"))   ? FOLLOW_UP_KEEP
                                                                                : FOLLOW_UP_USE;
    CLEANUP(approval_free) struct approval *approval = NULL;
    struct decision decision;
    if (settle(call, asker, json_peek_text(call->body, "approval"), wish, &approval, &decision,
               err) < 0)
        return -1;
    reply(call, &decision, approval);
    return 0;
}

static int await_answer(struct call *call, const struct asker *asker, struct error *err)
{
    CLEANUP(string_free) char *id = NULL;
    bool keep = false;
    bool withdraw = false;
    if (json_expect_keys(call->body, LIST("approval", "keep", "withdraw"), err) < 0 ||
        json_get_text(call->body, "approval", REQUIRED, &id, err) < 0 ||
        json_get_bool(call->body, "keep", OPTIONAL, &keep, err) < 0 ||
        json_get_bool(call->body, "withdraw", OPTIONAL, &withdraw, err) < 0)
        return -1;
    if (!withdraw && find_unanswered(call, asker, id))
        call_wait(call, until_answer, call_long_poll_ms(call));
    return 0;
}

int approvals_ask(struct call *call, struct error *err)
{
    struct asker asker;
    if (find_asker(call, &asker, err) < 0)
        return -1;
    return is_follow_up(call) ? await_answer(call, &asker, err) : pose(call, &asker, false, err);
}

int approvals_ask_write(struct call *call, struct error *err)
{
    struct asker asker;
    if (find_asker(call, &asker, err) < 0)
        return -1;
    return is_follow_up(call) ? follow_up(call, &asker, err) : pose(call, &asker, true, err);
}

/* For a call that is held */

int approvals_queue(struct call *call, const struct question *question, const struct ruling *ruling,
                    char **id, struct error *err)
{
    struct asker asker;
    CLEANUP(string_free) char *subject = NULL;
    if (find_asker(call, &asker, err) < 0 ||
        question_subject(&asker.judge, question, &subject, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *record = describe(&asker, question, subject, &ruling->decision);
    CLEANUP(approval_free) struct approval *queued = NULL;
    int64_t ttl_s = call->confined.ask_s > 0 ? call->confined.ask_s : TTL_DEFAULT_S;
    if (enqueue(call, &asker, record, ttl_s, &queued, err) < 0)
        return -1;
    *id = xstrdup(queued->id);
    return 0;
}

bool approvals_is_unanswered(struct call *call, const char *id)
{
    return look_again(call, id) != NULL;
}

int approvals_settle(struct call *call, const char *id, bool gives_up, struct decision *out,
                     json_t **answer, struct error *err)
{
    struct asker asker;
    CLEANUP(approval_free) struct approval *approval = NULL;
    if (find_asker(call, &asker, err) < 0 ||
        settle(call, &asker, id, gives_up ? FOLLOW_UP_WITHDRAW : FOLLOW_UP_USE, &approval, out,
               err) < 0)
        return -1;
    *answer = approval->state == APPROVAL_USED ? json_deep_copy(approval->answer) : NULL;
    return 0;
}
