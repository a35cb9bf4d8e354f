/* Recent decisions, each kept once with when it was last made. They are not in the feed. */
#pragma once

#include "server/store/store.h"

#define DECISIONS_MAX 50000
#define DECISIONS_MAX_FOR_ACTOR 10000
#define DECISIONS_KEPT_S ((int64_t)30 * 24 * 3600)

/* Everything is borrowed. */
struct decision_row {
    int64_t number;   /* given by the store */
    const char *name; /* the same for decisions that are alike */
    int64_t at_s;
    const char *actor;
    const char *token;  /* the latest to which it was made, or NULL */
    const char *record; /* JSON */
};

/* Adds it, or renews the one of its name. */
MUST_USE int store_put_decision(struct store *store, const struct decision_row *row,
                                struct error *err);

/* Each drops some of the oldest that are past the limits: an actor's own, or everyone's. */
MUST_USE int store_trim_decisions_of(struct store *store, const char *actor, struct error *err);
MUST_USE int store_trim_decisions(struct store *store, int64_t now_s, struct error *err);

/* At most `limit`, in the order of their numbers. */
MUST_USE int store_list_decisions(struct store *store, int64_t after, int64_t limit,
                                  void (*visit)(void *context, const struct decision_row *row),
                                  void *context, struct error *err);
