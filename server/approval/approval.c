#include "server/approval/approval.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/redact/redact.h"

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

int approval_scope_parse(const char *name, enum scope *out, struct error *err)
{
    static const char *const names[] = {
        [SCOPE_ONCE] = "once", [SCOPE_TOKEN] = "token", [SCOPE_ALWAYS] = "always"};
    for (size_t i = 0; i < COUNT(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *out = (enum scope)i;
            return 0;
        }
    }
    return error_set(err, ERR_USAGE, "the scope must be once, token or always, not \"%.100s\"",
                     name);
}

static int read_text(struct approval *approval, const char *key, enum presence presence,
                     const char **out, struct error *err)
{
    char *text = NULL;
    if (json_get_text(approval->record, key, presence, &text, err) < 0)
        return -1;
    if (text)
        strings_adopt(&approval->storage, text);
    *out = text;
    return 0;
}

static int read_record(struct approval *approval, struct error *err)
{
    const json_t *record = approval->record;
    struct question *question = &approval->question;
    json_t *answer = NULL;
    const char *scope = NULL;
    if (json_get_text(record, "token", REQUIRED, &approval->token, err) < 0 ||
        json_get_strings(record, "ancestors", REQUIRED, &approval->ancestors, err) < 0 ||
        json_get_strings(record, "lineage", REQUIRED, &approval->lineage, err) < 0 ||
        json_get_text(record, "run", OPTIONAL, &approval->run, err) < 0 ||
        read_text(approval, "action", REQUIRED, &question->action, err) < 0 ||
        read_text(approval, "resource", REQUIRED, &question->resource, err) < 0 ||
        json_get_strings(record, "command", OPTIONAL, &question->command, err) < 0 ||
        read_text(approval, "repo", OPTIONAL, &question->repo, err) < 0 ||
        read_text(approval, "worktree", OPTIONAL, &question->worktree, err) < 0 ||
        read_text(approval, "root", OPTIONAL, &question->root, err) < 0 ||
        read_text(approval, "directory", OPTIONAL, &question->directory, err) < 0 ||
        read_text(approval, "backend", OPTIONAL, &question->backend, err) < 0 ||
        json_get_bool(record, "sandboxed", REQUIRED, &question->sandboxed, err) < 0 ||
        json_get_bool(record, "force", REQUIRED, &question->force, err) < 0 ||
        read_text(approval, "subject", REQUIRED, &approval->subject, err) < 0 ||
        read_text(approval, "right", OPTIONAL, &approval->right, err) < 0 ||
        json_get_integer(record, "expires_at", REQUIRED, 0, INT64_MAX / 2, &approval->expires_s,
                         err) < 0 ||
        read_text(approval, "scope", OPTIONAL, &scope, err) < 0 ||
        json_get_member(record, "answer", OPTIONAL, JSON_OBJECT, &answer, err) < 0)
        return -1;
    approval->answer = answer;
    question->not_personal = json_is_false(json_object_get(record, "personal"));
    question->not_obeyed = json_is_false(json_object_get(record, "obeyed"));
    return scope ? approval_scope_parse(scope, &approval->scope, err) : 0;
}

int approval_from_row(const struct approval_row *row, struct approval **out, struct error *err)
{
    CLEANUP(approval_free) struct approval *approval = xcalloc(1, sizeof(*approval));
    if (json_parse(span_of(row->record), &approval->record, err) < 0 ||
        read_record(approval, err) < 0 || (size_t)row->state >= COUNT(states))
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

json_t *approval_to_json(const struct approval *approval)
{
    json_t *object = json_object();
    json_put(object, "id", json_bytes(approval->id));
    json_put(object, "sequence", json_integer(approval->sequence));
    json_put(object, "state", json_string(approval_state_name(approval->state)));
    json_object_update_new(object, json_deep_copy(approval->record));
    return object;
}

bool approval_stands(const struct approval *approval)
{
    return approval->state == APPROVAL_APPROVED && approval->scope != SCOPE_ONCE;
}

int approval_advance(struct store *store, const struct author *author, struct approval **approval,
                     enum approval_state state, json_t *members, struct error *err)
{
    CLEANUP(json_free) json_t *record = json_deep_copy((*approval)->record);
    if (members)
        json_object_update_new(record, members);
    /* A command is judged and compared whole, but only while its approval can still be used. */
    bool is_spent = state > APPROVAL_APPROVED &&
                    strcmp(json_peek_text(record, "action"), "exec") == 0 && !(*approval)->right;
    CLEANUP(json_free) json_t *kept = is_spent ? redact_json(record) : json_incref(record);
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, kept);

    struct approval *advanced = NULL;
    if (store_put_approval(store, (*approval)->id, state, buf_text(&text), err) < 0 ||
        approval_fetch(store, (*approval)->id, &advanced, err) < 0)
        return -1;
    approval_free(approval);
    *approval = advanced;
    return audit_write(store, author, states[state].event, advanced->id, approval_to_json(advanced),
                       err);
}

int approval_close(struct store *store, const struct author *author, struct approval **approval,
                   enum approval_state state, const char *reason, struct error *err)
{
    return approval_advance(store, author, approval, state,
                            json_pack("{s:o}", "answer", approval_answer_new(author, reason)), err);
}

json_t *approval_answer_new(const struct author *author, const char *reason)
{
    json_t *answer = json_object();
    json_put(answer, "token", json_bytes(author->token));
    json_put(answer, "actor", json_bytes(author->actor));
    json_put(answer, "at", json_integer(author->now_s));
    json_put(answer, "reason", json_bytes(reason));
    return answer;
}

void approval_free(struct approval **approval)
{
    struct approval *freeing = TAKE(*approval);
    if (!freeing)
        return;
    free(freeing->id);
    json_decref(freeing->record);
    free(freeing->token);
    strings_done(&freeing->ancestors);
    strings_done(&freeing->lineage);
    free(freeing->run);
    strings_done(&freeing->question.command);
    strings_done(&freeing->storage);
    free(freeing);
}
