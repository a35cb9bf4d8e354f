/* Whether a worktree has the result of writ.json's setup for its inputs as they are now. */
#pragma once

#include "git/worktree.h"
#include "project/project.h"

/* For a worktree's name. */
#define SETUP_SKIPPED                                                                         \
    "setup is left out, since its inputs here are not the base's, and only a token that may " \
    "write the worktree and run that command gets a run of its own\n"                         \
    "  an admin can run: writ setup %s"

enum setup_standing {
    SETUP_NEEDED,
    SETUP_UNSHARED, /* needed, and the inputs are known not to be the base's */
    SETUP_DONE,
};

/*
 * Of the setup's definition and the content of its inputs in the worktree. It follows no link. The
 * caller owns *out. Unless `unmatched` is NULL, it gets the patterns that name no file.
 */
MUST_USE int setup_key(const struct project *project, const struct worktree *worktree, char **out,
                       struct strings *unmatched, struct error *err);

/* Whether it is a linked worktree of a repository that has a setup, and no stand-in for the main.
 */
bool setup_applies(const struct project *project, const struct worktree *worktree);

/* For such a one: has it take the shared result, if there is one. The caller owns *key. */
MUST_USE int setup_settle(const struct project *project, struct worktree *worktree,
                          const char *writ_home, char **key, enum setup_standing *out,
                          struct error *err);

MUST_USE int setup_record(const struct worktree *worktree, const char *key,
                          enum setup_standing standing, struct error *err);
