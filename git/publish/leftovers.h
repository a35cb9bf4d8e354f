/* The state directories that removed worktrees leave behind. */
#pragma once

#include "git/worktree.h"

enum whereabouts {
    WHEREABOUTS_PRESENT,     /* or not known */
    WHEREABOUTS_REMOVED,     /* its repository is there, and no longer has it */
    WHEREABOUTS_UNREACHABLE, /* it may only have been moved or unmounted */
};

struct leftover {
    enum whereabouts whereabouts;
    char *repo; /* the main checkout, if it is known and there; else NULL */
    bool may_hold_commits;
};

/* Reads a state directory, and starts no process. Whatever is in doubt is present. */
void leftover_read(const char *state, struct leftover *out);

/* Its submodules count too. It errs towards true. */
bool leftover_may_hold_commits(const char *state);

void leftover_done(struct leftover *leftover);
