/*
 * A set of strings, or a map from them, on the C library's balanced tree. Nothing is hashed, so no
 * choice of keys can make it slow. It copies each key, and the zero value is empty.
 */
#pragma once

#include "base/strings.h"

struct map {
    void *root;
    size_t count;
};

struct map_value {
    size_t number;
    char *text; /* which the map frees */
};

/* NULL if the key is not there. */
struct map_value *map_find(const struct map *map, const char *key);

/* Adds the key, with a zero value, if it is not there. */
struct map_value *map_at(struct map *map, const char *key);

/* The same for a set. True if the key is new. */
bool map_add(struct map *map, const char *key);

/* Sets the key's text to a copy of `text`, which may be NULL. */
void map_set_text(struct map *map, const char *key, const char *text);

/* NULL if the key is not there. */
const char *map_text(const struct map *map, const char *key);

void map_remove(struct map *map, const char *key);

/* Appends the keys in the order of their bytes. */
void map_keys(const struct map *map, struct strings *out);

void map_done(struct map *map);
