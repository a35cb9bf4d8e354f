/* Gives a worktree the result of writ.json's setup, and runs that if there is no result yet. */
#pragma once

#include "cli/worktree/repo_context.h"

/* Borrowed. */
struct setup_terms {
    bool shared_only; /* where the inputs are not the base's, say so and do nothing */
    bool again;       /* pass over any result */

    /* Mint fields that hold back a run in the worktree itself, or NULL. */
    const json_t *restrictions;
};

/* What was done, for people and for --json. */
enum setup_result { SETUP_NONE, SETUP_UP_TO_DATE, SETUP_SHARED, SETUP_OWN, SETUP_LEFT_OUT };

/* `worktree` is open, and is called `name`. A failed setup is ERR_SYSTEM, with its log's tail. */
MUST_USE int setup_ensure(struct repo_context *repository, const char *name,
                          struct worktree *worktree, const struct setup_terms *terms,
                          enum setup_result *out, struct error *err);
