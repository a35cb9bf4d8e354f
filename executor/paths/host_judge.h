/* The path judge that a run in a worktree would have, for a process that starts no run. */
#pragma once

#include "client/client.h"
#include "executor/workspace/origins/origins.h"
#include "project/project.h"
#include "tokens/claims.h"

/* Borrowed. */
struct host_judge_setting {
    struct client *client;
    const char *token;
    const struct claims *claims;
    const char *repo;     /* a real path */
    const char *worktree; /* its name */
    int timeout_ms;       /* for the server; 0 for the default */
    bool is_future;       /* the worktree does not exist, and is not to be made */
    bool has_baseline;    /* the system's directories are readable, as in a sandbox */
    const struct project *project;
    bool must_enter; /* fail unless the token has the worktree */
};

/* The zero value is safe to pass to host_judge_done. It must not move once it is open. */
struct host_judge {
    struct path_judge paths;
    struct origins *origins;

    struct toolchains toolchains;
    struct grant *grant;
    struct worktree *worktree;
    char *home;
    char *writ_home;
    char *future_root;
    struct strings future_hooks;
};

/* The token's grant. `repo` is for a token that has none, and else NULL. */
MUST_USE int host_judge_fetch_grant(struct client *client, const char *token, const char *repo,
                                    const struct project *project, int timeout_ms,
                                    struct grant **out, struct error *err);

/* Touches no file until the server has taken the token. */
MUST_USE int host_judge_open(const struct host_judge_setting *setting, struct host_judge *out,
                             struct error *err);

void host_judge_done(struct host_judge *judge);
