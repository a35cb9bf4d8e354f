/* The words that start a worker's runs. */
#pragma once

#include "cli/swarm/plan.h"

enum worker_stage { STAGE_WORK, STAGE_CHECK };

struct command_setting {
    enum worker_stage stage;
    const char *repo;
    const char *report;
    const char *failure_log; /* an earlier try's, or NULL */
};

/* Appends those of a `writ run` or a `writ agent`, from the program's name on. */
void command_spell(const struct task *task, const struct command_setting *setting,
                   struct strings *out);

/* The first try's command as the gate judges it. Fails if its agent is not installed. */
MUST_USE int command_line(const struct task *task, char **out, struct error *err);
