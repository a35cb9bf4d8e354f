/* A swarm's plan file (docs/swarms.md). */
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

struct plan {
    struct task *tasks;
    size_t count;
    int64_t jobs;
};

/* Fails if the file is no plan at all. Each faulty worker is appended to `problems` instead. */
MUST_USE int plan_read(const char *path, struct plan *out, json_t *problems, struct error *err);

void plan_done(struct plan *plan);
