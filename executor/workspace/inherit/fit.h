/* Whether a run can have a folder as an overlay. No cover can be planned in one, and no ask. */
#pragma once

#include "executor/manifest/plan.h"
#include "executor/workspace/inherit/heir.h"

enum fit {
    FIT_NONE, /* the run may see nothing of it, or the worktree has something else there */
    FIT_COPY,
    FIT_READ_ONLY,
    FIT_WRITABLE, /* as far as the file guard allows */
};

enum fit fit_of(const struct heir *heir, const struct overlay *overlay, struct plan *plan);

bool fit_reads_all(struct path_judge *judge, const struct overlay *overlay);
