/* Who waits while a worktree is given its dependencies. */
#pragma once

#include "base/error.h"

struct audience {
    int terminal; /* for a line of progress, or -1 */
    void (*notice)(void *context, const char *message);
    bool (*still_waits)(void *context); /* may be NULL */
    void *context;

    bool has_line;
};

PRINTF(2, 3) void audience_notice(const struct audience *audience, const char *format, ...);

/* Shows how far a copy is. Fails once nobody waits any more. */
MUST_USE int audience_count(struct audience *audience, const char *name, size_t files,
                            struct error *err);

/* file_lock, for as long as anybody waits. */
MUST_USE int audience_lock(const struct audience *audience, const char *path, int *lock,
                           struct error *err);

/* Takes the line away. */
void audience_clear(struct audience *audience);
