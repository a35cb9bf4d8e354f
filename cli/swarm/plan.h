/* A swarm's plan file (docs/reference/plans.md). */
#pragma once

#include "base/formats/document.h"
#include "base/map.h"
#include "cli/swarm/task.h"

struct swarm_plan {
    struct task *tasks;
    size_t count;
    int64_t jobs;
    struct map places; /* each actor's index */
    size_t *order;     /* every index, each after those that it needs */
    size_t ordered;
};

/* Fails if the file is no plan at all. Each faulty worker is appended to `problems` instead. */
MUST_USE int swarm_plan_read(const char *path, struct swarm_plan *out, json_t *problems,
                             struct error *err);
MUST_USE int swarm_plan_parse(const struct document *file, struct swarm_plan *out, json_t *problems,
                              struct error *err);

void swarm_plan_done(struct swarm_plan *plan);
