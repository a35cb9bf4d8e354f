/* Judging a search, which reads files that its call does not name. */
#pragma once

#include "policy/decide/path_judge.h"

/*
 * Fails with ERR_DENIED if a file below the real `directory` is unreadable and the glob `filter`
 * (or NULL) does not plainly leave it out. Ignore files count for nothing, since the agent can
 * write them. Teaches the judge the denies that it finds on links.
 */
MUST_USE int search_judge(struct path_judge *judge, const char *directory, const char *filter,
                          struct error *err);
