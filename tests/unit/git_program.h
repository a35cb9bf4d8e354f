/* The real git, for tests that compare our readers with it. */
#pragma once

#include "base/strings.h"

/*
 * Runs git in the current directory, with the file "paths" as its input, and gives its lines of
 * output, sorted. `arguments` has commas between its words, and starts with "git".
 */
MUST_USE struct strings git_lines(const char *arguments);

/* The same, for its effect. */
void git_do(const char *arguments);
