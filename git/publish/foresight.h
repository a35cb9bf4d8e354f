/*
 * Whether publishing would refuse the commit that git inside is about to make on the private HEAD.
 * The question is the worker's word, and the answer decides nothing but whether git goes on.
 */
#pragma once

#include "git/publish/commit_check.h"

enum forecast {
    FORECAST_PASS,  /* also where it would stay private, or the worker could not mend the cause */
    FORECAST_DOUBT, /* the paths do not tell; ask about the commits */
    FORECAST_REFUSAL,
};

struct foresight {
    enum forecast forecast;
    char *message;        /* of a refusal: why, and how to mend it */
    struct faults faults; /* of a refusal, unless the cause is the `branch`, for this `reason` */
    char *branch;
    char *reason;
};

/* For the paths that differ from HEAD. Takes no lock and starts no process. */
MUST_USE int foresee_paths(struct worktree *worktree, const struct publish_authority *authority,
                           const struct strings *paths, struct foresight *out, struct error *err);

/* With all of publishing's checks. `commits` are what git may be making; one must pass. */
MUST_USE int foresee_commits(struct worktree *worktree, const struct publish_authority *authority,
                             const struct strings *commits, struct foresight *out,
                             struct error *err);

void foresight_done(struct foresight *foresight);
