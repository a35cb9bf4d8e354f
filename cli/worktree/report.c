#include "cli/worktree/report.h"

#include "base/alloc.h"
#include "cli/kit/output.h"
#include "executor/workspace/layer/layer_listing.h"

json_t *report_branch(const char *branch)
{
    return json_bytes(branch ? refs_short_name(branch) : NULL);
}

void report_add_move(json_t *document, const struct branch_move *move, const struct error *failure)
{
    static const char *const results[] = {[MOVE_NOTHING] = "up_to_date",
                                          [MOVE_FAST_FORWARD] = "fast_forward",
                                          [MOVE_REBASE] = "rebased",
                                          [MOVE_MERGE] = "merged",
                                          [MOVE_SQUASH] = "squashed"};
    json_put(document, "result", json_string(failure ? "refused" : results[move->kind]));
    json_put(document, "branch", report_branch(move->branch));
    json_put(document, "from", report_branch(move->source));
    json_put(document, "old", json_bytes(move->old));
    json_put(document, "new", json_bytes(failure || !move->new ? move->old : move->new));
    json_put(document, "conflicts", json_from_strings(&move->conflicts));
    if (failure) {
        json_put(document, "error", json_string(error_code_name(failure->code)));
        json_put(document, "message", json_bytes(failure->message));
    }
}

json_t *report_layer(const char *state)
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

void report_print_layer(const json_t *entries, const char *label)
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
