/* A pattern in normal form against a request. Only match_pattern_for and routes allocate. */
#pragma once

#include "policy/rules/request.h"

/* Whether the pattern names the request's resource. For a line, it must name each
 * command that needs an allow. The action is the caller's to compare. */
bool match_request(const char *pattern, const struct request *request);

/* Where a path pattern is anchored. */
enum path_space match_space(const char *pattern);

/* A path pattern, or a request's spelling in `space`, without its "/" or "~/". */
const char *match_unanchored(const char *path, enum path_space space);

/* Whether an absolute pattern starts with "**", so that it applies in every space. */
bool match_floats(const char *pattern);

/* A prefix of the pattern with which everything that it matches starts too. */
struct span match_head(const char *pattern);

/* The pattern that matches every resource of the action. */
const char *match_everything(enum action action);

/* A narrow pattern that matches the request, owned by the caller; NULL if none can. */
MUST_USE char *match_pattern_for(const struct request *request);
