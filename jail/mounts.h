/* The sandbox's file system, built from a manifest's steps. */
#pragma once

#include "base/error.h"
#include "jail/shared/manifest.h"

/* Until the last step, absolute paths are the host's, and the new tree is reached from `root`. */
struct mounts {
    int rules;
    int root;
    int pins;
    int shared_memory; /* not yet attached */
};

/*
 * In a new mount namespace: makes a tree with only /proc and /dev. Each mount also gets its rule in
 * the Landlock ruleset `rules`. After a failure of any call, the process must exit.
 */
MUST_USE int mounts_begin(struct mounts *mounts, int rules, struct error *err);

MUST_USE int mounts_apply(const struct mounts *mounts, const struct step *step, struct error *err);

/* Makes the tree the root, and lets go of the host's. */
MUST_USE int mounts_finish(struct mounts *mounts, struct error *err);
