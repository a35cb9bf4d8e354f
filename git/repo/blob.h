/* Whether a file holds a git blob, found without a process. */
#pragma once

#include "base/buf.h"

/* `id` is the blob's raw SHA-1 or SHA-256, told apart by length. */
bool blob_is(struct span content, struct span id);

/* The same for the regular file or the link at `path` below the directory `top`. */
bool blob_is_beneath(int top, const char *path, struct span id);

/*
 * The same for the regular file or the link at `path`, which is reached through no link. A text
 * that differs only in its line ends counts. A file past BLOB_MAX_BYTES does not.
 */
#define BLOB_MAX_BYTES (16 << 20)
bool blob_is_at(const char *path, struct span id);
