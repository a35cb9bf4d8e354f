/*
 * Finds the installations that are on PATH or active. It reads this process's own variables and
 * never an order's: a supervisor has those of whoever started the outermost run, so no worker
 * chooses what a run sees.
 *
 * A known kind of installation is shown whole. Any other bin with a lib beside it shows the usual
 * folders of a prefix. A project's or the home's bin is shown alone, and a folder that holds more
 * than programs shows only those. A run can change the links in a worktree, so only the python of
 * the main checkout's environment is followed, and only if no run is known to have made that link.
 */
#pragma once

#include "executor/workspace/origins/origins.h"

/* *out starts as zero. The bounds of `origins` then borrow it. */
void toolchains_find(struct origins *origins, struct toolchains *out);

/* The same from bounds alone, without the repository's own environments. */
void toolchains_find_on_path(const struct path_bounds *bounds, struct toolchains *out);

/* Appends the absolute entries of PATH, each once. */
void toolchains_search_path(struct strings *out);

/* Rewrites entries such as ~/.local/share/../bin in a command's PATH, whose detour it cannot see.
 */
void toolchains_straighten_path(struct manifest *manifest);

void toolchains_done(struct toolchains *toolchains);
