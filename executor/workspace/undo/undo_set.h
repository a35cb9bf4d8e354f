/* Putting files in an undo set. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "executor/workspace/undo/stored_set.h"

/* Set the first six and leave the rest zero. Texts are borrowed. Nothing is made until needed. */
struct undo_set {
    const char *writ_home;
    const char *root;
    const char *repo;
    const char *name;  /* one that no undo set of the worktree has, unless `may_resume` */
    bool has_no_limit; /* a full quota must not stand in the way of an undo */
    bool may_resume;   /* add to an undo set that exists; the caller keeps other writers away */

    char *path; /* set once it is open, as the rest is */
    int directory;
    int journal;
    off_t size;
    size_t count;
    struct undo_set_usage *usage; /* of the worktree's undo sets, shared with other processes */
    int64_t precious_bytes;       /* of this undo set's own */
    int64_t spare_bytes;
    int64_t limit_bytes;
    bool has_made_room;
};

/*
 * Keeps the file or link at `record.path`. With `is_going` it is about to lose its name, and can be
 * kept without a copy. Only a precious file that cannot be kept is a failure.
 */
MUST_USE int undo_set_put(struct undo_set *undo_set, struct kept record, const struct statx *file,
                          bool is_going, struct error *err);

/* Puts a file of another undo set of the worktree in this one too. */
MUST_USE int undo_set_adopt(struct undo_set *undo_set, const struct stored_set *other,
                            const struct kept *record, struct error *err);

/* For a record that has no file. */
MUST_USE int undo_set_note(struct undo_set *undo_set, struct kept record, struct error *err);

/* For one change that has not come about: drops what was added since `earlier` was copied. */
void undo_set_rewind(struct undo_set *undo_set, const struct undo_set *earlier);

/* Takes the undo set away again, when the change that it was for has been called off. */
void undo_set_discard(struct undo_set *undo_set);

void undo_set_done(struct undo_set *undo_set);

/* A new name: "KIND-" and random letters. */
MUST_USE char *undo_set_name_new(const char *kind);
