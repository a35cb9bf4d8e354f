/*
 * The caches in a private home. Each is an overlay: the home's own directory lies over what the
 * repository's setup has left, and that over the user's cache.
 */
#pragma once

#include "executor/manifest/plan.h"
#include "executor/workspace/inherit/inheritor.h"
#include "executor/workspace/inherit/overlay_mounts.h"

/* Where there are no overlays, a cache is copied once if it is no larger than this. */
#define HOME_CACHES_COPY_BYTES (256 << 20)
#define HOME_CACHES_COPY_ENTRIES 50000

/* Appends an overlay mount for each, and makes its directories. */
MUST_USE int home_caches_list(struct inheritor *inheritor, struct plan *plan,
                              struct overlay_mounts *out, struct error *err);

/* For one whose overlay could not be had. */
MUST_USE int home_caches_copy(struct inheritor *inheritor,
                              const struct overlay_mount *overlay_mount, struct error *err);
