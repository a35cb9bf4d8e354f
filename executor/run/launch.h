/* Stage 4, launch: have the backend build the sandbox from the manifest, and start the command. */
#pragma once

#include "executor/run/detached.h"
#include "executor/run/manifest.h"

struct launched {
    struct sandbox *sandbox;   /* NULL if the command did not start */
    struct ending ending;      /* and then why */
    int64_t started_ms;        /* by clock_steady_ms() */
    int64_t timeout_at_ms;     /* when --timeout passes, or INT64_MAX */
    struct detached *detached; /* or NULL */
};

/* Hands the order's streams to the command, and closes them here. */
MUST_USE struct launched run_launch(struct order *order, const struct caller *caller,
                                    const struct verified *verified,
                                    const struct admitted *admitted,
                                    const struct prepared *prepared);

/* When the tree freezes and when it ends, as things stand. */
struct sandbox_term launched_term(const struct launched *launched, const struct lease *lease);

void launched_done(struct launched *launched);
