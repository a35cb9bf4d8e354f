/*
 * Git's ignore rules, read without a process from files that a command may be changing. A file is
 * read once, so call ignore_forget after one has changed.
 */
#pragma once

#include "base/strings.h"

#define IGNORE_FILE ".gitignore"
#define IGNORE_FILE_MAX_BYTES (1 << 20)

/* Set `root`, and add to `outer` the files that hold for all of it, weakest first. */
struct ignore {
    const char *root; /* borrowed; with NULL, only `outer` counts */
    struct strings outer;

    struct ignore_level *levels; /* the directories down to the last path */
    size_t depth;
    bool lacks_rules; /* a file was too large or unreadable, so git may answer otherwise */
};

/* Whether git ignores the path, which is relative to the root, or a directory above it. */
bool ignore_matches(struct ignore *ignore, const char *relative, bool is_directory);

void ignore_forget(struct ignore *ignore);
void ignore_done(struct ignore *ignore);
