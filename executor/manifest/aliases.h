/*
 * Environments, editable installs and build directories name the checkout that they were made in.
 * Inside, its path is a link to the worktree. So each file has one real path, with one set of
 * covers.
 */
#pragma once

#include "executor/manifest/manifest.h"

/*
 * Before the worktree's mounts. An alias that lies above the worktree, or in a directory of the
 * host's, cannot become a link. It gets a frame, which is to hold a link for each entry.
 */
void aliases_frame(struct manifest *manifest, const struct strings *aliases, const char *root);

/* After them. */
void aliases_link(struct manifest *manifest, const struct strings *aliases, const char *root);

/* Makes the paths in the variables name the worktree, as a backend with no mounts needs. */
void aliases_restate_variables(struct manifest *manifest, const struct strings *aliases,
                               const char *root);
