/* What `writ agent` says at its end. */
#pragma once

#include "git/worktree.h"

/* Prints where the worktree's work stands, and the commands that take it in or go on with it. */
void summary_print(const struct worktree_options *options, const char *agent, bool names_repo);
