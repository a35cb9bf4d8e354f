/*
 * The agent's own rules on commands. It would apply them to the rewritten line, which they do not
 * match, so the hook applies them to the real one.
 */
#pragma once

#include "cli/hook/caller.h"

/*
 * For a located caller, and a line that starts in `directory`. A deny fails with ERR_DENIED, as
 * does a file of rules that cannot be read. An ask turns the ruling into one.
 */
MUST_USE int own_rules_apply(struct hook_caller *caller, const char *line, const char *directory,
                             struct ruling *ruling, struct error *err);
