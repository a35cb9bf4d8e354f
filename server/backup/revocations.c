#include "server/backup/revocations.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "server/api/tokens/blocks.h"
#include "server/common/lock.h"

#define FILE_MAX_BYTES ((size_t)64 << 20)

/* One for each installation, since a new one takes the home as soon as the database is gone. */
static char *path_for(const char *home, const char *issuer)
{
    CLEANUP(string_free) char *name = secret_hash_hex(span_of(issuer));
    return xasprintf("%s/revocations-%.16s.json", home, name);
}

json_t *revocations_read(const char *home, const char *issuer)
{
    struct error ignored;
    CLEANUP(string_free) char *path = path_for(home, issuer);
    CLEANUP(buf_done) struct buf text = {0};
    json_t *value = NULL;
    if (file_read(path, FILE_MAX_BYTES, &text, &ignored) < 0 ||
        json_parse(buf_span(&text), &value, &ignored) < 0)
        return NULL;
    if (!json_is_object(json_object_get(value, ITEM_KEY)))
        json_free(&value);
    return value;
}

static json_t *describe(const struct state *state)
{
    json_t *keys = json_object();
    const char *id = NULL;
    json_t *item = NULL;
    json_object_foreach (state_items(state, ITEM_KEY), id, item) {
        json_put(keys, id, json_copy(item));
        json_object_del(json_object_get(keys, id), "seed");
    }
    json_t *blocks = state_items(state, ITEM_BLOCK);
    return json_pack("{so so}", ITEM_KEY, keys, ITEM_BLOCK,
                     blocks ? json_copy(blocks) : json_object());
}

int revocations_save(struct server *server, struct error *err)
{
    if (!server->state.items_changed || store_is_shared(server->store) ||
        !lock_is_held(server->lock_fd))
        return 0;
    const char *issuer = server->identity.keyring->issuer;
    CLEANUP(json_free) json_t *current = describe(&server->state);
    CLEANUP(json_free) json_t *saved = revocations_read(server->home, issuer);
    CLEANUP(string_free) char *path = path_for(server->home, issuer);
    CLEANUP(buf_done) struct buf text = {0};
    json_write_line(&text, current);
    if (!json_equal(current, saved) && file_replace(path, buf_span(&text), FILE_DURABLE, err) < 0) {
        unlink(path); /* an old one would vouch for a key that is now revoked */
        return -1;
    }
    server->state.items_changed = false;
    return 0;
}
