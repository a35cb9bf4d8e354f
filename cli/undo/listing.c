#include "cli/undo/listing.h"

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/table.h"
#include "executor/workspace/undo/undo.h"

static json_t *describe_shelf(const struct shelved *shelved)
{
    json_int_t files = 0;
    json_int_t precious = 0;
    json_int_t moves = 0;
    for (size_t i = 0; i < shelved->count; i++) {
        files += kept_has_file(&shelved->records[i]);
        precious += shelved->records[i].kind == KEPT_PRECIOUS;
        moves += kept_is_move(&shelved->records[i]);
    }
    const char *state = shelved_is_open(shelved)     ? "live"
                        : shelved_is_undone(shelved) ? "undone"
                                                     : "kept";
    return json_pack(
        "{s:o, s:o, s:I, s:I, s:I, s:I, s:I, s:s}", "run", json_bytes(path_name(shelved->path)),
        "root", json_bytes(shelved->records[0].path), "time",
        (json_int_t)(shelved->changed_ns / 1000000000), "files", files, "not_in_git", precious,
        "moves", moves, "bytes", (json_int_t)shelved_bytes(shelved), "state", state);
}

static void add_size(struct table *table, const json_t *entry)
{
    CLEANUP(string_free) char *size = text_size(output_number(entry, "bytes"));
    table_add(table, json_is_integer(json_object_get(entry, "bytes")) ? size : NULL);
}

void listing_print_shelves(const struct arguments *arguments, const struct shelves *shelves)
{
    json_t *entries = json_array();
    CLEANUP(json_free) json_t *document = json_pack("{s:o}", "kept", entries);
    CLEANUP(table_done)
    struct table table = table_with_headings("RUN\tWHEN\tFILES\tNOT IN GIT\tMOVES\tSIZE\tSTATE");
    for (size_t i = 0; i < shelves->count; i++) {
        json_t *entry = describe_shelf(&shelves->items[i]);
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

static json_t *describe_record(const struct shelved *shelved, const struct kept *record,
                               const char *first)
{
    const char *kind = kept_is_move(record)             ? "moved"
                       : record->kind == KEPT_DIRECTORY ? "directory"
                       : record->kind == KEPT_PRECIOUS  ? "not-in-git"
                                                        : "replaceable";
    json_t *entry =
        json_pack("{s:o, s:s}", "path", json_bytes(shelved_spell(shelved, first)), "kind", kind);
    if (kept_is_move(record))
        json_put(entry, "to", json_bytes(shelved_spell(shelved, record->other)));
    if (kept_has_file(record)) {
        struct stat status;
        CLEANUP(string_free) char *file = shelved_file(shelved, record);
        json_put(entry, "bytes", json_integer((json_int_t)record->number));
        json_put(entry, "copy", json_bytes(lstat(file, &status) == 0 ? file : NULL));
    }
    return entry;
}

void listing_print_files(const struct arguments *arguments, const struct shelved *shelved)
{
    json_t *entries = json_array();
    CLEANUP(json_free) json_t *document = describe_shelf(shelved);
    CLEANUP(strings_done) struct strings firsts = {0};
    CLEANUP(table_done) struct table table = table_with_headings("KIND\tSIZE\tPATH");
    json_put(document, "paths", entries);
    undo_list_first_paths(shelved, &firsts);
    for (size_t i = 1; i < shelved->count; i++) {
        const struct kept *record = &shelved->records[i];
        json_t *entry = describe_record(shelved, record, firsts.items[i]);
        json_array_append_new(entries, entry);
        table_add_member(&table, entry, "kind");
        add_size(&table, entry);
        if (kept_is_move(record))
            table_printf(&table, "%s -> %s", shelved_spell(shelved, firsts.items[i]),
                         shelved_spell(shelved, record->other));
        else
            table_add(&table, shelved_spell(shelved, firsts.items[i]));
    }
    if (!output_json(arguments, document))
        table_print(&table);
}
