/*
 * A worker's new objects, held apart from the real repository until they have passed every check.
 */
#pragma once

#include "git/private/state.h"
#include "git/repo/changes.h"

#define QUARANTINE_MAX_BYTES (2LL << 30)
#define QUARANTINE_MAX_COMMITS 100000

/* A proposed move of the branch. `old` and `base` may be NULL. */
struct proposal {
    const char *old;
    const char *new;
    const char *base;
    const char *trunk; /* for a new side branch, the tip of the worktree's own; else NULL */
};

struct quarantine {
    struct git git;  /* sees the real objects and the new ones */
    int pack;        /* the new ones, or -1 */
    char *pack_name; /* its hash; NULL if there are none */
    uint32_t object_count;
    struct buf range;       /* for --stdin: new, without old and base */
    struct strings commits; /* in that range, newest first */

    /*
     * The usual case: those commits have no parent but each other and `old`. So the move drops no
     * commit and takes none from the base, and all of its `changes` are the worker's.
     */
    bool only_adds;
    struct changes changes; /* from `old` to `new`, if `only_adds` */
};

/*
 * Fetches what `new` needs from the private directory. ERR_DENIED unless it is a commit, complete,
 * within the limits, and safe to check out. Start with `pack` at -1; free it whatever the result.
 */
MUST_USE int quarantine_fill(const struct worktree *worktree, const struct proposal *proposal,
                             struct quarantine *out, struct error *err);

MUST_USE int quarantine_is_ancestor(const struct quarantine *quarantine, const char *ancestor,
                                    const char *commit, bool *out, struct error *err);

void quarantine_done(struct quarantine *quarantine);
