/* The sandbox's file system, built from a manifest. */
#pragma once

#include "base/error.h"
#include "executor/manifest/manifest.h"

/* Until the last step, absolute paths are the host's, and the new tree is reached from `root`. */
struct mounts {
    const struct manifest *manifest;
    size_t applied; /* of its mounts */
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

/* Adds those of the manifest's mounts that an earlier call has not. It may only have grown. */
MUST_USE int mounts_add(struct mounts *mounts, const struct manifest *manifest, struct error *err);

/* Does the same, makes the tree the root, and lets go of the host's. */
MUST_USE int mounts_finish(struct mounts *mounts, const struct manifest *manifest,
                           struct error *err);
