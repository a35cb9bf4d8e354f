/* Setting, listing and removing secrets. No reply holds a key. */
#include <string.h>

#include "base/alloc.h"
#include "policy/pattern/name.h"
#include "server/api/routes.h"
#include "server/broker/vault.h"
#include "server/state/changes.h"

#define KEY_MIN_BYTES 8
#define KEY_MAX_BYTES 8192
#define SECRETS_MAX 1000

static json_t *describe(const char *name, json_t *item)
{
    json_t *secret = json_pack("{s:o}", "name", json_bytes(name));
    json_object_update(secret, item);
    json_object_del(secret, "sealed");
    return secret;
}

int secrets_list(struct call *call, struct error *err)
{
    (void)err;
    json_t *list = json_array();
    const char *name = NULL;
    json_t *item = NULL;
    json_object_foreach (state_items(&call->server->state, ITEM_SECRET), name, item)
        json_array_append_new(list, describe(name, item));
    call_put(call, "secrets", list);
    return 0;
}

static int read_key(const struct call *call, char **out, struct error *err)
{
    if (json_get_text(call->body, "key", REQUIRED, out, err) < 0)
        return -1;
    const char *end = *out;
    while (*end > ' ' && *end <= '~')
        end++;
    if (*end || end - *out < KEY_MIN_BYTES || end - *out > KEY_MAX_BYTES)
        return error_set(err, ERR_USAGE,
                         "a key is %d to %d printable ASCII characters, with no space; what "
                         "precedes it in the header is its \"scheme\"",
                         KEY_MIN_BYTES, KEY_MAX_BYTES);
    return 0;
}

/* All secrets share one file, so a server that lacks it must not seal a new one with its own. */
static int require_room(const struct call *call, struct error *err)
{
    json_t *all = state_items(&call->server->state, ITEM_SECRET);
    if (json_object_size(all) >= SECRETS_MAX && !json_object_get(all, call->id))
        return error_set(err, ERR_TOO_LARGE, "there can be %d secrets", SECRETS_MAX);
    void *first = json_object_iter(all);
    CLEANUP(binding_done) struct binding binding = {0};
    CLEANUP(secret_free) char *key = NULL;
    return first ? vault_open(call->server->home, json_object_iter_key(first),
                              json_object_iter_value(first), &binding, &key, err)
                 : 0;
}

int secrets_put(struct call *call, struct error *err)
{
    struct store *store = call->server->store;
    CLEANUP(binding_done) struct binding binding = {0};
    CLEANUP(secret_free) char *key = NULL;
    CLEANUP(json_free) json_t *item = NULL;
    if (name_check_secret(call->id, err) < 0 ||
        binding_read(call->id, call->body, &binding, err) < 0 || read_key(call, &key, err) < 0 ||
        require_room(call, err) < 0 ||
        vault_seal(call->server->home, call->id, &binding, key, &item, err) < 0)
        return -1;
    json_put(item, "set_at", json_integer(call->now_s));
    json_put(item, "set_by", json_bytes(call->actor));
    call->reply = describe(call->id, item);
    struct author author = call_author(call);
    if (change_item(store, ITEM_SECRET, call->id, item, err) < 0)
        return -1;
    return audit_write(store, &author, "secret.set", call->id, binding_to_json(&binding), err);
}

int secrets_remove(struct call *call, struct error *err)
{
    struct store *store = call->server->store;
    json_t *item = json_object_get(state_items(&call->server->state, ITEM_SECRET), call->id);
    if (!item)
        return error_set(err, ERR_NOT_FOUND, "there is no secret \"%.100s\"; see: writ secret list",
                         call->id);
    call->reply = describe(call->id, item);
    struct author author = call_author(call);
    if (change_item(store, ITEM_SECRET, call->id, NULL, err) < 0)
        return -1;
    return audit_write(store, &author, "secret.remove", call->id, NULL, err);
}
