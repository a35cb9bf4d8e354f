/*
 * Renaming a directory, or making a link to one, gives a new name to all that is below it. Each
 * call gives 0 or a handler's result. Paths are the host's.
 */
#pragma once

#include "executor/guard/guard.h"

/* For a rename or a hard link of `from`, whose own two names have been judged. */
MUST_USE int names_below_permit_move(struct guard *guard, const struct system_call *call,
                                     const struct location *from, const char *to);

/* For a change that would hide what is in the directory, or give it another standing. */
MUST_USE int names_below_permit_all(struct guard *guard, const struct system_call *call,
                                    const char *path);

/* For a symbolic link at `path`. */
MUST_USE int names_below_permit_link(struct guard *guard, const char *path, const char *text);
