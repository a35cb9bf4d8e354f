/*
 * Judging an agent's own file tools. No sandbox stands behind them, so this asks the judge that a
 * run has, and follows links itself. It takes one request, however many paths there are.
 */
#pragma once

#include "agents/hook/needs.h"
#include "cli/hook/caller.h"
#include "executor/paths/host_judge.h"

/* The zero value is safe to pass to files_done. */
struct files {
    const struct hook_caller *caller;
    struct host_judge judge;
    json_t *questions;       /* a list of what is left to the server, because a rule asks first */
    struct strings written;  /* the real paths that the call may change */
    struct strings left_out; /* the unreadable paths that a search would meet */
    bool is_open;            /* the judge */
};

/* For a located caller. The server is asked only once there is something to judge. */
struct files files_new(const struct hook_caller *caller);

/* Judges those of the needs that are paths. A denial fails with ERR_DENIED. */
MUST_USE int files_judge(struct files *files, const struct needs *needs, struct error *err);

/* `names` are from links_follow. A rule that asks first counts as a no. */
MUST_USE int files_may_read(struct files *files, const struct strings *names, bool *out,
                            struct error *err);

void files_done(struct files *files);
