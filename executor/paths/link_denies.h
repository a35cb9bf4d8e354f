/* Teaching a judge the denies that meet a link, by the walk that a run's launch makes. */
#pragma once

#include "executor/manifest/outline.h"
#include "policy/decide/path_judge.h"

/* All that a run would find. `state` is the worktree's state directory, with its listings.
 * `outline` may be NULL. */
void link_denies_find_all(struct path_judge *judge, const char *state,
                          const struct outline *outline);

/*
 * The same at a cost that does not grow with the tree. It follows "**" only in the directories on
 * the way to `names`, which are real paths.
 */
void link_denies_find_near(struct path_judge *judge, const struct strings *names);
