/* Putting back what a shelf holds. A command may have left links anywhere, and none is followed. */
#pragma once

#include "executor/workspace/shelf.h"

/* Paths are absolute. The zero value is empty. */
struct undone {
    struct strings restored;
    size_t replaced; /* files that were in the way, and are on the new shelf */
    size_t missing;  /* spare files that have been dropped since */
};

/*
 * Goes through the records from the last to the first. Of two versions of a path the later is put
 * back, since it is the user's. Whatever is in the way goes to `shelf` first. With `to`, the files
 * go below that directory and not to where they were.
 */
MUST_USE int undo_restore(const struct shelved *shelved, const char *to, struct shelf *shelf,
                          struct undone *out, struct error *err);

/* Appends the precious files that are now missing, or as git has them. Sorted, and as shelved_spell
 * has them. */
void undo_list_lost(const struct shelved *shelved, struct strings *out);

void undone_done(struct undone *undone);
