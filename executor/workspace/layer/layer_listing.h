/* What a private layer holds, for its user to look at, take or drop. No link is followed. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

/* Beside a salvaged layer: a numbered directory for each `modules` that went with it. */
#define LAYER_SUBMODULES "submodules"

struct layer_entry {
    char *path;     /* from the worktree's root */
    char *location; /* on the host */
    bool is_repository;
};

/* The zero value is empty. */
struct layer_listing {
    struct layer_entry *items;
    size_t count;
};

/* Appends each item of the layer in `state`, and each repository inside one. */
void layer_listing_read(const char *state, struct layer_listing *out);

/* Whether it is or holds a git directory. What cannot be read might, and so counts. */
bool layer_may_hold_repository(const char *location);

void layer_listing_done(struct layer_listing *listing);
