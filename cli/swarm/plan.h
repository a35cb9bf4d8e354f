/* A swarm's plan file (docs/cli.md). */
#pragma once

#include "base/json.h"

#define PLAN_MAX_WORKERS 1024

/* One worker of the plan, with the defaults applied. */
struct task {
    char *actor;
    char *worktree;
    char *line;           /* the command as the gate judges it */
    struct strings words; /* of its `writ run`, after the verb */
    json_t *request;      /* the body that mints its token */
    int64_t ttl_s;        /* counted from its start */
};

struct swarm_plan {
    struct task *tasks;
    size_t count;
    int64_t jobs;
};

/* Fails if the file is no plan at all. Each faulty worker is appended to `problems` instead. */
MUST_USE int swarm_plan_read(const char *path, struct swarm_plan *out, json_t *problems,
                             struct error *err);

void swarm_plan_done(struct swarm_plan *plan);
