/* The sandbox's file system, built from a manifest's steps. */
#pragma once

#include "base/error.h"
#include "jail/shared/manifest.h"

/* Until the last step, absolute paths are the host's, and the new tree is reached from `root`. */
struct mounts {
    int rules;
    int root;
    int pins;
    int scratch; /* one tmpfs with a directory for each scratch mount, so that they share a bound */
    unsigned scratch_count;
};

/*
 * In a new mount namespace: makes a tree with only /proc and /dev. Each mount also gets its rule in
 * the Landlock ruleset `rules`. After a failure of any call, the process must exit.
 */
MUST_USE int mounts_begin(struct mounts *mounts, int rules, struct error *err);

MUST_USE int mounts_apply(struct mounts *mounts, const struct step *step, struct error *err);

/* Makes the tree the root, and lets go of the host's. */
MUST_USE int mounts_finish(struct mounts *mounts, int64_t scratch_bytes, struct error *err);
