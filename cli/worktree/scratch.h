/* A worktree of Writ's own, in which a commit is set up or checked, and which then goes. */
#pragma once

#include "cli/worktree/repo_context.h"

/* The file whose lock is held while the repository's worktree of that name is in use. */
MUST_USE int scratch_lock_path(const struct repo_context *repository, const char *name, char **out,
                               struct error *err);

/* Makes it anew, at `commit`. */
MUST_USE int scratch_open(const struct repo_context *repository, const char *name,
                          const char *commit, struct worktree **out, struct error *err);

/* Once it is closed. A failure is only a warning, since the next scratch_open tries again. */
void scratch_remove(const struct repo_context *repository, const char *name);
