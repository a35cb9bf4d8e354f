/* The bound on a sandbox's /tmp and /dev/shm, which are in memory. */
#pragma once

#include "base/error.h"
#include "executor/manifest/manifest.h"

#define SCRATCH_SHARED_MEMORY "/dev/shm"

/* For both together. */
int64_t scratch_bytes(const struct manifest *manifest);

/* For the one at `path`, where each is a file system of its own. */
int64_t scratch_share(const struct manifest *manifest, const char *path);

/* Gives each its share, in a paused sandbox with this `root` and this mount namespace. */
MUST_USE int scratch_resize(const struct manifest *manifest, int root, int mounts,
                            struct error *err);
