/* Removing a worktree for a verb: keeping its files, and saying what went. */
#pragma once

#include "cli/worktree/repo_context.h"

/* Removes the worktree, adds what went to `document`, and unless `quiet` prints that. */
MUST_USE int repo_remove_worktree(struct repo_context *repository, const char *name, bool force,
                                  bool quiet, json_t *document, struct error *err);
