/* Whether a run can have a folder as an overlay. No cover can be planned in one, and no ask. */
#pragma once

#include "executor/manifest/plan.h"
#include "executor/workspace/inherit/inheritor.h"

enum overlay_fit {
    FIT_NONE, /* the run may see nothing of it, or the worktree has something else there */
    FIT_COPY,
    FIT_READ_ONLY,
    FIT_WRITABLE, /* as far as the file guard allows */
};

enum overlay_fit overlay_fit_of(const struct inheritor *inheritor, const struct overlay *overlay,
                                struct plan *plan);

bool overlay_fit_reads_all(struct path_judge *judge, const struct overlay *overlay);
