/*
 * Borrowed items by a string, in uthash: a look-up among a million tokens in base/map.h's tree
 * takes six times as long. The server chooses every key at random, so nobody can arrange
 * collisions.
 */
#pragma once

#include <uthash.h>

/* An item has one for each table that it may be in. */
struct table_link {
    UT_hash_handle hh;
};

struct hash_table {
    size_t link_offset; /* in an item */
    struct table_link *links;
};

/* NULL if there is none. */
void *table_find(const struct hash_table *table, const char *key);

/* The key must be new, and must last until the item is removed. */
void table_add(struct hash_table *table, void *item, const char *key);

/* The item must be in the table. */
void table_remove(struct hash_table *table, void *item);

size_t table_count(const struct hash_table *table);

/* Call it before the items are freed. */
void table_done(struct hash_table *table);
