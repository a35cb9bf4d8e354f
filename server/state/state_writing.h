/* For state.c and state_feed.c, which alone change the state. */
#pragma once

#include "server/state/state.h"

/* Holds the write lock to the end of the scope. */
#define WRITING(shared)   \
    CLEANUP(state_unlock) \
    __attribute__((unused)) struct state *writing_ = state_lock_for_writing(shared)
struct state *state_lock_for_writing(struct state *state);

/* Brings the next sweep forward to this time. */
void state_note_expiry(struct state *state, int64_t expires_s);
