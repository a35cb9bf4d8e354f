/*
 * Takes a key out of bytes that arrive in pieces, in case the upstream repeats it.
 *
 * An unfinished word waits for its end, so that the timing tells nothing of the key.
 */
#pragma once

#include "base/buf.h"

/*
 * Overwrites each whole `key` in `bytes` with asterisks. Gives how many bytes may be passed on: the
 * rest is an unfinished word, which could be the start of another, and must wait for what follows.
 */
size_t mask_apply(struct buf *bytes, struct span key);
