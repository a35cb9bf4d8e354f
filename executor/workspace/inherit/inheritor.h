/* A worktree that inherits, and its record of what it has been given. */
#pragma once

#include "executor/workspace/inherit/overlays.h"
#include "executor/workspace/inherit/reporter.h"
#include "executor/workspace/origins/origins.h"

/* In INHERIT_DIRECTORY, a link whose text names the snapshot of the setup that the worktree has. */
#define INHERITOR_RESULT "result"

/* It starts as INHERITOR_INIT, and needs inheritor_done even after a failure. */
struct inheritor {
    struct origins *origins; /* borrowed */
    struct reporter reporter;
    bool can_overlay;
    bool only_looks;        /* it puts everything off */
    struct strings put_off; /* paths that a later run is to take */
    char *directory;        /* INHERIT_DIRECTORY of the state */
    char *store;            /* the repository's snapshots */
    int lock;
    int live_runs;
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

#define INHERITOR_INIT              \
    {                               \
        .lock = -1, .live_runs = -1 \
    }

/* Waits for the lock, and reads the record and the overlays. */
MUST_USE int inheritor_open(struct origins *origins, struct inheritor *out, struct error *err);

MUST_USE int inheritor_lock(struct inheritor *inheritor, struct error *err);
MUST_USE int inheritor_save(const struct inheritor *inheritor, struct error *err);

/* The main checkout, unless that is the worktree itself or there is none. */
const char *inheritor_main(const struct inheritor *inheritor);

void inheritor_done(struct inheritor *inheritor);
