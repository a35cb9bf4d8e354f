/* Following links as the kernel would, also towards a file that does not exist yet. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* Says which real paths may be looked at. Any other is taken to be no link. */
struct links_gate {
    bool (*may_look)(void *context, const char *path);
    void *context;
};

/*
 * Appends the real path of each link that the absolute `path` leads through, and last that of the
 * file. A way into /proc or /dev ends there, since a name in them means another thing to each
 * process. `gate` may be NULL.
 */
MUST_USE int links_follow(const char *path, const struct links_gate *gate, struct strings *names,
                          struct error *err);

/* Whether the path is in /proc or /dev. */
bool links_is_per_process(const char *path);
