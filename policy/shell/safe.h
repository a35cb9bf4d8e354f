/* The built-in set @safe: commands that only read, unless they are given certain options. */
#pragma once

#include "policy/shell/syntax.h"

void safe_add_patterns(struct strings *out);

/* The pattern of @safe that must not allow these words, because of an option; or NULL. */
const char *safe_barred_pattern(const struct word *words, size_t count);
