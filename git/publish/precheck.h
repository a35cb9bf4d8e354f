/*
 * Whether publishing would refuse the commit that git inside is about to make on the private HEAD.
 * The question is the worker's word, and the answer decides nothing but whether git goes on.
 */
#pragma once

#include "git/publish/commit_check.h"

enum precheck_outcome {
    PRECHECK_PASS,  /* also where it would stay private, or the worker could not mend the cause */
    PRECHECK_DOUBT, /* the paths do not tell; ask about the commits */
    PRECHECK_REFUSAL,
};

struct precheck {
    enum precheck_outcome outcome;
    char *message;        /* of a refusal: why, and how to mend it */
    struct faults faults; /* of a refusal, unless the cause is the `branch`, for this `reason` */
    char *branch;
    char *reason;
};

/* For the paths that differ from HEAD. Takes no lock and starts no process. */
MUST_USE int precheck_paths(struct worktree *worktree, const struct publish_authority *authority,
                            const struct strings *paths, struct precheck *out, struct error *err);

/* With all of publishing's checks. `commits` are what git may be making; one must pass. */
MUST_USE int precheck_commits(struct worktree *worktree, const struct publish_authority *authority,
                              const struct strings *commits, struct precheck *out,
                              struct error *err);

void precheck_done(struct precheck *precheck);
