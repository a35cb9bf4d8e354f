/*
 * Texts that may be NULL, such as the commit of an unborn branch or the branch of a detached HEAD.
 */
#pragma once

#include <stdbool.h>

bool optional_equal(const char *left, const char *right);

/* Replaces an owned text with a copy of `value`, which may be the same text. */
void optional_set(char **slot, const char *value);
