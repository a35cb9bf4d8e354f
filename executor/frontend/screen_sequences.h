/*
 * Which escape sequences only draw on a terminal's screen, or ask about it. Each function takes a
 * sequence in printable ASCII, without its ESC and without the end of a string.
 */
#pragma once

#include <stdbool.h>

bool screen_sequence_is_harmless(const char *sequence);

/* The start of one is enough. */
bool screen_sequence_is_sixel(const char *sequence);
