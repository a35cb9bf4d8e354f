/*
 * A hash table of borrowed items, keyed by a string that each one points to. The server chooses
 * every key at random, so nobody can arrange collisions.
 */
#pragma once

#include <stddef.h>

struct table {
    size_t key_offset; /* of the item's `char *` key; all else starts as zero */
    struct table_slot *slots;
    size_t capacity;
    size_t count;
};

/* NULL if there is none. */
void *table_find(const struct table *table, const char *key);

/* The key must be new, and must not change until the item is removed. */
void table_add(struct table *table, void *item);

/* The item must be in the table. */
void table_remove(struct table *table, const void *item);

void table_done(struct table *table);
