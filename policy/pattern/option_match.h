/* The options of an ask or a deny against those of a command. */
#pragma once

#include "policy/pattern/options.h"

/*
 * Whether `given` has each option of `pattern`, which is a rule's words after the program. If so,
 * it appends a pattern for the operands, each after a space. Linear in the command's length.
 */
MUST_USE bool option_match(const struct call_options *given, const char *pattern,
                           struct buf *operands);
