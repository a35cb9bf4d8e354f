/* Who waits while a worktree is given its dependencies. */
#pragma once

#include "base/error.h"

struct reporter {
    int terminal; /* for a line of progress, or -1 */
    void (*notice)(void *context, const char *message);
    bool (*still_waits)(void *context); /* may be NULL */
    void *context;

    bool has_line;
};

PRINTF(2, 3) void reporter_notice(const struct reporter *reporter, const char *format, ...);

/* Shows how far a copy is. Fails once nobody waits any more. */
MUST_USE int reporter_count(struct reporter *reporter, const char *name, size_t files,
                            struct error *err);

/* file_lock, for as long as anybody waits. */
MUST_USE int reporter_lock(const struct reporter *reporter, const char *path, int *lock,
                           struct error *err);

/* Takes the line away. */
void reporter_clear(struct reporter *reporter);
