/* A worktree that inherits, and its record of what it has been given. */
#pragma once

#include "executor/workspace/inherit/audience.h"
#include "executor/workspace/inherit/overlays.h"
#include "executor/workspace/undo/origins.h"

/* In INHERIT_DIRECTORY, a link whose text names the snapshot of the setup that the worktree has. */
#define HEIR_RESULT "result"

/* It starts as HEIR_INIT, and needs heir_done even after a failure. */
struct heir {
    struct origins *origins; /* borrowed */
    struct audience audience;
    bool can_overlay;
    bool only_looks;        /* it puts everything off */
    struct strings put_off; /* paths that a later run is to take */
    char *directory;        /* INHERIT_DIRECTORY of the state */
    char *store;            /* the repository's snapshots */
    int lock;
    int roll;
    struct overlays overlays;

    /* The record. */
    struct strings taken;   /* sorted. None comes twice, so what a worker removes stays away */
    struct strings aliases; /* of the root: the checkouts that its dependencies were made in */
    struct strings watched;
    char *index_stamp; /* of the index that `watched` comes from */
    char *rules_stamp;
    char *directories_stamp;
    bool declines; /* it takes nothing of the main checkout's */
    bool result_is_due;
};

#define HEIR_INIT              \
    {                          \
        .lock = -1, .roll = -1 \
    }

/* Waits for the lock, and reads the record and the overlays. */
MUST_USE int heir_open(struct origins *origins, struct heir *out, struct error *err);

MUST_USE int heir_lock(struct heir *heir, struct error *err);
MUST_USE int heir_save(const struct heir *heir, struct error *err);

/* The main checkout, unless that is the worktree itself or there is none. */
const char *heir_main(const struct heir *heir);

void heir_done(struct heir *heir);
