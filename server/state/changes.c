#include "server/state/changes.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "server/state/token_object.h"

void issued_token_done(struct issued_token *issued)
{
    secret_free(&issued->text);
    buf_done(&issued->object);
}

int change_add_token(struct store *store, const struct author *author,
                     const struct signing_key *key, const struct token_record *record,
                     const struct token_entry *parent, struct issued_token *out, struct error *err)
{
    CLEANUP(token_row_done) struct token_row row = {0};
    if (token_record_seal(record, key, &out->text, &row, err) < 0 ||
        store_add_token(store, &row, err) < 0)
        return -1;
    const struct token_entry entry = {row, (struct token_entry *)parent,
                                      .record = (struct token_record *)record};
    bool needs_redaction = false;
    token_object_begin(&out->object, &entry, author->now_s, &needs_redaction);
    buf_add_char(&out->object, '}');
    int result =
        audit_write_text(store, author, "token.mint", row.id, &out->object, needs_redaction, err);
    buf_truncate(&out->object, out->object.len - strlen("}"));
    return result;
}

char *change_explain_revocation(const struct author *author, const char *reason)
{
    return reason && reason[0] ? xasprintf("by %s (%s)", author->actor, reason)
                               : xasprintf("by %s", author->actor);
}

int change_revoke(struct store *store, const struct author *author, const struct token_entry *entry,
                  const char *reason, struct error *err)
{
    CLEANUP(string_free) char *why = change_explain_revocation(author, reason);
    if (store_revoke_token(store, entry->row.id, why, err) < 0)
        return -1;
    json_t *detail = json_object();
    json_put(detail, "actor", json_bytes(entry->row.actor));
    json_put(detail, "reason", json_bytes(reason));
    return audit_write(store, author, "token.revoke", entry->row.id, detail, err);
}

int change_kill_run(struct store *store, const struct author *author, const struct run *run,
                    struct error *err)
{
    if (run->phase != RUN_OPEN)
        return 0;
    if (store_advance_run(store, run->id, RUN_KILLED, NULL, err) < 0)
        return -1;
    return audit_write(store, author, "run.kill", run->id, json_pack("{s:s}", "token", run->token),
                       err);
}

int change_lose_run(struct store *store, const struct author *author, const struct run *run,
                    const struct token_entry *token, struct error *err)
{
    if (run->single_run && token && token_entry_state(token, clock_now_s()) == TOKEN_LIVE &&
        change_revoke(store, author, token, "its run stopped answering", err) < 0)
        return -1;
    if (run_end(store, run, RUN_LOST, err) < 0)
        return -1;
    return audit_write(store, author, "run.lost", run->id, run_to_json(run), err);
}

int change_item(struct store *store, const char *kind, const char *name, const json_t *record,
                struct error *err)
{
    CLEANUP(buf_wipe) struct buf text = {0};
    if (record)
        json_write(&text, record);
    return store_put_item(store, kind, name, record ? buf_text(&text) : NULL, err);
}

int change_policy(struct store *store, const struct author *author, const struct policy *policy,
                  int64_t version, const char *note, struct error *err)
{
    CLEANUP(string_free) char *document = span_dup(policy_text(policy));
    struct version_row row = {version, author->now_s, author->actor, note};
    if (store_add_policy(store, &row, document, err) < 0)
        return -1;
    json_t *detail = json_object();
    json_put(detail, "version", json_integer(version));
    return audit_write(store, author, "policy.put", NULL, detail, err);
}
