/*
 * What a swarm keeps so that --resume can go on: a directory with state.json and the workers'
 * reports. It is never the one of --logs, where a worker might write.
 */
#pragma once

#include "base/json.h"

struct saved_state {
    char *directory;
    int lock; /* held while the swarm runs */
    /*
     * {"directory","plan","logs","workers":{ACTOR:{"work","check","repo","token","litter","branches"}}},
     * where "directory" is the one that the swarm was started in, and "token" is an id.
     */
    json_t *root;
};

/* For both, `plan` is a real path or NULL. *out starts with a lock of -1. */
MUST_USE int saved_state_create(const char *plan, struct saved_state *out, struct error *err);

/* The latest that was started in the current directory, and with that plan unless it is NULL. */
MUST_USE int saved_state_find(const char *plan, struct saved_state *out, struct error *err);

MUST_USE int saved_state_write(const struct saved_state *saved, struct error *err);

/* The worker's member of the state, which is added if it is missing. Borrowed. */
json_t *saved_state_entry(const struct saved_state *saved, const char *actor);

void saved_state_done(struct saved_state *saved);
