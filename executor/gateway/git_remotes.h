/* Variables that make git in a sandbox reach a git secret's repositories through the broker. */
#pragma once

#include "executor/lease/lease.h"
#include "executor/manifest/manifest.h"
#include "git/worktree.h"

/* Once the worktree's settings are read. Does nothing for a token with no such secret. */
void git_remotes_redirect(const struct lease *lease, const struct worktree *worktree,
                          struct manifest *manifest);
