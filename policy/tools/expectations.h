/* Expected decisions. The policy is asked alone, as if for a token that names everything. */
#pragma once

#include "policy/document/policy.h"

/*
 * Runs {"home","tests":[{"actor","action","resource","attributes","expect"}]} and gives a new
 * {"passed","failures":[{"test","actor","action","resource","expect","decision","rule","reason"}]}.
 * A wrong or empty file is ERR_USAGE, with a place as json_blame notes it.
 */
MUST_USE int expectations_run(const json_t *document, const struct policy *policy, json_t **out,
                              struct error *err);
