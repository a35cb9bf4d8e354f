/* The path judge of one tool call, and what it has found of the call's files. */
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

/* Opens the judge, unless it is open. */
MUST_USE int files_open(struct files *files, struct error *err);

/* Why no right reaches a path that only a tool outside the sandbox could meet, or NULL. */
const char *files_why_reserved(const struct files *files, enum action action, const char *path);

/* `names` are from links_follow. A rule that asks first counts as a no. */
MUST_USE int files_may_read(struct files *files, const struct strings *names, bool *out,
                            struct error *err);

void files_done(struct files *files);
