/*
 * Whether a run's paths show the host's services. Before Linux 7.1 Landlock cannot keep a command
 * from their sockets, so such a run loses the kinds of socket that nothing else can judge.
 */
#pragma once

#include "executor/manifest/manifest.h"
#include "policy/decide/path_judge.h"

/*
 * A directory in which services usually listen and that the token may read, or else a socket that
 * is bound now in a granted directory outside the worktree. NULL if there is neither.
 */
MUST_USE char *host_sockets_find(struct path_judge *judge, const struct manifest *manifest);
