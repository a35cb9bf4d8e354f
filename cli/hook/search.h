/* Judging a search, which reads files that its call does not name. */
#pragma once

#include "policy/decide/path_judge.h"

/*
 * Appends the unreadable paths below the real `directory` that the glob `filter` (or NULL) does not
 * plainly leave out. Ignore files count for nothing, since the agent can write them. Teaches the
 * judge the denies that it finds on links.
 */
void search_find_unreadable(struct path_judge *judge, const char *directory, const char *filter,
                            struct strings *out);

/* For each of their names, a glob that matches it and holds no space, comma or brace. */
void search_name_globs(const struct strings *paths, struct strings *out);
