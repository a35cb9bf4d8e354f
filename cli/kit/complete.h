/* Completion for shells, made from the same tables that parse the command line. */
#pragma once

#include "cli/kit/verb.h"

/* Prints the ways to finish the last of the operands. */
void complete_print(const struct verb_section *sections, const struct arguments *arguments);
