/*
 * What stands in for the file guard where a command cannot have a listener. Mounts hold the denied
 * files that exist. The usual directories of obeyed files are put in the private layer beforehand,
 * all that git could not bring back is kept beforehand, and denied names that appear are reported.
 */
#pragma once

#include "executor/manifest/plan.h"
#include "executor/protocol/caller.h"
#include "executor/protocol/denials.h"
#include "executor/workspace/layer/private_layer.h"
#include "executor/workspace/origins/origins.h"

/* Appends those usual directories, whether or not they exist. */
void unwatched_list_directories(const char *root, struct strings *out);

/* Before the layer is mounted. */
MUST_USE int unwatched_prepare_layer(struct path_judge *judge, struct private_layer *layer,
                                     struct error *err);

/* In an undo set called `before-RUN`, which stays if Writ is killed. */
MUST_USE int unwatched_keep_work(struct origins *origins, const struct plan *plan, const char *run,
                                 struct error *err);

/* Once the command is dead: puts what has changed in the run's own undo set, and drops the rest. */
MUST_USE int unwatched_sift_work(struct origins *origins, const char *run, struct error *err);

/* Once the command is dead. `after` is a new plan for the same rights. Nothing is moved. */
void unwatched_report(const struct plan *before, const struct plan *after,
                      const struct private_layer *layer, const struct caller *caller,
                      struct denials *denials);
