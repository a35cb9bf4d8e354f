/*
 * Which of the host's devices a grant names. A broad right such as `write:/` names none, since a
 * device may be a disk, a camera or the keyboard.
 */
#pragma once

#include "policy/decide/grant.h"

#define DEVICES "/dev"

/* Whether the path is in the host's /dev, and is not something of which a sandbox has its own. */
bool device_is_hosts(const char *path);

/* Whether the pattern is absolute, and spells out the start of a name in /dev. */
bool device_pattern_names_some(const char *pattern);

/* Whether each token of the grant has such a write allow for `path`, or for any if that is NULL. */
bool device_is_named(const struct grant *grant, const char *path);
