/* Which worktree, and which of its undo sets, the user means. Nothing here needs a server. */
#pragma once

#include "cli/kit/arguments.h"
#include "executor/workspace/undo/undo_set.h"

/* Starts the name of each undo set that holds what an undo replaced. */
#define CHOICE_UNDO_KIND "undo"

/* --worktree and --repo. */
extern const struct flag choice_flags[];

/* The root of the worktree that those name, else of this one. It may have been removed. */
MUST_USE int choice_root(const struct arguments *arguments, char **out, struct error *err);

/* Appends that worktree's undo sets. */
MUST_USE int choice_undo_sets(const struct arguments *arguments, const char *writ_home,
                              struct undo_sets *out, struct error *err);

/* The one undo set whose name starts with `prefix`, in any worktree unless the flags name one. */
MUST_USE int choice_named(const struct arguments *arguments, const char *writ_home,
                          const char *prefix, struct stored_set *out, struct error *err);

/*
 * The latest with something precious, else the latest. It is never an undo's own, and never one
 * from before the latest that was undone, so repeating the command neither flips nor digs deeper.
 */
MUST_USE int choice_latest(const struct arguments *arguments, const char *writ_home,
                           struct stored_set *out, struct error *err);
