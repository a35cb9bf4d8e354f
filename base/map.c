#include "base/map.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* The tree holds the address of `key`. */
struct map_item {
    struct map_value value;
    char key[];
};

static struct map_item *item_of(void *key)
{
    return (void *)((char *)key - offsetof(struct map_item, key));
}

static int compare(const void *left, const void *right)
{
    return strcmp(left, right);
}

static void free_item(void *key)
{
    free(item_of(key)->value.text);
    free(item_of(key));
}

struct map_value *map_find(const struct map *map, const char *key)
{
    void **node = tfind(key, &map->root, compare);
    return node ? &item_of(*node)->value : NULL;
}

struct map_value *map_at(struct map *map, const char *key)
{
    struct map_item *item = xcalloc(1, sizeof(*item) + strlen(key) + 1);
    memcpy(item->key, key, strlen(key) + 1);
    void **node = tsearch(item->key, &map->root, compare);
    if (!node)
        abort();
    if (*node == item->key)
        map->count++;
    else
        free(item);
    return &item_of(*node)->value;
}

bool map_add(struct map *map, const char *key)
{
    size_t before = map->count;
    map_at(map, key);
    return map->count > before;
}

void map_set_text(struct map *map, const char *key, const char *text)
{
    struct map_value *value = map_at(map, key);
    char *copy = xstrdup_optional(text);
    free(value->text);
    value->text = copy;
}

const char *map_text(const struct map *map, const char *key)
{
    const struct map_value *value = map_find(map, key);
    return value ? value->text : NULL;
}

void map_remove(struct map *map, const char *key)
{
    void **node = tfind(key, &map->root, compare);
    if (!node)
        return;
    void *own = *node;
    tdelete(key, &map->root, compare);
    free_item(own);
    map->count--;
}

static void add_key(const void *node, VISIT visit, void *out)
{
    if (visit == postorder || visit == leaf)
        strings_add(out, *(char *const *)node);
}

void map_keys(const struct map *map, struct strings *out)
{
    twalk_r(map->root, add_key, out);
}

void map_done(struct map *map)
{
    tdestroy(map->root, free_item);
    *map = (struct map){0};
}
