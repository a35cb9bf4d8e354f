#include "cli/undo/listing.h"

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/table.h"
#include "executor/workspace/undo/undo.h"

static json_t *describe_undo_set(const struct stored_set *stored)
{
    json_int_t files = 0;
    json_int_t precious = 0;
    json_int_t moves = 0;
    for (size_t i = 0; i < stored->count; i++) {
        files += kept_has_file(&stored->records[i]);
        precious += stored->records[i].kind == KEPT_PRECIOUS;
        moves += kept_is_move(&stored->records[i]);
    }
    const char *state = stored_set_is_open(stored)     ? "live"
                        : stored_set_is_undone(stored) ? "undone"
                                                       : "kept";
    return json_pack(
        "{s:o, s:o, s:I, s:I, s:I, s:I, s:I, s:s}", "run", json_bytes(path_name(stored->path)),
        "root", json_bytes(stored->records[0].path), "time",
        (json_int_t)(stored->changed_ns / 1000000000), "files", files, "not_in_git", precious,
        "moves", moves, "bytes", (json_int_t)stored_set_bytes(stored), "state", state);
}

static void add_size(struct table *table, const json_t *entry)
{
    CLEANUP(string_free) char *size = text_size(output_number(entry, "bytes"));
    table_add(table, json_is_integer(json_object_get(entry, "bytes")) ? size : NULL);
}

void listing_print_undo_sets(const struct arguments *arguments, const struct undo_sets *undo_sets)
{
    json_t *entries = json_array();
    CLEANUP(json_free) json_t *document = json_pack("{s:o}", "kept", entries);
    CLEANUP(table_done)
    struct table table = table_with_headings("RUN\tWHEN\tFILES\tNOT IN GIT\tMOVES\tSIZE\tSTATE");
    for (size_t i = 0; i < undo_sets->count; i++) {
        json_t *entry = describe_undo_set(&undo_sets->items[i]);
        json_array_append_new(entries, entry);
        table_add_member(&table, entry, "run");
        table_add_time(&table, output_number(entry, "time"));
        table_add_member(&table, entry, "files");
        table_add_member(&table, entry, "not_in_git");
        table_add_member(&table, entry, "moves");
        add_size(&table, entry);
        table_add_member(&table, entry, "state");
    }
    if (!output_json(arguments, document))
        table_print(&table);
}

static json_t *describe_record(const struct stored_set *stored, const struct kept *record,
                               const char *first)
{
    const char *kind = kept_is_move(record)             ? "moved"
                       : record->kind == KEPT_DIRECTORY ? "directory"
                       : record->kind == KEPT_PRECIOUS  ? "not-in-git"
                                                        : "replaceable";
    json_t *entry =
        json_pack("{s:o, s:s}", "path", json_bytes(stored_set_spell(stored, first)), "kind", kind);
    if (kept_is_move(record))
        json_put(entry, "to", json_bytes(stored_set_spell(stored, record->other)));
    if (kept_has_file(record)) {
        struct stat status;
        CLEANUP(string_free) char *file = stored_set_file(stored, record);
        json_put(entry, "bytes", json_integer((json_int_t)record->number));
        json_put(entry, "copy", json_bytes(lstat(file, &status) == 0 ? file : NULL));
    }
    return entry;
}

void listing_print_files(const struct arguments *arguments, const struct stored_set *stored)
{
    json_t *entries = json_array();
    CLEANUP(json_free) json_t *document = describe_undo_set(stored);
    CLEANUP(strings_done) struct strings firsts = {0};
    CLEANUP(table_done) struct table table = table_with_headings("KIND\tSIZE\tPATH");
    json_put(document, "paths", entries);
    undo_list_first_paths(stored, &firsts);
    for (size_t i = 1; i < stored->count; i++) {
        const struct kept *record = &stored->records[i];
        json_t *entry = describe_record(stored, record, firsts.items[i]);
        json_array_append_new(entries, entry);
        table_add_member(&table, entry, "kind");
        add_size(&table, entry);
        if (kept_is_move(record))
            table_printf(&table, "%s -> %s", stored_set_spell(stored, firsts.items[i]),
                         stored_set_spell(stored, record->other));
        else
            table_add(&table, stored_set_spell(stored, firsts.items[i]));
    }
    if (!output_json(arguments, document))
        table_print(&table);
}
