/* The files that a real index lists, and whether they are still as it has them. No process. */
#pragma once

#include <sys/stat.h>

#include "git/repo/index_reader.h"

#define OBJECT_ID_MAX_BYTES 32

struct tracked_file {
    size_t path; /* where it starts in `paths` */
    char id[OBJECT_ID_MAX_BYTES];
    bool is_gitlink;
    uint32_t
        status[INDEX_STATUS_COUNT]; /* as git noted it, or zeros if git itself would doubt that */
};

/* The zero value lists nothing. */
struct tracked {
    struct buf paths;
    struct tracked_file *files; /* sorted */
    size_t count;
    size_t id_bytes;
};

/* From the git directory `admin`. An index that cannot be read lists nothing. */
void tracked_load(const char *admin, const char *object_format, struct tracked *out);

/* NULL if the path, which is relative to the checkout's root, is not listed. */
const struct tracked_file *tracked_find(const struct tracked *tracked, const char *relative);

bool tracked_has_below(const struct tracked *tracked, const char *directory);

struct span tracked_id(const struct tracked *tracked, const struct tracked_file *file);

/* True if git would take the file for unchanged without reading it. */
bool tracked_looks_same(const struct tracked_file *file, const struct statx *status);

void tracked_done(struct tracked *tracked);
