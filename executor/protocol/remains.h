/* What a run left in its worktree: the "standing" member of its report. */
#pragma once

#include "base/json.h"

/* The zero value is that of a directory without git. Any text may be NULL. */
struct remains {
    char *branch; /* the worktree's real branch, and its tip */
    char *commit;
    struct strings uncommitted; /* sorted; only what the token may write */
    struct strings untracked;   /* those of them that the branch does not have */
    struct strings unpublished; /* the private refs that hold such commits */
    char *problem;              /* why the rest is not known */
};

/* With at most `most` entries in each list. */
MUST_USE json_t *remains_to_json(const struct remains *remains, size_t most);

/* Reads that back. *out starts as zero, and needs remains_done even after a failure. */
MUST_USE int remains_from_json(const json_t *value, struct remains *out, struct error *err);

void remains_done(struct remains *remains);
