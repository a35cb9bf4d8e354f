/* One run of writ.json's setup: in a sandbox, with a token of its own, and into a log. */
#pragma once

#include "cli/worktree_desk.h"
#include "project/project.h"

/*
 * `restrictions` are more mint fields, or NULL. A timeout of 0 is none. Fails with ERR_SYSTEM if
 * the command did, and with ERR_REVOKED if it was stopped.
 */
MUST_USE int attempt_run(struct desk *desk, const struct project *project, const char *worktree,
                         const json_t *restrictions, int64_t timeout_ms, struct error *err);
