/* Finds the writ.json of a repository, in whichever checkout is its main one. */
#pragma once

#include "project/project.h"

/* The caller owns *out. ERR_NOT_FOUND for a bare clone in which no worktree stands in. */
MUST_USE int project_file_checkout(const char *repo, char **out, struct error *err);

/*
 * project_load for a repository. One that is not on this machine has no file. A bare clone in which
 * no worktree stands in has only denies: those of all its worktrees' files.
 */
MUST_USE int project_file_load(const char *repo, struct project *out, struct error *err);
