/* Puts things at a path in a worktree or a private home, which a live run may be changing. */
#pragma once

#include "executor/workspace/inherit/inheritor.h"
#include "executor/workspace/inherit/tree_copy.h"

enum occupancy {
    OCCUPANCY_FREE,   /* nothing, or an empty directory */
    OCCUPANCY_LITTER, /* a directory in which the host's tools have left only caches */
    OCCUPANCY_TAKEN,  /* anything else, also a link or a file on the way */
};

/* `path` is from `top`, which is absolute and real. */
enum occupancy placing_look(const char *top, const char *path);

/* Makes the directory and those above it. Fails with ERR_CONFLICT if anything else is there. */
MUST_USE int placing_make_directory(const char *top, const char *path, struct error *err);

/* Removes the directory if it is empty. */
void placing_remove_directory(const char *top, const char *path);

/* Empties a directory that holds only litter. */
void placing_sweep(const char *top, const char *path);

/* Removes what a copy into the worktree that was cut short has left there. */
MUST_USE int placing_tidy(const struct inheritor *inheritor, struct error *err);

/* Takes away whatever is there. */
MUST_USE int placing_clear(const struct inheritor *inheritor, const char *top, const char *path,
                           struct error *err);

/* Copies `source` to copy.name, which must be free. It appears whole or not at all. */
MUST_USE int placing_copy(struct inheritor *inheritor, const char *top, struct tree_copy copy,
                          int source, struct error *err);
