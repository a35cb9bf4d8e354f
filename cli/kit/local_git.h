/* git in a directory of the user's, for the verbs that only ask it something. */
#pragma once

#include "git/repo/git.h"

/* Appends its output. It runs no hook, and no `git` that lies in the repository. */
MUST_USE int local_git_run(const char *directory, const char *const arguments[], struct buf *output,
                           struct error *err);
