/* The sandbox's file system, built from a manifest. */
#pragma once

#include "base/error.h"
#include "executor/manifest/manifest.h"

/* Until the last step, absolute paths are the host's, and the new tree is reached from `root`. */
struct mounts {
    const struct manifest *manifest;
    int rules;
    int root;
    int pins;
    int shared_memory; /* not yet attached */
};

/*
 * In a new mount namespace: makes a tree with only /proc and /dev. Each mount also gets its rule in
 * the Landlock ruleset `rules`. After a failure of either call, the process must exit.
 */
MUST_USE int mounts_begin(struct mounts *mounts, int rules, struct error *err);

/* Adds the manifest's mounts, makes the tree the root, and lets go of the host's. */
MUST_USE int mounts_finish(struct mounts *mounts, const struct manifest *manifest,
                           struct error *err);
