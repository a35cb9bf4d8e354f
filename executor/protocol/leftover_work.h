/* What a run left in its worktree: the "standing" member of its report. */
#pragma once

#include "base/json.h"

/* The zero value is that of a directory without git. Any text may be NULL. */
struct leftover_work {
    char *branch; /* the worktree's real branch, and its tip */
    char *commit;
    struct strings uncommitted; /* sorted; only what the token may write */
    struct strings untracked;   /* those of them that the branch does not have */
    struct strings unpublished; /* the private refs that hold such commits */
    char *problem;              /* why the rest is not known */
};

/* With at most `most` entries in each list. */
MUST_USE json_t *leftover_work_to_json(const struct leftover_work *leftover_work, size_t most);

/* Reads that back. *out starts as zero, and needs leftover_work_done even after a failure. */
MUST_USE int leftover_work_from_json(const json_t *value, struct leftover_work *out,
                                     struct error *err);

void leftover_work_done(struct leftover_work *leftover_work);
