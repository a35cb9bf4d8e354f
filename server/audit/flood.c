#include "server/audit/flood.h"

#include "base/clock.h"

#define WINDOW_MS 3600000
#define SHARE_BYTES ((size_t)8 << 20)
#define TREE_SHARE_BYTES ((size_t)1 << 20)
#define RECORD_BYTES 256 /* beside its detail */
#define MAX_NAMED_ACTORS 24

static void add_to(json_t **counts, const char *key, json_int_t amount)
{
    if (!*counts)
        *counts = json_object();
    json_put(*counts, key,
             json_integer(json_integer_value(json_object_get(*counts, key)) + amount));
}

bool flood_admit(struct flood *flood, const char *root, const char *actor, json_t *detail)
{
    if (clock_steady_ms() >= flood->window_ends_ms) {
        json_free(&flood->bytes_of_tree);
        flood->bytes = 0;
        flood->window_ends_ms = clock_steady_ms() + WINDOW_MS;
    }
    size_t own = (size_t)json_integer_value(json_object_get(flood->bytes_of_tree, root));
    if (flood->bytes < SHARE_BYTES && own < TREE_SHARE_BYTES) {
        size_t bytes = RECORD_BYTES + audit_size(detail);
        flood->bytes += bytes;
        add_to(&flood->bytes_of_tree, root, (json_int_t)bytes);
        return true;
    }
    bool is_named = json_object_size(flood->dropped) < MAX_NAMED_ACTORS ||
                    json_object_get(flood->dropped, actor);
    add_to(&flood->dropped, is_named ? actor : "*", 1);
    return false;
}

int flood_report(struct flood *flood, struct store *store, struct error *err)
{
    if (!flood->dropped)
        return 0;
    struct author author = author_system();
    return audit_write(store, &author, "audit.flood", NULL,
                       json_pack("{s:o}", "refusals", TAKE(flood->dropped)), err);
}

void flood_done(struct flood *flood)
{
    json_free(&flood->bytes_of_tree);
    json_free(&flood->dropped);
}
