#include "executor/workspace/undo/recorder.h"

#include <sodium.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"

enum worth { WORTH_NOTHING, WORTH_SPARE, WORTH_PRECIOUS };

struct undo_recorder undo_recorder_new(struct origins *origins, const char *name)
{
    const struct path_bounds *bounds = &origins->bounds;
    return (struct undo_recorder){
        origins, .undo_set = {bounds->writ_home, bounds->root, bounds->repo, .name = name}};
}

static enum worth worth_of(struct origins *origins, const char *path, const struct statx *file,
                           bool *is_users)
{
    bool by_run = made_by_run(&origins->made, file);
    bool is_directory = S_ISDIR(file->stx_mode);
    *is_users = !by_run;
    if (made_is_safe(&origins->made, file) ||
        !(is_directory || S_ISREG(file->stx_mode) || S_ISLNK(file->stx_mode)))
        return WORTH_NOTHING;
    if (origins_in_dependency(origins, path)) {
        *is_users = false;
        return by_run ? WORTH_NOTHING : WORTH_SPARE;
    }
    if (!is_directory && origins_git_has(origins, path, file)) {
        *is_users = false;
        return WORTH_SPARE;
    }
    if (by_run && origins_blob(origins, path).len == 0 &&
        origins_is_ignored(origins, path, is_directory))
        return WORTH_NOTHING;
    if (!origins_is_rebuilt(origins, path))
        return WORTH_PRECIOUS;
    *is_users = false;
    return WORTH_SPARE;
}

static int keep(struct undo_recorder *recorder, const char *path, const struct statx *file,
                enum worth worth, bool is_going, struct error *err)
{
    char blob[2 * OBJECT_ID_MAX_BYTES + 1] = "";
    struct span id = worth == WORTH_PRECIOUS ? origins_blob(recorder->origins, path) : span_of("");
    if (id.len > 0)
        sodium_bin2hex(blob, sizeof(blob), (const unsigned char *)id.data, id.len);
    struct kept record = {worth == WORTH_PRECIOUS ? KEPT_PRECIOUS : KEPT_SPARE, .path = path, blob};
    if (undo_set_put(&recorder->undo_set, record, file, is_going, err) < 0)
        return error_wrap(err,
                          "git could not bring it back, and it cannot be kept for `writ undo`");
    return 0;
}

int undo_recorder_keep(struct undo_recorder *recorder, const char *path, const struct statx *file,
                       bool is_going, bool *is_users, struct error *err)
{
    enum worth worth = worth_of(recorder->origins, path, file, is_users);
    if (worth == WORTH_NOTHING)
        return 0;
    if (!S_ISDIR(file->stx_mode))
        return keep(recorder, path, file, worth, is_going, err);
    /* An empty directory is no reason to refuse, least of all on a full disk. */
    (void)!undo_set_note(&recorder->undo_set,
                         (struct kept){KEPT_DIRECTORY, file->stx_mode, .path = path}, err);
    return 0;
}

int undo_recorder_keep_move(struct undo_recorder *recorder, const char *from, const char *to,
                            const struct statx *file, bool *is_users, struct error *err)
{
    enum worth worth = worth_of(recorder->origins, from, file, is_users);
    struct kept record = {worth == WORTH_PRECIOUS ? KEPT_MOVE : KEPT_SPARE_MOVE, file->stx_mode,
                          file->stx_ino, from, to};
    recorder->has_moved |= worth == WORTH_PRECIOUS;
    bool may_carry = recorder->has_moved && S_ISDIR(file->stx_mode);
    /* Elsewhere it may be worth keeping, and must not be taken for what had that name. */
    bool is_traced = may_carry || !made_is_safe(&recorder->origins->made, file);
    if (!is_traced || undo_set_note(&recorder->undo_set, record, err) == 0)
        return 0;
    return worth == WORTH_PRECIOUS || may_carry
               ? error_wrap(err, "it cannot be noted for `writ undo`")
               : 0;
}

int undo_recorder_keep_tree(struct undo_recorder *recorder, const char *path,
                            const struct strings *spared, struct error *err)
{
    struct statx file;
    struct origins *origins = recorder->origins;
    if (strings_sorted_contain(spared, path) || !origins_stat(path, &file))
        return 0;
    if (!S_ISDIR(file.stx_mode)) {
        bool is_users = false;
        if (worth_of(origins, path, &file, &is_users) != WORTH_PRECIOUS)
            return 0;
        return keep(recorder, path, &file, WORTH_PRECIOUS, false, err) < 0
                   ? error_wrap(err, "%s", path)
                   : 0;
    }

    CLEANUP(strings_done) struct strings names = {0};
    if (origins_in_dependency(origins, path))
        return 0;
    if (directory_list(path, &names, err) < 0)
        return -1;
    strings_sort_unique(&names);
    bool is_root = strcmp(path, origins->bounds.root) == 0;
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *below = path_join(path, names.items[i]);
        if (!(is_root && strcmp(names.items[i], ".git") == 0) &&
            undo_recorder_keep_tree(recorder, below, spared, err) < 0)
            return -1;
    }
    return 0;
}

void undo_recorder_done(struct undo_recorder *recorder)
{
    undo_set_done(&recorder->undo_set);
}
