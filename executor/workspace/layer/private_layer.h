/*
 * A worktree's private layer: new files and directories that the host's tools would obey. Each
 * lives in the state directory and is mounted at its path, so it works inside. The host sees an
 * empty mount point while a run is live, and otherwise nothing.
 *
 * In layer/ of the state directory, ID is the file or directory, and the link ID.at has its path.
 * A directory may lie over one of the host's, whose entries are then mounted in it.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "executor/manifest/manifest.h"

/* The file in layer/ that is closed after writing when live runs have something new to mount. */
#define PRIVATE_LAYER_NEWS "news"

struct layered {
    char *path;    /* in the worktree; absolute */
    char *content; /* in the state directory */
    bool made_mount_point;
};

/* Set the first two, which are borrowed, and leave the rest zero. */
struct private_layer {
    const char *state;
    const char *root;
    struct layered *items; /* outer ones first */
    size_t count;
};

/* Where the contents are. */
MUST_USE char *private_layer_directory(const char *state);

/* For each run, before it reads the layer. *lock must stay open until private_layer_release. */
MUST_USE int private_layer_hold(const char *state, int *lock, struct error *err);

/* Closes the lock. The last run takes away the mount points, and what has become empty. */
void private_layer_release(const char *state, const char *root, int *lock);

/* Replaces the items with those on disk now. */
void private_layer_read(struct private_layer *layer);

/* NULL if there is none at that very path. */
const struct layered *private_layer_find(const struct private_layer *layer, const char *path);

/* Whether an item is at that very path, and the host has only an empty mount point there. */
bool private_layer_has_mount_point(const struct private_layer *layer, const char *path);

/* Adds an empty file or directory of that `mode`, unless another run just has. Reads the layer. */
MUST_USE int private_layer_add(struct private_layer *layer, const char *path, mode_t mode,
                               struct error *err);

/* Moves the directory `content` into the layer, as the item at `relative`. */
MUST_USE int private_layer_adopt(const char *state, const char *relative, const char *content,
                                 struct error *err);

/*
 * Makes the mount point, and appends the mounts: the item, the host's entries in it, and
 * again those of `earlier` that it would cover. Appends none if the host has such a file by now.
 * The host's entries are read-only, unless the mounts are `guarded`.
 */
MUST_USE int private_layer_mount(const struct private_layer *layer, const struct layered *item,
                                 bool guarded, const struct manifest *earlier, struct manifest *out,
                                 struct error *err);

/* Removes a file or an empty directory, with its mount point. Gives 0 or an errno. */
MUST_USE int private_layer_remove(struct private_layer *layer, const char *path);

/* Tells the other live runs, once an item has its mount point or has moved. */
void private_layer_announce(const struct private_layer *layer);

/* For a directory that a run has just made: items that an earlier one of its name had are not its.
 */
void private_layer_forget_below(struct private_layer *layer, const char *directory);

/* The path of the link that says where the item belongs. */
MUST_USE char *private_layer_label(const struct layered *item);

/* If `path` is a label's, the path from the root that its `copy` names; else NULL. */
MUST_USE char *private_layer_path_of_label(const char *path, const char *copy);

/* After the directory `from` was renamed. */
void private_layer_move(struct private_layer *layer, const char *from, const char *to);

/*
 * Whether a directory of the host's is one that a tool generates and git ignores whole, as Husky's
 * `.husky/_`. The layer has a copy of such a one, so that the tool can generate it again.
 */
bool private_layer_copies(const char *directory);

void private_layer_done(struct private_layer *layer);
