/* What to keep before a file is overwritten, removed or moved. */
#pragma once

#include "executor/workspace/undo/origins.h"
#include "executor/workspace/undo/shelf.h"

/* Free it with keeper_done. */
struct keeper {
    struct origins *origins; /* borrowed */
    struct shelf shelf;
    bool has_moved; /* something precious, which may by now be in any directory */
};

/* `name`, which is borrowed, is the run's id or the like. */
struct keeper keeper_new(struct origins *origins, const char *name);

/*
 * Before the file or the empty directory at the host's `path` is written or, with `is_going`, loses
 * its name. Fails if that would lose something which cannot be kept. Sets *is_users if the file is
 * the user's own work.
 */
MUST_USE int keeper_keep(struct keeper *keeper, const char *path, const struct statx *file,
                         bool is_going, bool *is_users, struct error *err);

/* Before a rename. */
MUST_USE int keeper_keep_move(struct keeper *keeper, const char *from, const char *to,
                              const struct statx *file, bool *is_users, struct error *err);

/*
 * Keeps each file at or below `path` that git could not bring back. It leaves out dependency
 * folders, caches, git's own directories, and the paths in `spared`, which is sorted.
 */
MUST_USE int keeper_keep_tree(struct keeper *keeper, const char *path, const struct strings *spared,
                              struct error *err);

void keeper_done(struct keeper *keeper);
