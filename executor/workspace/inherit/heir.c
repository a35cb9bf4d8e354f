#include "executor/workspace/inherit/heir.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "executor/workspace/inherit/roll.h"
#include "executor/workspace/inherit/snapshots.h"

#define RECORD "record.json"
#define RECORD_MAX_BYTES (64 << 20)

const char *heir_main(const struct heir *heir)
{
    const struct worktree_layout *layout = worktree_layout(heir->origins->worktree);
    return layout->main && strcmp(layout->main, layout->root) != 0 ? layout->main : NULL;
}

int heir_lock(struct heir *heir, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(heir->directory, "lock");
    return heir->lock >= 0 ? 0 : audience_lock(&heir->audience, path, &heir->lock, err);
}

/* Without a record the worktree only looks again for what it lacks, so a crash may take it. */
static void read_record(struct heir *heir)
{
    struct error err;
    CLEANUP(string_free) char *path = path_join(heir->directory, RECORD);
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(json_free) json_t *record = NULL;
    (void)!(file_read(path, RECORD_MAX_BYTES, &text, &err) < 0 ||
            json_parse(buf_span(&text), &record, &err) < 0 ||
            json_get_strings(record, "taken", OPTIONAL, &heir->taken, &err) < 0 ||
            json_get_strings(record, "aliases", OPTIONAL, &heir->aliases, &err) < 0 ||
            json_get_strings(record, "watched", OPTIONAL, &heir->watched, &err) < 0 ||
            json_get_text(record, "index", OPTIONAL, &heir->index_stamp, &err) < 0 ||
            json_get_text(record, "rules", OPTIONAL, &heir->rules_stamp, &err) < 0 ||
            json_get_text(record, "directories", OPTIONAL, &heir->directories_stamp, &err) < 0 ||
            json_get_bool(record, "declines", OPTIONAL, &heir->declines, &err) < 0 ||
            json_get_bool(record, "result_is_due", OPTIONAL, &heir->result_is_due, &err) < 0);
}

int heir_open(struct origins *origins, struct heir *out, struct error *err)
{
    out->origins = origins;
    out->directory = path_join(origins->state, INHERIT_DIRECTORY);
    out->store = snapshots_of(origins->bounds.writ_home, origins->bounds.repo);
    if (directory_make(out->directory, err) < 0 || heir_lock(out, err) < 0 ||
        roll_open(out->directory, &out->roll, err) < 0)
        return -1;
    read_record(out);
    overlays_read(origins->state, &out->overlays);
    const char *main = heir_main(out);
    if (main && !strings_contain(&out->aliases, main))
        strings_add(&out->aliases, main);
    return 0;
}

int heir_save(const struct heir *heir, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(heir->directory, RECORD);
    CLEANUP(json_free)
    json_t *record = json_pack(
        "{s:i, s:o, s:o, s:o, s:o, s:o, s:o, s:b, s:b}", "version", 1, "taken",
        json_from_strings(&heir->taken), "aliases", json_from_strings(&heir->aliases), "watched",
        json_from_strings(&heir->watched), "index", json_bytes(heir->index_stamp), "rules",
        json_bytes(heir->rules_stamp), "directories", json_bytes(heir->directories_stamp),
        "declines", heir->declines, "result_is_due", heir->result_is_due);
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, record);
    return file_replace(path, buf_span(&text), FILE_CACHED, err);
}

void heir_done(struct heir *heir)
{
    string_free(&heir->directory);
    string_free(&heir->store);
    fd_close(&heir->roll);
    fd_close(&heir->lock);
    string_free(&heir->index_stamp);
    overlays_done(&heir->overlays);
    strings_done(&heir->put_off);
    strings_done(&heir->taken);
    strings_done(&heir->aliases);
    strings_done(&heir->watched);
    string_free(&heir->rules_stamp);
    string_free(&heir->directories_stamp);
}
