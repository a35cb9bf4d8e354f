/*
 * A manifest as an engine can mount it. Engines sort mounts by depth and allow one at a path, so
 * what is covered is left out, a pin is a directory bound to itself, and a frame or a cover is
 * something empty in the spool.
 */
#pragma once

#include "base/error.h"
#include "executor/manifest/manifest.h"

/* In the spool. */
#define BINDS_ROOT "root"
#define BINDS_SOCKET "socket"

/* The zero value is safe to pass to binds_done. */
struct binds {
    struct manifest list; /* bound mounts, scratch and links, of which none covers another */
    struct strings init;  /* the command line that starts the jail */
};

/* Changes nothing on the host. What an engine cannot enforce is ERR_UNSUPPORTED. */
MUST_USE int binds_plan(const struct manifest *manifest, const char *spool, bool has_image,
                        struct binds *out, struct error *err);

/* Makes the covers, mount points, links and jail. Appends each path that the engine will follow. */
MUST_USE int binds_furnish(const struct binds *binds, const char *spool, struct strings *followed,
                           struct error *err);

void binds_done(struct binds *binds);
