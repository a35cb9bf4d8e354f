/* The files that a real index lists, and whether they are still as it has them. No process. */
#pragma once

#include <sys/stat.h>

#include "git/repo/index_reader.h"

#define OBJECT_ID_MAX_BYTES 32

struct tracked_file {
    size_t path; /* where it starts in `paths` */
    char id[OBJECT_ID_MAX_BYTES];
    bool is_gitlink;
    bool is_racy; /* from the same second as the index, so git doubts its status and reads it */
    uint32_t mode;
    uint32_t status[INDEX_STATUS_COUNT]; /* as git noted it */
};

/* The zero value lists nothing. */
struct tracked {
    struct buf paths;
    struct tracked_file *files; /* sorted */
    size_t count;
    size_t id_bytes;
    struct timespec written; /* when the index was */
    bool is_partial;         /* the index is split or damaged, or has a conflict or an `add -N` */
    bool lists_directories;  /* in git's untracked cache, which goes by the index's time too */
};

/* From the git directory `admin`. An index that cannot be read lists nothing. */
void tracked_load(const char *admin, const char *object_format, struct tracked *out);

/* For a caller that asks about a few files: the index in place. */
struct skimmed {
    struct span file;
    struct index_reader *marks; /* each stands before a few entries */
    size_t mark_count;
    time_t written_s;
};

/* False for an index that has to be loaded, such as a split one. */
bool tracked_skim(const char *admin, const char *object_format, struct skimmed *out);

/* Sets all of *out but its `path`, and *id_bytes. False if the path is not listed. */
bool skimmed_find(struct skimmed *skimmed, const char *relative, struct tracked_file *out,
                  size_t *id_bytes);

void skimmed_done(struct skimmed *skimmed);

/* NULL if the path, which is relative to the checkout's root, is not listed. */
const struct tracked_file *tracked_find(const struct tracked *tracked, const char *relative);

bool tracked_has_below(const struct tracked *tracked, const char *directory);

struct span tracked_id(const struct tracked *tracked, const struct tracked_file *file);

/* True if git would take the file for unchanged without reading it. */
bool tracked_looks_same(const struct tracked_file *file, const struct statx *status);

/* True if the file below `root`, which has this `status`, is known to be as the index has it. */
bool tracked_is_unchanged(const struct tracked *tracked, const struct tracked_file *file, int root,
                          const struct statx *status);

/*
 * Git reads every racy file at each `status` until somebody rewrites the index, and in a new
 * worktree all files are racy. Where no change could then go unseen, this dates the index anew.
 */
void tracked_end_raciness(const char *admin, const char *object_format, const char *root);

void tracked_done(struct tracked *tracked);
