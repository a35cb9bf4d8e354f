/* Reading the user's git configuration: what may be shown inside, and what git would obey. */
#pragma once

#include "git/private/state.h"

/* In the state directory: a config file with the user's name and address. */
#define SETTINGS_IDENTITY "identity"

/*
 * Brings the cache's settings up to date; starts git only if one of their sources has changed.
 * A layout that we cannot support is ERR_UNSUPPORTED.
 */
MUST_USE int settings_update(struct worktree *worktree, struct error *err);
