/*
 * Environments name the checkout that they were made in. A copy of one must name the worktree
 * instead, since not every backend can make the one path lead to the other.
 */
#pragma once

#include "base/strings.h"

#define RESTATE_MAX_BYTES (256 << 10)

/* Borrowed. */
struct restatement {
    const struct strings *aliases; /* absolute paths that stand for the root */
    const char *root;
};

/* By its path: whether the file is a launcher, or tells Python where a project's source is. */
bool restate_applies(const char *path);

/* Appends `text` with the root in place of each alias. What has a NUL in it stays as it is. */
void restate(const struct restatement *restatement, struct span text, struct buf *out);
