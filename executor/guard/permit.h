/* The judge's verdict on one path, as the result of a call. */
#pragma once

#include "executor/guard/guard.h"

#define PERMIT_LINK_DECIDES "a link here decides what a denied path below it leads to"

/*
 * Gives 0 if the host's `path` may be written, and else a handler's result. Unless `is_obeyed` is
 * NULL, a path that is denied only because the host's tools obey it sets that and gives 0.
 */
MUST_USE int permit_write(struct guard *guard, const struct system_call *call, const char *path,
                          bool *is_obeyed);

/* Names the refusal of a write, and gives its errno. With a NULL `why`, the judge says why. */
int permit_refuse(struct guard *guard, const char *path, const char *why);
