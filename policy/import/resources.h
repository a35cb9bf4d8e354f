/* Paths and hosts as other tools spell them. */
#pragma once

#include "policy/import/foreign.h"

/* Carries over a glob with the wildcards of .gitignore, below `anchor`: "", "/", "~/" or more. */
void foreign_path(const struct foreign *rule, enum action action, const char *anchor,
                  const char *glob);

/* The same for one whose * is any text, slashes included. It may start with /, ~ or $HOME. */
void foreign_flat_path(const struct foreign *rule, enum action action, const char *glob);

/* Whether it is a place where projects live, or all that is in one. */
bool path_may_hold_worktree(const char *glob);

void foreign_host(const struct foreign *rule, const char *host);
