/* Bringing a policy that 0.1.0 stored up to today's defaults. No I/O. */
#pragma once

#include "policy/document/policy.h"

/*
 * A new policy in which each rule that equals a replaced default of 0.1.0 is today's, in the same
 * place. NULL if there is no such rule, or if the result would exceed a limit.
 */
MUST_USE struct policy *policy_upgrade(const struct policy *stored);
