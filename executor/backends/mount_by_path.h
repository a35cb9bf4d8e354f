/* For backends whose mounts another program makes, by path and through any link. */
#pragma once

#include "base/error.h"
#include "executor/manifest/manifest.h"

/*
 * Makes the mount point, or the link, in the host's `directory`, which will be at `place` inside.
 * Left to itself, that program would follow a link that a command has left there.
 */
MUST_USE int mount_point_prepare(const char *directory, const char *place,
                                 const struct mount *mount, struct error *err);

/* For a source that could not be opened, by errno. One that is gone is left out, if it is no cover.
 */
MUST_USE int mount_forgo_source(const struct manifest *manifest, const struct mount *mount,
                                struct error *err);

/* For a mount on a link, which cannot be made: ERR_UNSUPPORTED if a deny depends on it. */
MUST_USE int mount_forgo_link(const struct manifest *manifest, const struct mount *mount,
                              const char *backend, struct error *err);
