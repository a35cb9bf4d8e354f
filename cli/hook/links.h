/* Following links as the kernel would, also towards a file that does not exist yet. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/*
 * Appends each name that the absolute `path` has on its way, in normal form. The last is the real
 * one. Refuses a way through /proc or /dev, where a name means another thing to each process.
 */
MUST_USE int links_follow(const char *path, struct strings *names, struct error *err);

/* Cheap. False only if no link lies on the way. */
bool links_may_divert(const char *path);
