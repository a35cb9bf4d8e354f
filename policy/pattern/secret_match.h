/* A `secret` pattern against a request, both in the normal form of secret_route.h. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

/* For an allow: whether the request is within the pattern however the upstream reads it. */
bool secret_surely_matches(const char *pattern, const char *resource);

/*
 * For a deny or an ask: whether some upstream could read it so. It might ignore case or a suffix
 * such as ".json", take "+" for a space or %2F for a slash, or answer HEAD as GET.
 */
bool secret_may_match(const char *pattern, const char *resource);

/* The narrowest pattern that surely matches. The caller owns it. */
MUST_USE char *secret_pattern_for(const char *resource);

/* A sentence on what is uncertain about the request, or NULL. */
const char *secret_doubt(const char *resource);
