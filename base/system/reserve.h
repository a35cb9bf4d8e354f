/*
 * A file in $WRIT_HOME that only takes up room, since clearing up a full disk needs a little. The
 * server keeps it, and `writ worktree rm` and `writ gc` draw on it. Neither call can fail.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Makes it whole, if the disk has room to spare. */
void reserve_fill(const char *writ_home);

/* If its disk is full, frees a part. The rest stays, in case another worker takes that at once. */
void reserve_draw(const char *writ_home);

/* Whether the file system of `path` has next to no room. */
bool disk_is_full(const char *path);

/* The size of that file system, or 0. */
int64_t disk_bytes(const char *path);
