/* Gives a worktree what is on offer and it has not had yet, as an overlay or as a copy. */
#pragma once

#include "executor/workspace/inherit/inheritor.h"
#include "executor/workspace/inherit/offers.h"

/* A folder up to this size is copied: that is quicker than a mount in every run. */
#define INTAKE_SMALL_ENTRIES 100
#define INTAKE_SMALL_BYTES (4 << 20)

/* For a copy, which a live run would have no covers for. If there is one, says so. */
bool intake_must_wait(const struct inheritor *inheritor, const char *path);

/* Drops each overlay whose snapshot somebody has deleted, so that its folder is taken again. */
void intake_forget_lost(struct inheritor *inheritor);

/* From the main checkout. With nothing new there, it costs a few stat() calls. */
MUST_USE int intake_from_main(struct inheritor *inheritor, struct error *err);

/* From a setup's `tree`, which never changes. Its dependency folders replace the worktree's. */
MUST_USE int intake_from_result(struct inheritor *inheritor, const char *tree,
                                const struct offers *offers, int64_t newest_s, struct error *err);

/*
 * Replaces the overlay with a copy of what runs see of it, which `view` is open on. `judge` tells
 * which files the host would obey: none that a run has made is copied.
 */
MUST_USE int intake_unfold(struct inheritor *inheritor, const struct overlay *overlay, int view,
                           struct path_judge *judge, struct error *err);
