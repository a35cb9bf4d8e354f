/*
 * An agent loads CLAUDE.md and its like with no tool call, and with them the files that they link
 * to or import. A worker can write all of those, so the hook follows them first. Each function
 * fails with ERR_DENIED if the model would get a file that the token may not read.
 */
#pragma once

#include "cli/hook/files.h"

/*
 * For the directories from the real `path` up to the worktree's root. `write` is a call that
 * changes `path`, or NULL.
 */
MUST_USE int instructions_check(struct files *files, const char *path, const struct needs *write,
                                struct error *err);

/* The same for the caller's directory. */
MUST_USE int instructions_check_here(struct files *files, struct error *err);

/* For a prompt that the call sends, a skill that it loads or a sub-agent that it starts. */
MUST_USE int instructions_check_call(struct files *files, const struct needs *needs,
                                     struct error *err);
