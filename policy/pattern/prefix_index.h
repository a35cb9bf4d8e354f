/* Finds every entry whose key starts a text, with one binary search. The zero value is empty. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

struct prefix_entry {
    uint32_t scope;  /* entries are found within one scope */
    struct span key; /* borrowed */
    size_t value;
    const struct prefix_entry *next;    /* the next to be found with this one */
    const struct prefix_entry *shorter; /* the first of those with a shorter key */
};

struct prefix_index {
    struct prefix_entry *entries;
    size_t count;
};

void prefix_index_add(struct prefix_index *index, uint32_t scope, struct span key, size_t value);

/* Call once, after the last add and before the first find. */
void prefix_index_seal(struct prefix_index *index);

/* The first such entry, or NULL. Follow `next` for the others. */
const struct prefix_entry *prefix_index_find(const struct prefix_index *index, uint32_t scope,
                                             struct span text);

void prefix_index_done(struct prefix_index *index);
