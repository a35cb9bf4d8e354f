/* Walks the host's files under path rules, and finds the mounts that give exactly that access. */
#pragma once

#include "executor/manifest/listings.h"
#include "executor/manifest/manifest.h"
#include "policy/decide/path_rules.h"

/* Each level holds a descriptor. A directory that is deeper counts as one that cannot be listed. */
#define SURVEY_MAX_DEPTH 256

/* The zero value is ready. Each walk adds to the results. */
struct survey {
    struct listings *listings; /* borrowed, or NULL */
    /* Places where the sandbox has a directory of its own, such as /tmp. One that is only readable
     * is not mounted whole, and nor are those above it: their entries are, one by one. Borrowed. */
    const struct strings *private_places;
    bool lists_frames; /* look at all of a partly readable directory, so `unreadable` is whole */

    struct manifest found;     /* its mounts alone, outermost first */
    struct strings unreadable; /* the topmost paths that exist and cannot be read */
    struct strings denied;     /* the topmost paths that a deny takes out of a writable directory */
    struct strings closed;     /* the directories that needed a look, and did not allow one */
    struct path_rules carried; /* denies that met a link, restated at its target */
};

/* Walks from the directory `path`, which is real. Follows no link. */
void survey_walk(struct survey *survey, const struct path_rules *rules, const char *path);

/* Adds the carried denies to `rules`. True if any is new, so that the walk must be repeated. */
bool survey_teach(const struct survey *survey, struct path_rules *rules);

void survey_done(struct survey *survey);
