/* Listing, rotating and revoking the signing keys. No reply holds a private key. */
#include <string.h>

#include "base/alloc.h"
#include "server/api/routes.h"
#include "server/api/tokens/revoke.h"
#include "server/state/changes.h"

static bool is_signing(const struct call *call, const char *id)
{
    return strcmp(id, call->server->identity.key.public.id) == 0;
}

/* Whether the key signed the token or an ancestor. `entry` may be NULL. */
static bool depends_on(const struct token_entry *entry, const char *key_id)
{
    while (entry && !token_record_signed_by(entry->row.record, key_id))
        entry = entry->parent;
    return entry != NULL;
}

/* The tokens that revoking a key would end. */
struct dependents {
    const char *key_id;
    int64_t now_s;
    json_int_t count;
};

static bool count_dependent(void *context, const struct token_entry *entry)
{
    struct dependents *dependents = context;
    dependents->count += depends_on(entry, dependents->key_id) &&
                         token_entry_state(entry, dependents->now_s) == TOKEN_LIVE;
    return true;
}

/* Without the count of its tokens. */
static json_t *key_object(const struct call *call, const char *id, const json_t *item)
{
    return json_pack("{s:o, s:s, s:o?, s:o?, s:o?}", "id", json_bytes(id), "state",
                     identity_is_revoked(item) ? "revoked"
                     : is_signing(call, id)    ? "signing"
                                               : "retired",
                     "created_at", json_deep_copy(json_object_get(item, "created_at")),
                     "revoked_at", json_deep_copy(json_object_get(item, "revoked_at")), "reason",
                     json_deep_copy(json_object_get(item, "reason")));
}

static json_t *list_keys(const struct call *call)
{
    READING(&call->server->state);
    json_t *keys = json_array();
    const char *id = NULL;
    json_t *item = NULL;
    json_object_foreach (state_items(&call->server->state, ITEM_KEY), id, item)
        json_array_append_new(keys, key_object(call, id, item));
    return keys;
}

int keys_list(struct call *call, struct lookup lookup, struct error *err)
{
    (void)lookup;
    (void)err;
    json_t *keys = list_keys(call);
    for (size_t i = 0; i < json_array_size(keys); i++) {
        json_t *key = json_array_get(keys, i);
        struct dependents dependents = {json_peek_text(key, "id"), .now_s = call->now_s};
        if (strcmp(json_peek_text(key, "state"), "revoked") != 0)
            state_scan_tokens(&call->server->state, 0, count_dependent, &dependents);
        json_put(key, "live_tokens", json_integer(dependents.count));
    }
    call_put(call, "keys", keys);
    return 0;
}

/* The caller owns *id, even after a failure. */
static int add_key(const struct call *call, char **id, struct error *err)
{
    const struct server *server = call->server;
    struct author author = call_author(call);
    if (identity_add_key(server->store, server->identity.key_number + 1, id, err) < 0)
        return -1;
    json_t *detail = json_pack("{s:s}", "retired", server->identity.key.public.id);
    return audit_write(server->store, &author, "key.rotate", *id, detail, err);
}

int keys_rotate(struct call *call, struct error *err)
{
    const struct identity *identity = &call->server->identity;
    if (identity->keyring->count >= KEYRING_MAX_KEYS)
        return error_set(err, ERR_TOO_LARGE,
                         "at most %d keys may be in use; first end an old one with `writ key "
                         "revoke`",
                         KEYRING_MAX_KEYS);
    CLEANUP(string_free) char *id = NULL;
    if (add_key(call, &id, err) < 0)
        return -1;
    call->status = 201;
    call_put(call, "id", json_bytes(id));
    call_put(call, "retired", json_bytes(identity->key.public.id));
    return 0;
}

static int mark_revoked(const struct call *call, json_t *item, const char *reason,
                        struct error *err)
{
    struct store *store = call->server->store;
    struct author author = call_author(call);
    if (identity_revoke_key(store, call->id, item, reason, err) < 0)
        return -1;
    return audit_write(store, &author, "key.revoke", call->id,
                       json_pack("{s:o}", "reason", json_bytes(reason)), err);
}

/* Dead tokens too are `awaited`, since their runs may not have ended. Descendants need no write. */
static void find_signed(const struct call *call, struct strings *awaited, struct strings *live)
{
    const struct token_entries *all = &call->server->state.tokens;
    for (size_t i = 0; i < all->count; i++) {
        const struct token_entry *entry = all->items[i];
        if (!token_record_signed_by(entry->row.record, call->id) ||
            depends_on(entry->parent, call->id))
            continue;
        strings_add(awaited, entry->row.id);
        if (token_entry_state(entry, call->now_s) == TOKEN_LIVE)
            strings_add(live, entry->row.id);
    }
}

int keys_revoke(struct call *call, struct error *err)
{
    const struct server *server = call->server;
    json_t *item = json_object_get(state_items(&server->state, ITEM_KEY), call->id);
    if (!item)
        return error_set(err, ERR_NOT_FOUND, "there is no key %.100s; see `writ key list`",
                         call->id);

    /* The successor comes first in the feed, so that no server is ever left without a key. */
    CLEANUP(string_free) char *reason = NULL;
    CLEANUP(string_free) char *successor = NULL;
    if (revoke_read_reason(call, &reason, err) < 0 ||
        (is_signing(call, call->id) && add_key(call, &successor, err) < 0) ||
        (!identity_is_revoked(item) && mark_revoked(call, item, reason, err) < 0))
        return -1;

    CLEANUP(strings_done) struct strings awaited = {0};
    CLEANUP(strings_done) struct strings live = {0};
    find_signed(call, &awaited, &live);
    call_put(call, "id", json_bytes(call->id));
    call_put(call, "signing", json_bytes(successor ? successor : server->identity.key.public.id));
    call_put(call, "revoked", json_from_strings(&live));
    CLEANUP(string_free) char *why = xasprintf("with its key %s", call->id);
    return revoke_all(call, &awaited, why, err);
}
