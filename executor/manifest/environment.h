/* Which of the caller's variables a command gets. */
#pragma once

#include "executor/manifest/manifest.h"
#include "policy/decide/grant.h"

/* The value of `name` in a list of NAME=VALUE, or NULL. */
const char *environment_get(const struct strings *environment, const char *name);

/* Passes those that `env:` allows, and those of the baseline that no rule denies. Never WRIT_*. */
void environment_pass(const struct grant *grant, const struct strings *callers,
                      struct manifest *manifest);

/* Whether a rule asks for or denies a variable that needs no allow. */
bool environment_holds_back(const struct grant *grant, const char *name);

/* Puts MANIFEST_PROGRAMS first in PATH. */
void environment_add_own_programs(struct manifest *manifest);
