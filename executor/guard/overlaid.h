/*
 * Changes in the folders that a worktree has as overlays. The host sees none of their files, so
 * nothing there is the user's or obeyed, and nothing needs keeping.
 */
#pragma once

#include "executor/guard/guard.h"

/* For a change with a location in a PLACE_OVERLAY. It removes or renames a whole overlay itself. */
MUST_USE int overlaid_permit(struct guard *guard, const struct file_change *change);

/* After a directory of the host's was renamed, with whatever is mounted below it. */
void overlaid_follow_move(const struct guard *guard, const char *from, const char *to);
