/* Each of a session's commands gets its own caller's variables, as far as the token allows. */
#pragma once

#include "executor/manifest/plan.h"

/*
 * Appends what must change in the session's variables, which were made from `setting` under
 * `first_grant`, for a caller who has `callers`: NAME=VALUE, or a NAME to take away. What Writ has
 * set itself stays.
 */
void session_change_variables(const struct plan *plan, const struct plan_setting *setting,
                              const struct grant *first_grant, const struct grant *grant,
                              const struct strings *callers, struct strings *out);
