/* Claude Code's Bash(...) rules. */
#pragma once

#include "policy/import/draft.h"

/* `unapproved` is what becomes of a command that Claude Code would not let the rule approve. */
void claude_add_bash(const struct foreign *rule, const char *pattern, enum effect unapproved);
