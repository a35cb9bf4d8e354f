/*
 * The folders that a worktree has as overlays. Runs see a snapshot under the worktree's own
 * changes. The host sees an empty mount point while a run is live, and otherwise nothing.
 *
 * Each is a directory in inherit/overlays/ of the state directory. The link `at` has its path from
 * the root, the link `lower` leads to the snapshot, and `upper` has the changes.
 *
 * A small folder is copied instead, since that is quicker than a mount in each run. An overlay that
 * a later run cannot have becomes a copy with the worker's changes, and that run is refused while
 * another is live in the worktree. A file that git tracks inside an overlay is missing on the host.
 */
#pragma once

#include "base/error.h"

/* In a state directory. */
#define INHERIT_DIRECTORY "inherit"

struct overlay {
    char *directory;
    char *path; /* from the root */
    char *lower;
    char *upper;
    bool is_included; /* it is no dependency folder */
};

/* The zero value is empty. */
struct overlays {
    struct overlay *items;
    size_t count;
};

/* Replaces the items with those on disk now. */
void overlays_read(const char *state, struct overlays *out);

MUST_USE int overlays_add(const char *state, const char *path, const char *lower, bool is_included,
                          struct error *err);

/* The one at or above the path, or NULL. */
const struct overlay *overlays_find(const struct overlays *overlays, const char *path);

/* After its mount point was renamed. */
void overlay_move(const struct overlay *overlay, const char *path);

bool overlay_has_changes(const struct overlay *overlay);

/* Forgets it, and then removes its changes. */
void overlay_drop(const struct overlay *overlay);

void overlays_done(struct overlays *overlays);
