/* Paths as text. Nothing here touches the file system. */
#pragma once

#include <stdbool.h>

#include "base/strings.h"

MUST_USE char *path_join(const char *directory, const char *name);

/* Drops "." and empty segments and applies "..". A relative result may be "." or start in "..". */
MUST_USE char *path_normalize(const char *path);

/* "/" for "/a" and for "/"; "." for "a". */
MUST_USE char *path_parent(const char *path);

/* The last segment, inside `path`. */
const char *path_name(const char *path);

/* For normal paths: what follows `directory` in `path`, "" if they are equal, else NULL. */
const char *path_below(const char *directory, const char *path);

bool path_below_any(const struct strings *directories, const char *path);

/* The way from `directory` to another `path`, both absolute and normal. */
MUST_USE char *path_relative(const char *directory, const char *path);
