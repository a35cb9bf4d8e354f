/* Telling a worker's own commits from those that the real repository has. */
#pragma once

#include "git/private/state.h"
#include "git/repo/refs.h"

/* Appends the private `candidates` whose commit no real ref reaches, each with that commit. */
MUST_USE int own_work_select(const struct worktree *worktree, const struct refs *candidates,
                             struct refs *out, struct error *err);
