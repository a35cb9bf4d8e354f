/*
 * A small file beside a SQLite store that says how far its feed has come. SQLite takes a damaged or
 * missing log for a short one, and would silently go back to before a revocation.
 *
 * It is written after each commit and never synced, so it may be behind the store but never ahead.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define FEED_MARK_SUFFIX "-mark"

/* Each takes the path of the database. A mark that is missing or unreadable is 0. */
int64_t feed_mark_read(const char *path);
MUST_USE int feed_mark_remove(const char *path, struct error *err);

/* Gives a descriptor for feed_mark_write. A store does without if that is -1, or if a write fails.
 */
int feed_mark_open(const char *path);
void feed_mark_write(int fd, int64_t position);
