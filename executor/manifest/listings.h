/*
 * What earlier walks saw in directories that have not changed since. A pattern that starts with
 * "**" sends a walk into every directory, and with this it takes one stat() for each, on several
 * processors.
 *
 * A listing is a series of entries, each a DT_ type in one byte, a name and a NUL. A kept one lacks
 * the plain files whose names no "**" leads to, so it serves only where every thread is floating.
 */
#pragma once

#include "policy/decide/path_rules.h"

struct listings;

/* From the state directory of the worktree at `root`. A missing or damaged file is an empty one. */
MUST_USE struct listings *listings_load(const char *state, const char *root);

/*
 * Before each walk. Forgets everything if these rules look for a name that may have been left out.
 */
void listings_suit(struct listings *listings, const struct path_rules *rules);

/*
 * Appends the listing of the directory `path`, which is `name` in `parent`. False if it has to be
 * read. With `may_prune`, it is empty if the whole tree below is unchanged and has only directories
 * and plain files, whose names no "**" leads to.
 */
bool listings_recall(struct listings *listings, int parent, const char *name, const char *path,
                     bool may_prune, struct buf *out);

/* Takes what was just read from `directory`, unless a later change could go unnoticed. */
void listings_keep(struct listings *listings, int directory, const char *path, struct span listing);

/* Writes those that still hold, if enough have changed. A failure costs only time. */
void listings_save(struct listings *listings);

void listings_free(struct listings **listings);
