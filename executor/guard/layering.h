/* Changes to files that the host's tools obey, which land in the worktree's private layer. */
#pragma once

#include "executor/guard/guard.h"

/* For a change in the layer, or at such a path. Gives 0 to let it be made, or a handler's result.
 */
MUST_USE int layering_permit(struct guard *guard, const struct file_change *change);

/* After the host's directory `from` was renamed. */
void layering_follow_move(struct guard *guard, const char *from, const char *to);

/* From now on, mounts what the worktree's other runs add to the layer. */
void layering_begin(struct guard *guard);

/* Before a session's command: mounts what an undo has put back, or the host has knocked off. */
void layering_renew(struct guard *guard);

/* For an event in a watched directory. False if the path is not in the layer's own directory. */
bool layering_hear(struct guard *guard, const char *path);
