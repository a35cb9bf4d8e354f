/* Patterns for `exec` that are valid, but that will not match what their author means. */
#pragma once

#include "policy/pattern/action.h"

/* A sentence that says why and what to write, or NULL. The caller owns it. */
MUST_USE char *exec_pattern_warning(enum effect effect, const char *pattern);
