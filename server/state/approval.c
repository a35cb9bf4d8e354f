#include "server/state/approval.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/redact/redact.h"
#include "tokens/secret.h"

static const struct {
    const char *name;
    const char *event; /* for reaching it */
} states[] = {
    [APPROVAL_PENDING] = {"pending", "approval.ask"},
    [APPROVAL_APPROVED] = {"approved", "approval.approve"},
    [APPROVAL_USED] = {"used", "approval.use"},
    [APPROVAL_DENIED] = {"denied", "approval.deny"},
    [APPROVAL_EXPIRED] = {"expired", "approval.expire"},
    [APPROVAL_WITHDRAWN] = {"withdrawn", "approval.withdraw"},
};

const char *approval_state_name(enum approval_state state)
{
    return states[state].name;
}

static const char *const scope_names[] = {
    [SCOPE_ONCE] = "once", [SCOPE_TOKEN] = "token", [SCOPE_ALWAYS] = "always"};

int approval_scope_parse(const char *name, enum approval_scope *out, struct error *err)
{
    for (size_t i = 0; i < COUNT(scope_names); i++) {
        if (strcmp(name, scope_names[i]) == 0) {
            *out = (enum approval_scope)i;
            return 0;
        }
    }
    return error_set(err, ERR_USAGE, "the scope must be once, token or always, not \"%.100s\"",
                     name);
}

static int read_ask(const json_t *record, struct strings *storage, struct ask *ask,
                    struct error *err)
{
    struct question *question = &ask->question;
    const struct {
        const char *key;
        enum presence presence;
        const char **out;
    } texts[] = {
        {"token", REQUIRED, &ask->token},
        {"actor", REQUIRED, &ask->actor},
        {"run", OPTIONAL, &ask->run},
        {"action", REQUIRED, &question->action},
        {"resource", REQUIRED, &question->resource},
        {"repo", OPTIONAL, &question->repo},
        {"worktree", OPTIONAL, &question->worktree},
        {"root", OPTIONAL, &question->root},
        {"directory", OPTIONAL, &question->directory},
        {"backend", OPTIONAL, &question->backend},
        {"subject", REQUIRED, &ask->subject},
        {"right", OPTIONAL, &ask->right},
        {"justification", OPTIONAL, &ask->justification},
        {"rule", REQUIRED, &ask->rule},
        {"reason", REQUIRED, &ask->reason},
    };
    for (size_t i = 0; i < COUNT(texts); i++)
        if (approval_read_text(record, texts[i].key, texts[i].presence, storage, texts[i].out,
                               err) < 0)
            return -1;
    question->not_personal = json_is_false(json_object_get(record, "personal"));
    question->not_obeyed = json_is_false(json_object_get(record, "obeyed"));
    if (json_get_strings(record, "ancestors", REQUIRED, &ask->ancestors, err) < 0 ||
        json_get_strings(record, "lineage", REQUIRED, &ask->lineage, err) < 0 ||
        json_get_strings(record, "command", OPTIONAL, &question->command, err) < 0 ||
        json_get_bool(record, "sandboxed", REQUIRED, &question->sandboxed, err) < 0)
        return -1;
    return json_get_bool(record, "force", REQUIRED, &question->force, err);
}

static int read_record(const char *text, struct approval *approval, struct error *err)
{
    struct strings *storage = &approval->storage;
    CLEANUP(json_free) json_t *record = NULL;
    json_t *answer = NULL;
    const char *scope = NULL;
    if (json_parse(span_of(text), &record, err) < 0 ||
        read_ask(record, storage, &approval->ask, err) < 0 ||
        json_get_integer(record, "asked_at", REQUIRED, 0, INT64_MAX, &approval->asked_s, err) < 0 ||
        json_get_integer(record, "expires_at", REQUIRED, 0, INT64_MAX / 2, &approval->expires_s,
                         err) < 0 ||
        approval_read_text(record, "scope", OPTIONAL, storage, &scope, err) < 0 ||
        approval_read_text(record, "used_by", OPTIONAL, storage, &approval->used_by, err) < 0 ||
        json_get_member(record, "answer", OPTIONAL, JSON_OBJECT, &answer, err) < 0 ||
        (answer && approval_answer_read(answer, storage, &approval->answer, err) < 0))
        return -1;
    approval->has_scope = scope != NULL;
    return scope ? approval_scope_parse(scope, &approval->scope, err) : 0;
}

int approval_from_row(const struct approval_row *row, struct approval **out, struct error *err)
{
    CLEANUP(approval_free) struct approval *approval = xcalloc(1, sizeof(*approval));
    if (read_record(row->record, approval, err) < 0 || (size_t)row->state >= COUNT(states) ||
        (row->state != APPROVAL_PENDING && !approval->answer.actor))
        return error_set(err, ERR_SYSTEM, "the record of approval %s is damaged", row->id);
    approval->id = xstrdup(row->id);
    approval->sequence = row->number;
    approval->state = row->state;
    approval->heard_ms = clock_steady_ms();
    *out = TAKE(approval);
    return 0;
}

int approval_fetch(struct store *store, const char *id, struct approval **out, struct error *err)
{
    CLEANUP(approval_row_done) struct approval_row row = {0};
    if (store_get_approval(store, id, &row, err) < 0)
        return -1;
    return approval_from_row(&row, out, err);
}

static void put_ask(json_t *object, const struct ask *ask)
{
    const struct question *question = &ask->question;
    json_put(object, "token", json_bytes(ask->token));
    json_put(object, "ancestors", json_from_strings(&ask->ancestors));
    json_put(object, "actor", json_bytes(ask->actor));
    json_put(object, "lineage", json_from_strings(&ask->lineage));
    json_put(object, "run", json_bytes(ask->run));
    json_put(object, "action", json_bytes(question->action));
    json_put(object, "resource", json_bytes(question->resource));
    json_put(object, "command",
             question->command.count > 0 ? json_from_strings(&question->command) : json_null());
    json_put(object, "subject", json_bytes(ask->subject));
    json_put(object, "repo", json_bytes(question->repo));
    json_put(object, "worktree", json_bytes(question->worktree));
    json_put(object, "root", json_bytes(question->root));
    json_put(object, "personal", json_boolean(!question->not_personal));
    json_put(object, "obeyed", json_boolean(!question->not_obeyed));
    json_put(object, "directory", json_bytes(question->directory));
    json_put(object, "backend", json_bytes(question->backend));
    json_put(object, "sandboxed", json_boolean(question->sandboxed));
    json_put(object, "force", json_boolean(question->force));
    json_put(object, "right", json_bytes(ask->right));
    json_put(object, "justification", json_bytes(ask->justification));
    json_put(object, "rule", json_bytes(ask->rule));
    json_put(object, "reason", json_bytes(ask->reason));
}

json_t *ask_to_json(const struct ask *ask)
{
    json_t *object = json_object();
    put_ask(object, ask);
    return object;
}

/* All but what its row has in columns. */
static void put_record(json_t *object, const struct approval *approval)
{
    put_ask(object, &approval->ask);
    json_put(object, "asked_at", json_integer(approval->asked_s));
    json_put(object, "expires_at", json_integer(approval->expires_s));
    json_put(object, "scope",
             json_bytes(approval->has_scope ? scope_names[approval->scope] : NULL));
    json_put(object, "answer", approval_answer_to_json(&approval->answer));
    if (approval->used_by)
        json_put(object, "used_by", json_bytes(approval->used_by));
}

json_t *approval_to_json(const struct approval *approval)
{
    json_t *object = json_object();
    json_put(object, "id", json_bytes(approval->id));
    json_put(object, "sequence", json_integer(approval->sequence));
    json_put(object, "state", json_string(approval_state_name(approval->state)));
    put_record(object, approval);
    return object;
}

bool approval_stands(const struct approval *approval)
{
    return approval->state == APPROVAL_APPROVED && approval->scope != SCOPE_ONCE;
}

/* `draft` borrows all that it has. *out is as the store now has it, and replaces what was there. */
static int save(struct store *store, const struct author *author, const struct approval *draft,
                struct approval **out, struct error *err)
{
    enum approval_state state = draft->state;
    CLEANUP(json_free) json_t *record = json_object();
    put_record(record, draft);
    /* A command is judged and compared whole, but only while its approval can still be used. */
    bool is_spent = state > APPROVAL_APPROVED && strcmp(draft->ask.question.action, "exec") == 0 &&
                    !draft->ask.right;
    CLEANUP(json_free) json_t *kept = is_spent ? redact_json(record) : json_incref(record);
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, kept);

    struct approval *saved = NULL;
    if (store_put_approval(store, draft->id, state, buf_text(&text), err) < 0 ||
        approval_fetch(store, draft->id, &saved, err) < 0)
        return -1;
    approval_free(out);
    *out = saved;
    return audit_write(store, author, states[state].event, saved->id, approval_to_json(saved), err);
}

int approval_add(struct store *store, const struct author *author, const struct ask *ask,
                 int64_t expires_s, struct approval **out, struct error *err)
{
    CLEANUP(string_free) char *id = secret_random_hex(SECRET_ID_BYTES);
    struct approval draft = {id, .ask = *ask, .asked_s = author->now_s, .expires_s = expires_s};
    return save(store, author, &draft, out, err);
}

int approval_advance(struct store *store, const struct author *author, struct approval **approval,
                     struct approval_change change, struct error *err)
{
    struct approval draft = **approval;
    draft.state = change.state;
    if (change.state == APPROVAL_APPROVED) {
        draft.has_scope = true;
        draft.scope = change.scope;
    }
    if (change.answer)
        draft.answer = *change.answer;
    if (change.used_by)
        draft.used_by = change.used_by;
    return save(store, author, &draft, approval, err);
}

int approval_close(struct store *store, const struct author *author, struct approval **approval,
                   enum approval_state state, const char *reason, struct error *err)
{
    struct approval_answer answer = approval_answer_by(author, reason);
    return approval_advance(store, author, approval,
                            (struct approval_change){state, .answer = &answer}, err);
}

struct approval_answer approval_answer_by(const struct author *author, const char *reason)
{
    return (struct approval_answer){author->token, author->actor, author->now_s, .reason = reason};
}

void approval_free(struct approval **approval)
{
    struct approval *freeing = TAKE(*approval);
    if (!freeing)
        return;
    free(freeing->id);
    strings_done(&freeing->ask.ancestors);
    strings_done(&freeing->ask.lineage);
    strings_done(&freeing->ask.question.command);
    strings_done(&freeing->storage);
    free(freeing);
}
