/* The files that an agent may load because a text has @PATH in it. No I/O. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

#define FILE_MENTIONS_MAX 20000

/*
 * Appends each way to read each mention. Agents parse Markdown in their own ways, so this finds
 * more than any of them does, and most of what it finds names no file. Fails with ERR_TOO_LARGE.
 */
MUST_USE int file_mentions_find(struct span text, struct strings *out, struct error *err);
