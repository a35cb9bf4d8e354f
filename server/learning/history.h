/* The decisions that the journal has saved, ready to be made again. For a background job. */
#pragma once

#include "server/state/question.h"

/* Everything is borrowed, for one visit. */
struct precedent {
    int64_t at_s;
    const char *actor;
    enum effect effect; /* as it was decided then */

    /* The token that asked, open and perhaps dead. For a named right, the parent or NULL. */
    const struct token_entry *entry;
    struct question question; /* for a named right, its action and pattern alone */

    /* If a mint or a grant named a right. */
    const struct right *named;
    const char *home;
};

/* Visits those last made at `since_s` or later, in the order in which each was first made. */
MUST_USE int history_visit(const struct server *server, int64_t since_s,
                           void (*visit)(void *context, const struct precedent *precedent),
                           void *context, struct error *err);
