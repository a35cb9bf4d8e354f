/* The commit: check: which of the paths that a move changes are the worker's doing, and allowed. */
#pragma once

#include "git/publish/faults.h"
#include "git/publish/quarantine.h"

/* ERR_DENIED, with the reason, if a change of the worker's own to this path is a fault. */
MUST_USE int commit_check_path(const struct worktree *worktree,
                               const struct publish_authority *authority, const char *path,
                               struct error *err);

/* No faults means that the move may be published. */
MUST_USE int commit_check(const struct worktree *worktree, const struct quarantine *quarantine,
                          const struct proposal *proposal,
                          const struct publish_authority *authority, struct faults *out,
                          struct error *err);
