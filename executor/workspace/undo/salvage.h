/* Keeping what a worktree holds outside git, just before the worktree is removed. */
#pragma once

#include "git/worktree.h"

/* In $WRIT_HOME. Each directory there stands for a state directory, with only a private layer. */
#define SALVAGED_LAYERS "layers"

/* The zero value is empty. */
struct salvage {
    char *undo_set;       /* its name, or NULL if there was no file to keep */
    struct strings files; /* from the root */
    char *layer;          /* in SALVAGED_LAYERS, or NULL if the private layer was empty */
};

/*
 * Puts in an undo set each file that the branch does not have, whoever made it, apart from
 * dependency folders and caches. After a failure there is no undo set. Needs the worktree's lock.
 */
MUST_USE int salvage_files(struct worktree *worktree, const char *writ_home, struct salvage *out,
                           struct error *err);

/* Appends the directories in `state` with the repositories of submodules that runs have set up. */
void salvage_find_submodules(const char *state, struct strings *out);

/*
 * Moves those and the private layer out of `state`, with the changes in each overlay that is no
 * dependency folder. No undo may put them where the host would obey them.
 */
MUST_USE int salvage_layer(const char *state, const char *writ_home, struct salvage *out,
                           struct error *err);

void salvage_done(struct salvage *salvage);
