/* A line that Writ runs for itself: in a sandbox, with a token of its own, and into a log. */
#pragma once

#include "cli/worktree/repo_context.h"

/* Borrowed. The token publishes nothing, and asks nobody. */
struct own_job {
    const char *actor;
    const char *title; /* for messages */
    const char *line;
    const char *worktree;
    const json_t *fields; /* more of the mint's, or NULL */
    int64_t timeout_ms;   /* 0 is none */
    bool no_setup;
};

/*
 * Fails with ERR_SYSTEM and the log's tail if the line did, and with ERR_REVOKED if the user has
 * stopped it. *log is the log's path, once there is one.
 */
MUST_USE int own_job_run(struct repo_context *repository, const struct own_job *job, char **log,
                         struct error *err);
