/*
 * What earlier walks saw in directories that have not changed since. A pattern that starts with
 * "**" sends a walk into every directory, and with this it takes one stat() for each.
 *
 * A listing is a series of entries, each a DT_ type in one byte, a name and a NUL. A kept one lacks
 * the plain files whose names no "**" leads to, so it serves only where every thread is floating.
 */
#pragma once

#include "policy/decide/path_rules.h"

struct listings;

/* From a worktree's state directory. A missing or damaged file is an empty one. */
MUST_USE struct listings *listings_load(const char *state);

/*
 * Before each walk. Forgets everything if these rules look for a name that may have been left out.
 */
void listings_suit(struct listings *listings, const struct path_rules *rules);

/* Appends the listing of `name` in `parent`. False if it has to be read. */
bool listings_recall(struct listings *listings, int parent, const char *name, struct buf *out);

/* Takes what was just read from `directory`, unless a later change could go unnoticed. */
void listings_keep(struct listings *listings, int directory, struct span listing);

/* Writes those that were recalled or kept, if enough of them are new. A failure costs only time. */
void listings_save(struct listings *listings);

void listings_free(struct listings **listings);
