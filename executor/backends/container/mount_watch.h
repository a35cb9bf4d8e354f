/*
 * An engine mounts by path, so a live command could have it mount something else by swapping a
 * directory for a link, and then swap it back. Inside a runtime with a kernel of its own that
 * cannot be seen, so the paths are watched from outside while the container starts.
 */
#pragma once

#include <time.h>

#include "base/error.h"
#include "base/strings.h"

struct watched {
    int file;                /* held, so that no other file can take its number */
    struct timespec changed; /* for a file that gives no events; otherwise zero */
};

struct mount_watch {
    int events;
    struct strings paths; /* with all that lie above them */
    struct watched *watched;
};

#define MOUNT_WATCH_INIT \
    {                    \
        .events = -1     \
    }

/* Fails for a path that is missing or has a link in it. *out needs mount_watch_done in any case. */
MUST_USE int mount_watch_begin(const struct strings *paths, struct mount_watch *out,
                               struct error *err);

/* Fails unless each path has led to the same file ever since. */
MUST_USE int mount_watch_confirm(const struct mount_watch *mount_watch, struct error *err);

void mount_watch_done(struct mount_watch *mount_watch);
