/* Walks the host's files under path rules, and finds the mounts that give exactly that access. */
#pragma once

#include "executor/manifest/listings.h"
#include "executor/manifest/manifest.h"
#include "executor/manifest/outline.h"
#include "policy/decide/path_judge.h"

/* Each level holds a descriptor. A directory that is deeper counts as one that cannot be listed. */
#define TREE_WALK_MAX_DEPTH 256

/* Set the first part, and leave the rest zero. Each walk adds to the results. */
struct tree_walk {
    struct listings *listings; /* borrowed, or NULL */
    /* Places where the sandbox has a directory of its own, such as /tmp. One that is only readable
     * is not mounted whole, and nor are those above it: their entries are, one by one. Borrowed. */
    const struct strings *private_places;
    const char *blank; /* an empty file, for rules that hide by one; borrowed, or NULL */
    bool lists_frames; /* look at all of a partly readable directory, so `unreadable` is whole */
    bool may_ask;      /* the file guard can hold a write that asks, so its mount is writable */
    bool guarded;      /* the same for all that can be read, since a grant may come */
    /* If not 0, it only looks for links, and from this depth on it does not follow "**". */
    unsigned depth;
    const struct outline *outline; /* borrowed, or NULL; one that does not suit is dropped */

    struct manifest found;     /* its mounts alone, outermost first */
    struct strings unreadable; /* the topmost paths that exist and cannot be read */
    struct strings frozen;     /* the topmost that can be read, and that a rule denies writing */
    struct path_rules carried; /* denies that met a link, restated at its target */

    const struct path_facts *facts;
};

/*
 * Walks from the directory `path`, which is real, and follows no link. True if a link has carried a
 * deny somewhere new: the judge has then learnt of it, and every walk must be done again.
 */
bool tree_walk_from(struct tree_walk *walk, struct path_judge *judge, const char *path);

/* Forgets the results. */
void tree_walk_done(struct tree_walk *walk);

/* Whether the user could not open the file even by changing its mode. */
bool tree_walk_needs_no_cover(int parent, const char *name);
