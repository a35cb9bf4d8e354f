/* Putting back an undo set. A command may have left links anywhere, and none is followed. */
#pragma once

#include "executor/workspace/undo/undo_set.h"
#include "git/repo/refs.h"

/* Paths are absolute. The zero value is empty. */
struct undone {
    struct strings restored; /* files, and whatever was moved back */
    struct strings replaced; /* files that were in the way, and are in the new undo set */
    size_t directories;      /* that were made again */
    size_t missing;          /* spare files that have been dropped since */
    size_t left_moved;       /* moves, which `to` does not reverse */
    size_t failed;
};

/*
 * Reverses the moves, and puts each file where it was before them. Of two versions of a path the
 * later is put back, since it is the user's. Whatever is in the way goes to `undo_set` first. With
 * `to`, which is then the root of `undo_set`, the files go below that directory. It goes on after a
 * failure, and gives the first. Doing it again finishes what is left and changes nothing else.
 */
MUST_USE int undo_restore(const struct stored_set *stored, const char *to,
                          struct undo_set *undo_set, struct undone *out, struct error *err);

/* Appends, for each record, what its path was before the moves that the undo set has noted. */
void undo_list_first_paths(const struct stored_set *stored, struct strings *out);

/* Appends the precious files that are now missing or as git has them, spelled, with their copies.
 */
void undo_list_lost(const struct stored_set *stored, struct refs *out);

void undone_done(struct undone *undone);
