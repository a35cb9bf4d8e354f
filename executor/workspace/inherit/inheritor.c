#include "executor/workspace/inherit/inheritor.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "executor/workspace/inherit/live_runs.h"
#include "executor/workspace/inherit/snapshots.h"

#define RECORD "record.json"
#define RECORD_MAX_BYTES (64 << 20)

const char *inheritor_main(const struct inheritor *inheritor)
{
    const struct worktree_layout *layout = worktree_layout(inheritor->origins->worktree);
    return layout->main && strcmp(layout->main, layout->root) != 0 ? layout->main : NULL;
}

int inheritor_lock(struct inheritor *inheritor, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(inheritor->directory, "lock");
    return inheritor->lock >= 0 ? 0
                                : reporter_lock(&inheritor->reporter, path, &inheritor->lock, err);
}

/* Without a record the worktree only looks again for what it lacks, so a crash may take it. */
static void read_record(struct inheritor *inheritor)
{
    struct error err;
    CLEANUP(string_free) char *path = path_join(inheritor->directory, RECORD);
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(json_free) json_t *record = NULL;
    (void)!(file_read(path, RECORD_MAX_BYTES, &text, &err) < 0 ||
            json_parse(buf_span(&text), &record, &err) < 0 ||
            json_get_strings(record, "taken", OPTIONAL, &inheritor->taken, &err) < 0 ||
            json_get_strings(record, "aliases", OPTIONAL, &inheritor->aliases, &err) < 0 ||
            json_get_strings(record, "watched", OPTIONAL, &inheritor->watched, &err) < 0 ||
            json_get_text(record, "index", OPTIONAL, &inheritor->index_stamp, &err) < 0 ||
            json_get_text(record, "rules", OPTIONAL, &inheritor->rules_stamp, &err) < 0 ||
            json_get_text(record, "directories", OPTIONAL, &inheritor->directories_stamp, &err) <
                0 ||
            json_get_bool(record, "declines", OPTIONAL, &inheritor->declines, &err) < 0 ||
            json_get_bool(record, "result_is_due", OPTIONAL, &inheritor->result_is_due, &err) < 0);
}

int inheritor_open(struct origins *origins, struct inheritor *out, struct error *err)
{
    out->origins = origins;
    out->directory = path_join(origins->state, INHERIT_DIRECTORY);
    out->store = snapshots_of(origins->bounds.writ_home, origins->bounds.repo);
    if (directory_make(out->directory, err) < 0 || inheritor_lock(out, err) < 0 ||
        live_runs_open(out->directory, &out->live_runs, err) < 0)
        return -1;
    read_record(out);
    overlays_read(origins->state, &out->overlays);
    const char *main = inheritor_main(out);
    if (main && !strings_contain(&out->aliases, main))
        strings_add(&out->aliases, main);
    return 0;
}

int inheritor_save(const struct inheritor *inheritor, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(inheritor->directory, RECORD);
    CLEANUP(json_free)
    json_t *record = json_pack(
        "{s:i, s:o, s:o, s:o, s:o, s:o, s:o, s:b, s:b}", "version", 1, "taken",
        json_from_strings(&inheritor->taken), "aliases", json_from_strings(&inheritor->aliases),
        "watched", json_from_strings(&inheritor->watched), "index",
        json_bytes(inheritor->index_stamp), "rules", json_bytes(inheritor->rules_stamp),
        "directories", json_bytes(inheritor->directories_stamp), "declines", inheritor->declines,
        "result_is_due", inheritor->result_is_due);
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, record);
    return file_replace(path, buf_span(&text), FILE_CACHED, err);
}

void inheritor_done(struct inheritor *inheritor)
{
    string_free(&inheritor->directory);
    string_free(&inheritor->store);
    fd_close(&inheritor->live_runs);
    fd_close(&inheritor->lock);
    string_free(&inheritor->index_stamp);
    overlays_done(&inheritor->overlays);
    strings_done(&inheritor->put_off);
    strings_done(&inheritor->taken);
    strings_done(&inheritor->aliases);
    strings_done(&inheritor->watched);
    string_free(&inheritor->rules_stamp);
    string_free(&inheritor->directories_stamp);
}
