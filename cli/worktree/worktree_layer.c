#include "cli/worktree/worktree_layer.h"

#include "base/alloc.h"
#include "cli/kit/output.h"
#include "executor/workspace/layer_listing.h"

json_t *desk_layer_json(const char *state)
{
    CLEANUP(layer_listing_done) struct layer_listing listing = {0};
    if (state)
        layer_listing_read(state, &listing);
    json_t *entries = json_array();
    for (size_t i = 0; i < listing.count; i++) {
        const struct layer_entry *entry = &listing.items[i];
        json_array_append_new(entries, json_pack("{s:o, s:o, s:b}", "path", json_bytes(entry->path),
                                                 "location", json_bytes(entry->location),
                                                 "repository", entry->is_repository));
    }
    return entries;
}

void desk_print_layer(const json_t *entries, const char *label)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        CLEANUP(string_free) char *path = json_to_bytes(json_object_get(entry, "path"));
        CLEANUP(string_free) char *location = json_to_bytes(json_object_get(entry, "location"));
        output_line(stdout, "  %s%s%s is at %s", label,
                    json_is_true(json_object_get(entry, "repository")) ? "the repository " : "",
                    path, location);
    }
}
