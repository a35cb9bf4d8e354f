/* A run's own control groups, where the caller may make them. */
#pragma once

#include "executor/manifest/manifest.h"

/*
 * Makes groups that hold as many of the limits as they can, and appends their directories: one with
 * cgroup v2, or one for each controller with v1. Each limit that they hold becomes zero.
 */
void cgroups_make(const char *run_id, struct limits *limits, struct strings *out);

/* Puts them in the manifest, out of the reach of a command that could raise or leave them. */
void cgroups_add_to(struct manifest *manifest, const struct strings *groups);

/* Moves a process of the backend's own into them, without costing the token one of its pids. */
MUST_USE int cgroups_join_uncounted(const struct strings *groups, struct error *err);

/* How many processes the kernel has killed for passing the bound on memory. */
int64_t cgroups_count_memory_kills(const struct strings *groups);
#define CGROUP_MEMORY_KILL "a process was killed for passing the token's --memory"

/* Once they are empty. */
void cgroups_remove(struct strings *groups);
