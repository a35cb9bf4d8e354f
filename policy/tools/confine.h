/* Rewriting a policy so that some actors have given rights, and everyone else what they had. */
#pragma once

#include "policy/document/policy.h"
#include "policy/rules/rights.h"

/* Whether Writ sees every use of the action, so that what was never used can be taken away. */
bool confine_narrows(enum action action);

/* Whether the right names the set in which confine_policy keeps that action for these actors. */
bool confine_owns_set(const char *actors, const struct right *right);

/*
 * A new policy document. `actors` is a name or a pattern, and `patterns` has a list for each of
 * some actions. Of the actions that are narrowed the actors get those lists alone; of the others,
 * those lists as well. Denies, asks and rules with a `when` stay as they are.
 */
MUST_USE json_t *confine_policy(const struct policy *policy, const char *actors, json_t *patterns);
