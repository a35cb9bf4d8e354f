/* One worker of a plan, as its fields describe it. */
#pragma once

#include <limits.h>

#include "agents/agent.h"
#include "base/json.h"

#define PLAN_MAX_WORKERS 1024

/* How the merge queue is to land a worker's branch. */
struct task_merge {
    bool is_wanted;
    char *check; /* or NULL */
    bool no_check;
    struct strings allow;
    bool squash;
};

enum task_mark { TASK_UNSEEN, TASK_OPEN, TASK_ORDERED };

struct task {
    char *actor;
    char *worktree;
    json_t *request;      /* the body that mints its token */
    struct strings own;   /* in normal form */
    int64_t ttl_s;        /* counted from the start of each run */
    struct strings flags; /* of each run */

    json_t *work;              /* the fields that say what it does, and where */
    char *line;                /* a shell line, or NULL */
    struct strings words;      /* else the command's, or the agent's further arguments */
    const struct agent *agent; /* with a prompt, or NULL */
    char *prompt;
    char *check; /* or NULL */
    int64_t retries;
    struct task_merge merge;
    struct strings need_names;

    /* From needs.h. A task's index is its place in the plan. */
    size_t *needs;
    size_t need_count;
    enum task_mark mark;
    uint8_t follows[PLAN_MAX_WORKERS / CHAR_BIT]; /* see needs_follows */
    bool inherits_paths;                          /* it owns paths that one of those owns first */
    bool yields_paths;                            /* it is such a one */
};

/* Ends in NULL. */
extern const char *const task_fields[];

/* Reads `entry` with the defaults applied. *task starts as zero, and always needs task_done. */
MUST_USE int task_read(const json_t *defaults, json_t *entry, struct task *task, struct error *err);

void task_done(struct task *task);
