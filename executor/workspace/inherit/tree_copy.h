/*
 * Copies a file or a tree with its modes and times, and shares blocks where the file system can.
 * It follows no link, so a command may be changing the source. It leaves out sockets, devices and
 * what the user cannot read.
 */
#pragma once

#include <time.h>

#include "executor/manifest/restate.h"
#include "executor/workspace/inherit/folder_scan.h"
#include "executor/workspace/inherit/reporter.h"

#define TREE_COPY_MAX_DEPTH 200

/* Borrowed. Only the first two are needed. */
struct tree_copy {
    const char *name; /* of the whole, and the start of each entry's path */
    struct reporter *reporter;

    bool (*skips)(void *context, const char *path); /* in any thread, and one at a time */
    void *context;
    const struct restatement *restatement;
    const struct folder_scan *scan; /* a quick one, which must still hold afterwards */

    /* A copy of the same tree that nobody changes. A file that it has too is linked to. */
    const char *earlier;
    time_t earlier_began_s;
};

/* `source` is open, perhaps with O_PATH. `to` must not exist, and is left half made on failure. */
MUST_USE int tree_copy(const struct tree_copy *copy, int source, const char *to, struct error *err);
