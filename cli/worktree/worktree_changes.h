/* Receipts and reports for the `worktree` verbs that change something. */
#pragma once

#include "cli/worktree/worktree_desk.h"

/* Gets a receipt for a merge commit, and for each other new commit whose originals all have one. */
struct notary desk_notary(struct desk *desk);

/* Adds a landing's members to `document`. `failure` is NULL if it succeeded. */
void desk_put_landing(json_t *document, const struct landing *landing, const struct error *failure);

/* Removes the worktree, adds what went to `document`, and unless `quiet` prints that. */
MUST_USE int desk_remove(struct desk *desk, const char *name, bool force, bool quiet,
                         json_t *document, struct error *err);
