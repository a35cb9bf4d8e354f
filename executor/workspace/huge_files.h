/* The files with which runs have filled a disk. */
#pragma once

#include "git/worktree.h"

/*
 * If the worktree's disk is full, deletes each huge file that a run made and the branch lacks, and
 * appends its path from the root. For a forced removal, with the lock and no live run.
 */
MUST_USE int huge_files_drop(struct worktree *worktree, const char *writ_home, struct strings *out,
                             struct error *err);
