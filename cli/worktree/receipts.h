/* Receipts for the commits that an update or a merge makes. */
#pragma once

#include "cli/worktree/repo_context.h"

/* Gets a receipt for a merge commit, and for each other new commit whose originals all have one. */
struct receipt_issuer receipts_issuer(struct repo_context *repository);
