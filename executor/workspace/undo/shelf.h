/* Putting files on a shelf. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "executor/workspace/undo/shelved.h"

/* Set the first six and leave the rest zero. Texts are borrowed. Nothing is made until needed. */
struct shelf {
    const char *writ_home;
    const char *root;
    const char *repo;
    const char *name;  /* one that no shelf of the worktree has, unless `may_resume` */
    bool has_no_limit; /* a full quota must not stand in the way of an undo */
    bool may_resume;   /* add to a shelf that exists; the caller keeps other writers away */

    char *path; /* set once it is open, as the rest is */
    int directory;
    int journal;
    off_t size;
    size_t count;
    struct shelf_usage *usage; /* of the worktree's shelves, shared with other processes */
    int64_t precious_bytes;    /* of this shelf's own */
    int64_t spare_bytes;
    int64_t limit_bytes;
    bool has_made_room;
};

/*
 * Keeps the file or link at `record.path`. With `is_going` it is about to lose its name, and can be
 * kept without a copy. Only a precious file that cannot be kept is a failure.
 */
MUST_USE int shelf_put(struct shelf *shelf, struct kept record, const struct statx *file,
                       bool is_going, struct error *err);

/* Puts a file of another shelf of the worktree on this one too. */
MUST_USE int shelf_adopt(struct shelf *shelf, const struct shelved *other,
                         const struct kept *record, struct error *err);

/* For a record that has no file. */
MUST_USE int shelf_note(struct shelf *shelf, struct kept record, struct error *err);

/* For one change that has not come about: drops what was added since `earlier` was copied. */
void shelf_rewind(struct shelf *shelf, const struct shelf *earlier);

/* Takes the shelf away again, when the change that it was for has been called off. */
void shelf_discard(struct shelf *shelf);

void shelf_done(struct shelf *shelf);

/* A new name: "KIND-" and random letters. */
MUST_USE char *shelf_name_new(const char *kind);
