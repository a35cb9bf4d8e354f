#include "server/audit/flood.h"

#include "base/clock.h"

#define WINDOW_MS 3600000
#define SHARE_BYTES ((size_t)8 << 20)
#define TREE_SHARE_BYTES ((size_t)1 << 20)
#define RECORD_BYTES 256 /* beside its detail */
#define MAX_NAMED_ACTORS 24

static void count_dropped(struct flood *flood, const char *actor)
{
    if (!flood->dropped)
        flood->dropped = json_object();
    json_int_t before = json_integer_value(json_object_get(flood->dropped, actor));
    json_put(flood->dropped, actor, json_integer(before + 1));
}

bool flood_admit(struct flood *flood, const char *root, const char *actor, json_t *detail)
{
    if (clock_steady_ms() >= flood->window_ends_ms) {
        map_done(&flood->bytes_of_tree);
        flood->bytes = 0;
        flood->window_ends_ms = clock_steady_ms() + WINDOW_MS;
    }
    const struct map_value *own = map_find(&flood->bytes_of_tree, root);
    if (flood->bytes < SHARE_BYTES && (own ? own->number : 0) < TREE_SHARE_BYTES) {
        size_t bytes = RECORD_BYTES + audit_size(detail);
        flood->bytes += bytes;
        map_at(&flood->bytes_of_tree, root)->number += bytes;
        return true;
    }
    bool is_named = json_object_size(flood->dropped) < MAX_NAMED_ACTORS ||
                    json_object_get(flood->dropped, actor);
    count_dropped(flood, is_named ? actor : "*");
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
    map_done(&flood->bytes_of_tree);
    json_free(&flood->dropped);
}
