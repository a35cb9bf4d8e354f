/*
 * A look at a folder that tells whether it has changed, and how large it is. It goes level by
 * level, so that a bounded look sees where package managers keep their records.
 *
 * A quick look sees every install, but can miss an edit deep in a large folder. The whole folder is
 * then checked in the background, and later worktrees get the edit.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A few milliseconds' worth. */
#define FOLDER_SCAN_QUICK 2000

/* The zero value is safe to pass to folder_scan_done. */
struct folder_scan {
    char *stamp;
    size_t entries;
    int64_t bytes;
    int64_t newest_s; /* when a file was last modified */
    bool is_directory;
    bool is_whole;
};

/* `top` is open, perhaps with O_PATH. Sees at most `max_entries`, and follows no link. */
MUST_USE struct folder_scan folder_scan_take(int top, size_t max_entries);

/* After a copy: fails with ERR_STALE if a directory is no longer as the quick scan saw it. */
MUST_USE int folder_scan_confirm(const struct folder_scan *scan, int top, const char *name,
                                 struct error *err);

/* Whether tools leave something of this name in a dependency folder, and can make it again. */
bool folder_scan_is_scratch(const char *name);

void folder_scan_done(struct folder_scan *scan);
