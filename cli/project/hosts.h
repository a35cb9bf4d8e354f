/* Where a project's packages come from, as its lock files and its package manager say. */
#pragma once

#include "base/strings.h"

/* A list that has more has been cut short. */
#define HOSTS_MAX 32

/* Adds `net:` rights for the URLs on each line of `text` that has one of the `markers`. */
void hosts_from_lines(struct span text, const char *const markers[], struct strings *rights);

/*
 * Runs the shell line `question`, which prints URLs, and adds rights for them. Nothing in these
 * directories can decide what runs. If the first line depends on settings that a sandbox does not
 * have, gives it without credentials; the caller owns that. Otherwise gives NULL.
 */
MUST_USE char *hosts_from_tool(const struct strings *checkouts, const char *question,
                               struct strings *rights);
