#include "server/state/token_object.h"

#include "base/json_write.h"
#include "base/redact/redact.h"
#include "policy/rules/preset.h"

struct writing {
    struct buf *out;
    bool *needs_redaction; /* or NULL */
    struct buf redacted;
};

static void look_for_secret(struct writing *writing, struct argument_trail *trail, const char *text)
{
    if (!writing->needs_redaction || !text)
        return;
    buf_truncate(&writing->redacted, 0);
    redact_argument(&writing->redacted, trail, text);
    *writing->needs_redaction |= !span_equals(buf_span(&writing->redacted), text);
}

/* These three are for all that a user chose. */
static void add_text(struct writing *writing, const char *key, const char *text)
{
    look_for_secret(writing, &(struct argument_trail){0}, text);
    json_add_text(writing->out, key, text);
}

static void add_list(struct writing *writing, const char *key, const struct strings *list)
{
    struct argument_trail trail = {.is_list = true};
    for (size_t i = 0; i < list->count; i++)
        look_for_secret(writing, &trail, list->items[i]);
    json_add_strings(writing->out, key, list);
}

static void add_rights(struct writing *writing, const struct rights *rights, enum effect effect)
{
    struct argument_trail trail = {.is_list = true};
    CLEANUP(strings_done) struct strings list = {0};
    rights_list(rights, effect, &list);
    for (size_t i = 0, listed = 0; writing->needs_redaction && i < rights->count; i++) {
        if (rights->items[i].effect != effect)
            continue;
        const char *text = list.items[listed++];
        if (!preset_default_has(&rights->items[i]))
            look_for_secret(writing, &trail, text);
    }
    json_add_strings(writing->out, effect_name(effect), &list);
}

/* Null if the budget is unlimited. */
static void add_of_budget(struct buf *out, const char *key, int64_t budget, int64_t number)
{
    if (budget == CLAIMS_UNLIMITED)
        json_add_text(out, key, NULL);
    else
        json_add_integer(out, key, number);
}

void token_object_begin(struct buf *out, const struct token_entry *entry, int64_t now_s,
                        bool *needs_redaction)
{
    static const char *const state_names[] = {
        [TOKEN_REVOKED] = "revoked", [TOKEN_EXPIRED] = "expired", [TOKEN_LIVE] = "live"};
    const struct token_record *record = entry->record;
    const struct claims *claims = &record->claims;
    struct writing writing = {.out = out};
    writing.needs_redaction = needs_redaction;
    json_add_open(out, NULL, '{');
    json_add_text(out, "id", claims->id);
    add_text(&writing, "actor", claims->actor);
    json_add_text(out, "parent", entry->row.parent);
    json_add_strings(out, "ancestors", &claims->ancestors);
    json_add_text(out, "state", state_names[token_entry_state(entry, now_s)]);
    json_add_integer(out, "issued_at", claims->issued_s);
    json_add_integer(out, "expires_at", token_entry_expiry(entry));
    add_text(&writing, "repo", claims->repo);
    add_text(&writing, "home", claims->home);
    add_text(&writing, "dpop_jkt", claims->key_id);
    add_list(&writing, "own", &claims->own);
    add_rights(&writing, &claims->rights, EFFECT_ALLOW);
    add_rights(&writing, &claims->rights, EFFECT_ASK);
    add_rights(&writing, &claims->rights, EFFECT_DENY);
    json_add_text(out, "unlisted", claims->rights.unlisted_ask ? "ask" : "deny");
    json_add_bool(out, "delegate_only", claims->rights.delegate_only);
    json_add_bool(out, "single_run", record->single_run);
    json_add_bool(out, "console", record->console);
    add_of_budget(out, "max_runs", claims->max_runs, claims->max_runs);
    add_of_budget(out, "max_children", claims->max_children, claims->max_children);
    add_of_budget(out, "max_requests", claims->max_requests, claims->max_requests);
    json_add_value(out, "limits", limits_to_json(&claims->limits));
    json_add_integer(out, "runs_used", entry->row.runs_used);
    json_add_integer(out, "children_used", entry->row.children_used);
    add_of_budget(out, "requests_used", claims->max_requests, entry->row.requests_used);
    buf_done(&writing.redacted);
}
