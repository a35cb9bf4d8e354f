#pragma once

#include "policy/shell/syntax.h"

/* False only if this call of sed, whose first word is the program, writes and runs nothing. */
bool sed_does_more_than_print(const struct word *words, size_t count);
