/* Rules that never decide anything. Each finding is proved, and some may be missed. */
#pragma once

#include "policy/document/policy.h"

/* A few seconds' worth. */
#define LINT_STEPS 400000000

/*
 * A new {"findings":[{"kind","rule","by","message"}],"warnings":[{"rule","message"}],"complete"},
 * in the order of the rules. A pattern is "shadowed" if a stricter rule wins wherever it matches,
 * "redundant" if a rule with its own effect covers it, "unreachable" if no request can match it,
 * and "miswritten" if only a stored policy may have it. A warning is about what may be meant.
 * "complete" is false if the step limit cut the search short.
 */
MUST_USE json_t *lint_policy(const struct policy *policy, size_t max_steps);
