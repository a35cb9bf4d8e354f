#include "server/state/table.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define MIN_CAPACITY 64

struct table_slot {
    size_t hash;
    void *item;
};

static const char *key_of(const struct table *table, const void *item)
{
    return *(char *const *)(const void *)((const char *)item + table->key_offset);
}

/* FNV-1a, folded because only the low bits choose a slot. */
static size_t hash_of(const char *key)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (; *key; key++)
        hash = (hash ^ (unsigned char)*key) * 0x100000001b3U;
    return (size_t)(hash ^ hash >> 32);
}

/* The slot that holds `key`, or the empty one where it would go. */
static size_t probe(const struct table *table, size_t hash, const char *key)
{
    size_t mask = table->capacity - 1;
    size_t at = hash & mask;
    for (; table->slots[at].item; at = (at + 1) & mask)
        if (key && table->slots[at].hash == hash &&
            strcmp(key_of(table, table->slots[at].item), key) == 0)
            break;
    return at;
}

static void resize(struct table *table, size_t capacity)
{
    struct table old = *table;
    table->slots = xcalloc(capacity, sizeof(table->slots[0]));
    table->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].item)
            table->slots[probe(table, old.slots[i].hash, NULL)] = old.slots[i];
    free(old.slots);
}

void *table_find(const struct table *table, const char *key)
{
    return table->count ? table->slots[probe(table, hash_of(key), key)].item : NULL;
}

void table_add(struct table *table, void *item)
{
    if (table->count >= table->capacity / 2)
        resize(table, table->capacity ? table->capacity * 2 : MIN_CAPACITY);
    size_t hash = hash_of(key_of(table, item));
    table->slots[probe(table, hash, NULL)] = (struct table_slot){hash, item};
    table->count++;
}

void table_remove(struct table *table, const void *item)
{
    const char *key = key_of(table, item);
    size_t mask = table->capacity - 1;
    size_t hole = probe(table, hash_of(key), key);

    /* Each later item of the cluster moves back, unless that would put it before its own slot. */
    for (size_t at = (hole + 1) & mask; table->slots[at].item; at = (at + 1) & mask) {
        if (((at - table->slots[at].hash) & mask) >= ((at - hole) & mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    }
    table->slots[hole].item = NULL;
    if (--table->count < table->capacity / 16 && table->capacity > MIN_CAPACITY)
        resize(table, table->capacity / 2);
}

void table_done(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}
