#include "executor/guard/authorship.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/guard/layering.h"
#include "executor/guard/overlaid.h"

/* Whether a rule turns on who made the file, so that other runs must know at once. */
static bool has_secret_name(struct guard *guard, const char *path)
{
    const struct cursor *cursor = path_judge_look(guard->judge, path);
    return cursor->personal_read || cursor->personal_write;
}

/* Gives whether the name is a secret's. */
static bool share_if_secret(struct guard *guard, const char *path, const struct statx *file)
{
    bool is_secret = S_ISREG(file->stx_mode) && has_secret_name(guard, path);
    if (is_secret)
        made_share(&guard->origins->made, file);
    return is_secret;
}

static void note(struct guard *guard, const char *path, const struct statx *file, bool by_run,
                 bool safe)
{
    made_note(&guard->origins->made, file, by_run, safe);
    share_if_secret(guard, path, file);
}

/* Nobody edits a dependency, and a build writes too many ignored files to watch them all. */
static bool note_written(struct guard *guard, const char *path, const struct statx *file,
                         bool by_run, bool safe, int fd)
{
    struct origins *origins = guard->origins;
    bool was_watched = made_note(&origins->made, file, by_run, safe)->watched;
    bool is_secret = share_if_secret(guard, path, file);
    bool matters = is_secret || was_watched || !by_run;
    if (!S_ISREG(file->stx_mode) || (!matters && origins_in_dependency(origins, path)) ||
        (!matters && guard->watches.file_count >= WATCHES_MAX_IGNORED &&
         origins_is_ignored(origins, path, false)) ||
        !watches_add_file(&guard->watches, path, file, fd, is_secret))
        return false;
    made_note(&origins->made, file, by_run, safe)->watched = true;
    return true;
}

/* A file that has lost its last name passes its inode on. */
static void note_gone(struct guard *guard, const struct location *location)
{
    struct made *made = &guard->origins->made;
    if (location->exists &&
        (location->status.stx_nlink == 1 || S_ISDIR(location->status.stx_mode)) &&
        made_is_safe(made, &location->status))
        made_note(made, &location->status, false, false);
}

/* What takes the place of the user's file, as an editor's draft does, is the user's. */
static void note_moved(struct guard *guard, const struct location *from, const struct location *to,
                       bool is_users, bool was_kept)
{
    bool safe = was_kept || made_is_safe(&guard->origins->made, &from->status);
    if (safe || !is_users)
        note_written(guard, to->path, &from->status, !is_users, safe, -1);
    if (!S_ISDIR(from->status.stx_mode))
        return;
    layering_follow_move(guard, from->path, to->path);
    overlaid_follow_move(guard, from->path, to->path);
}

static bool note_created(struct guard *guard, const struct location *location, int fd)
{
    struct statx file;
    return statx(fd < 0 ? location->parent : fd, fd < 0 ? location->name : "",
                 AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, MADE_STATX, &file) == 0 &&
           note_written(guard, location->path, &file, true, true, fd);
}

/* A file that had no name may still be open, and its closing is then nobody else's doing. */
static void note_named(struct guard *guard, const struct file_change *change)
{
    int number = change->from->descriptor;
    CLEANUP(fd_close) int theirs = number < 0 ? -1 : call_take(change->call, number);
    note_written(guard, change->location->path, &change->from->status, true, true, theirs);
}

bool authorship_note(struct guard *guard, const struct file_change *change, int fd)
{
    const struct location *location = change->location;
    const struct location *from = change->from;
    struct made *made = &guard->origins->made;
    if (strcmp(location->name, IGNORE_FILE) == 0)
        ignore_forget(&guard->origins->ignore);

    switch (change->kind) {
    case CHANGE_CREATE:
        if (S_ISDIR(change->mode))
            private_layer_forget_below(&guard->layer, location->path);
        return note_created(guard, location, fd);
    case CHANGE_REOPEN:
        return note_written(guard, location->path, &location->status,
                            made_by_run(made, &location->status),
                            made_is_safe(made, &location->status), fd);
    case CHANGE_WRITE:
        return note_written(guard, location->path, &location->status, !change->is_users, true, fd);
    case CHANGE_ATTRIBUTES:
        if (!change->is_users)
            note_written(guard, location->path, &location->status, true,
                         made_is_safe(made, &location->status), -1);
        break;
    case CHANGE_REMOVE:
        note_gone(guard, location);
        break;
    case CHANGE_LINK:
        if (from->parent < 0)
            note_named(guard, change);
        else
            note_written(guard, location->path, &from->status, !change->from_is_users, true, -1);
        break;
    case CHANGE_RENAME:
        if (location->exists && location->status.stx_ino == from->status.stx_ino)
            break;
        note_gone(guard, location);
        note_moved(guard, from, location,
                   change->from_is_users || (change->is_users && !S_ISDIR(from->status.stx_mode)),
                   false);
        break;
    case CHANGE_EXCHANGE:
        note_moved(guard, from, location, change->from_is_users || change->is_users, true);
        note_moved(guard, location, from, change->from_is_users || change->is_users, true);
        break;
    }
    return false;
}

void authorship_vouch(struct guard *guard, const char *path, const struct statx *file)
{
    struct made *made = &guard->origins->made;
    const struct path_facts *facts = &guard->origins->bounds.facts;
    if (S_ISREG(file->stx_mode) && has_secret_name(guard, path) && !made_by_run(made, file) &&
        !facts->is_personal(facts->context, path))
        note_written(guard, path, file, true, false, -1);
}

bool authorship_hear_close(struct guard *guard, struct watch *watch)
{
    if (watch->writers > 0) {
        watch->writers--;
        return false;
    }
    struct made *made = &guard->origins->made;
    bool is_another_runs =
        has_secret_name(guard, watch->path) && made_by_live_run(made, watch->file);
    if (is_another_runs)
        made_note(made, watch->file, true, false);
    else
        note(guard, watch->path, watch->file, false, false);
    return !is_another_runs;
}

bool authorship_start_over(struct guard *guard)
{
    struct made *made = &guard->origins->made;
    struct watches *watches = &guard->watches;
    watches_drop_closed_files(watches);
    CLEANUP(buf_done) struct buf by_run = {0};
    for (size_t i = 0; watches->file_count > 0 && i < watches->count; i++)
        buf_add_char(&by_run,
                     (char)(watches->items[i].file && made_by_run(made, watches->items[i].file)));

    bool saved = made_save(made);
    made_done(made);
    for (size_t i = 0; i < by_run.len; i++) {
        const struct watch *watch = &watches->items[i];
        if (!watch->file)
            continue;
        made_note(made, watch->file, by_run.data[i], false)->watched = true;
        share_if_secret(guard, watch->path, watch->file);
    }
    return saved;
}
