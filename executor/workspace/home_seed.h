/* --home-seed: writable copies of the user's files in the private home. */
#pragma once

#include "executor/manifest/plan.h"

/*
 * Copies what the plan lets the command read of `path` to the same place in the private home, or to
 * its top if `path` is not in the home. A file there that is newer stays. The manifest is changed
 * to show the copy.
 */
MUST_USE int home_seed(const struct plan_setting *setting, const char *path, struct plan *plan,
                       struct error *err);
