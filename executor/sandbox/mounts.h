/* The sandbox's file system, built from a manifest. */
#pragma once

#include "base/error.h"
#include "executor/manifest/manifest.h"

/*
 * In a new mount namespace: builds the tree, makes it the root, and lets go of the host's. Each
 * mount also gets its rule in the Landlock ruleset `rules`.
 */
MUST_USE int mounts_build(const struct manifest *manifest, int rules, struct error *err);
