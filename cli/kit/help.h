/* The help, made from the same tables that parse the command line. */
#pragma once

#include <stdio.h>

#include "cli/kit/verb.h"

/* A group is the first word of two-word verbs. The group "" has every verb. */
bool help_group_has(const char *group, const struct verb *verb);

void help_print_group(FILE *stream, const struct verb_section *sections, const char *group);

void help_print_verb(const struct verb *verb);
