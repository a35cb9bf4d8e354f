/*
 * Judging an agent's own file tools. No sandbox stands behind them, so this asks the judge that a
 * run has, and follows links itself. It takes one request, however many paths there are.
 */
#pragma once

#include "agents/needs.h"
#include "cli/hook/caller.h"
#include "executor/paths/host_judge.h"

/* The zero value is safe to pass to files_done. */
struct files {
    const struct caller *caller;
    struct host_judge judge;
    json_t *questions;      /* a list of what is left to the server, because a rule asks first */
    struct strings written; /* the real paths that the call may change */
};

/*
 * For a located caller, and needs that are all paths of one kind. A denial fails with ERR_DENIED.
 * *out needs files_done even then.
 */
MUST_USE int files_judge(const struct caller *caller, const struct needs *needs, struct files *out,
                         struct error *err);

void files_done(struct files *files);
