/* What to keep before a file is overwritten, removed or moved. */
#pragma once

#include "executor/workspace/origins/origins.h"
#include "executor/workspace/undo/undo_set.h"

/* Free it with undo_recorder_done. */
struct undo_recorder {
    struct origins *origins; /* borrowed */
    struct undo_set undo_set;
    bool has_moved; /* something precious, which may by now be in any directory */
};

/* `name`, which is borrowed, is the run's id or the like. */
struct undo_recorder undo_recorder_new(struct origins *origins, const char *name);

/*
 * Before the file or the empty directory at the host's `path` is written or, with `is_going`, loses
 * its name. Fails if that would lose something which cannot be kept. Sets *is_users if the file is
 * the user's own work.
 */
MUST_USE int undo_recorder_keep(struct undo_recorder *recorder, const char *path,
                                const struct statx *file, bool is_going, bool *is_users,
                                struct error *err);

/* Before a rename. */
MUST_USE int undo_recorder_keep_move(struct undo_recorder *recorder, const char *from,
                                     const char *to, const struct statx *file, bool *is_users,
                                     struct error *err);

/*
 * Keeps each file at or below `path` that git could not bring back. It leaves out dependency
 * folders, caches, git's own directories, and the paths in `spared`, which is sorted.
 */
MUST_USE int undo_recorder_keep_tree(struct undo_recorder *recorder, const char *path,
                                     const struct strings *spared, struct error *err);

void undo_recorder_done(struct undo_recorder *recorder);
