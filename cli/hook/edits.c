#include "cli/hook/edits.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/workspace/undo/recorder.h"
#include "git/repo/beneath.h"
#include "git/repo/blob.h"
#include "tokens/secret.h"

/* In the state directory: a lock, and for each path a note of its last edit. */
#define EDITS "edits"
#define NOTE_MAX_BYTES 1024

/* A change of unknown content is the tool's if it comes this soon after the hook's answer. */
#define TOOL_WRITES_WITHIN_S 3

struct edits {
    struct host_judge *judge;
    const char *content;
    char *notes;     /* the directory */
    char *undo_sets; /* the directory */
    char *prefix;    /* of the session's undo sets' names */

    /* The session's newest undo set, which is looked for on first need. */
    unsigned long number;
    char *name;
    struct stored_set earlier; /* what it had before this call */
    struct undo_recorder recorder;
};

static void leave_undo_set(struct edits *edits)
{
    undo_recorder_done(&edits->recorder);
    stored_set_done(&edits->earlier);
    string_free(&edits->name);
}

static void edits_done(struct edits *edits)
{
    leave_undo_set(edits);
    free(edits->notes);
    free(edits->undo_sets);
    free(edits->prefix);
}

static void take_undo_set(struct edits *edits, unsigned long number)
{
    leave_undo_set(edits);
    edits->number = number;
    edits->name = xasprintf("%s%lu", edits->prefix, number);
    edits->recorder = undo_recorder_new(edits->judge->origins, edits->name);
    edits->recorder.undo_set.may_resume = true;
    CLEANUP(string_free) char *path = path_join(edits->undo_sets, edits->name);
    /* One that is damaged or has been undone is not added to. */
    if (stored_set_read(path, &edits->earlier) ? stored_set_is_undone(&edits->earlier)
                                               : access(path, F_OK) == 0)
        take_undo_set(edits, number + 1);
}

static int choose_undo_set(struct edits *edits, const char *path, struct error *err)
{
    CLEANUP(strings_done) struct strings names = {0};
    if (!edits->name && directory_list(edits->undo_sets, &names, err) < 0)
        return -1;
    unsigned long newest = 1;
    for (size_t i = 0; i < names.count; i++) {
        unsigned long number = text_starts_with(names.items[i], edits->prefix)
                                   ? strtoul(names.items[i] + strlen(edits->prefix), NULL, 10)
                                   : 0;
        newest = number > newest ? number : newest;
    }
    if (!edits->name)
        take_undo_set(edits, newest);

    bool has_path = false;
    for (size_t i = 0; i < edits->earlier.count; i++)
        has_path |= strcmp(edits->earlier.records[i].path, path) == 0;
    if (has_path)
        take_undo_set(edits, edits->number + 1);
    return 0;
}

static char *stamp_of(const struct statx *file)
{
    return xasprintf("%llu %llu %lld.%u", file->stx_ino, file->stx_size, file->stx_ctime.tv_sec,
                     file->stx_ctime.tv_nsec);
}

/* Whether the file is as the session's last edit found it or left it. */
static bool is_as_noted(const json_t *note, const char *path, const struct statx *file)
{
    CLEANUP(string_free) char *stamp = stamp_of(file);
    if (strcmp(stamp, json_peek_text(note, "before")) == 0)
        return true;
    const char *expected = json_peek_text(note, "after");
    if (!expected[0])
        return file->stx_ctime.tv_sec <=
               json_integer_value(json_object_get(note, "at")) + TOOL_WRITES_WITHIN_S;

    struct error ignored;
    CLEANUP(buf_wipe) struct buf content = {0};
    if (beneath_read_path(path, BLOB_MAX_BYTES, &content, &ignored) < 0)
        return false;
    CLEANUP(string_free) char *hash = secret_hash_hex(buf_span(&content));
    return strcmp(hash, expected) == 0;
}

/*
 * If overwriting the file loses only the session's own edits, gives the name of the undo set that
 * has what was there before them, or "" if nothing was. Otherwise NULL.
 */
static char *find_covering_undo_set(const struct edits *edits, const char *note_path,
                                    const char *path, const struct statx *file)
{
    struct error ignored;
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(json_free) json_t *note = NULL;
    if (file_read(note_path, NOTE_MAX_BYTES, &text, &ignored) < 0 ||
        json_parse(buf_span(&text), &note, &ignored) < 0 ||
        strcmp(json_peek_text(note, "session"), edits->prefix) != 0 ||
        !is_as_noted(note, path, file))
        return NULL;
    const char *name = json_peek_text(note, "shelf");
    if (!name[0])
        return xstrdup("");

    /* The undo set may have been undone since, or dropped and its name taken again. */
    CLEANUP(string_free) char *place = path_join(edits->undo_sets, name);
    CLEANUP(stored_set_done) struct stored_set stored = {0};
    if (!stored_set_read(place, &stored) || stored_set_is_undone(&stored))
        return NULL;
    for (size_t i = 0; i < stored.count; i++)
        if (strcmp(stored.records[i].path, path) == 0)
            return xstrdup(name);
    return NULL;
}

/* Sets *undo_set to the name of the one that has it, or to "" if it is not worth keeping. */
static int keep(struct edits *edits, const char *path, const struct statx *file, char **undo_set,
                struct error *err)
{
    bool is_users = false;
    if (choose_undo_set(edits, path, err) < 0)
        return -1;
    const struct undo_set *open = &edits->recorder.undo_set;
    size_t before = open->path ? open->count : edits->earlier.count;
    if (undo_recorder_keep(&edits->recorder, path, file, false, &is_users, err) < 0)
        return -1;
    *undo_set = xstrdup(open->path && open->count > before ? edits->name : "");
    return 0;
}

/* A file that is not the user's stays so, even if the tool then fails and leaves it as it is. */
static void note_author(struct edits *edits, const char *path, const struct statx *file)
{
    struct origins *origins = edits->judge->origins;
    const struct path_facts *facts = &origins->bounds.facts;
    if (file && (!S_ISREG(file->stx_mode) || facts->is_personal(facts->context, path)))
        return;
    const struct cursor *cursor = path_judge_look(&edits->judge->paths, path);
    if (file && (cursor->personal_read || cursor->personal_write) &&
        !made_by_run(&origins->made, file))
        made_note(&origins->made, file, true, false);
    origins_expect(origins, path, edits->content);
}

static int prepare(struct edits *edits, const char *path, struct error *err)
{
    struct statx file;
    bool exists = origins_stat(path, &file);
    if (exists && S_ISDIR(file.stx_mode))
        return 0;
    CLEANUP(string_free) char *key = secret_hash_hex(span_of(path));
    CLEANUP(string_free) char *note_path = path_join(edits->notes, key);
    CLEANUP(string_free)
    char *undo_set = exists ? find_covering_undo_set(edits, note_path, path, &file) : xstrdup("");
    if (!undo_set && keep(edits, path, &file, &undo_set, err) < 0)
        return -1;
    note_author(edits, path, exists ? &file : NULL);

    CLEANUP(string_free) char *before = exists ? stamp_of(&file) : NULL;
    CLEANUP(string_free)
    char *after = edits->content ? secret_hash_hex(span_of(edits->content)) : NULL;
    CLEANUP(json_free)
    json_t *note =
        json_pack("{s:s, s:s, s:s?, s:s?, s:I}", "session", edits->prefix, "shelf", undo_set,
                  "before", before, "after", after, "at", (json_int_t)clock_now_s());
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, note);
    struct error kept_again_next_time;
    (void)!file_replace(note_path, buf_span(&text), FILE_CACHED, &kept_again_next_time);
    return 0;
}

int edits_prepare(const struct hook_caller *caller, struct host_judge *judge,
                  const struct strings *paths, const char *content, struct error *err)
{
    if (paths->count == 0)
        return 0;
    const struct path_bounds *bounds = &judge->origins->bounds;
    CLEANUP(string_free)
    char *session =
        secret_hash_hex(span_of(caller->conversation ? caller->conversation : caller->claims.id));
    CLEANUP(fd_close) int lock = -1;
    CLEANUP(edits_done)
    struct edits edits = {judge, content, path_join(judge->origins->state, EDITS),
                          undo_sets_directory(bounds->writ_home, bounds->root),
                          .prefix = xasprintf("hook-%.12s-", session)};
    CLEANUP(string_free) char *lock_path = path_join(edits.notes, "lock");
    if (directory_make(edits.notes, err) < 0 || file_lock(lock_path, &lock, err) < 0)
        return -1;

    for (size_t i = 0; i < paths->count; i++) {
        struct error why;
        if (prepare(&edits, paths->items[i], &why) == 0)
            continue;
        path_judge_refuse(&judge->paths, ACTION_WRITE, paths->items[i], why.message, err);
        return -1;
    }
    made_save(&judge->origins->made);
    return 0;
}
