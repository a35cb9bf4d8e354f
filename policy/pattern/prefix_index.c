#include "policy/pattern/prefix_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

void prefix_index_add(struct prefix_index *index, uint32_t scope, struct span key, size_t value)
{
    *APPEND(index->entries, index->count) =
        (struct prefix_entry){.scope = scope, .key = key, .value = value};
}

static int compare(const struct prefix_entry *entry, uint32_t scope, struct span text)
{
    if (entry->scope != scope)
        return entry->scope < scope ? -1 : 1;
    size_t len = entry->key.len;
    int order = memcmp(entry->key.data, text.data, len < text.len ? len : text.len);
    return order != 0 ? order : (len > text.len) - (len < text.len);
}

/* Among equal keys the lowest value comes last, so that it is found first. */
static int compare_entries(const void *left_entry, const void *right_entry)
{
    const struct prefix_entry *left = left_entry;
    const struct prefix_entry *right = right_entry;
    int order = compare(left, right->scope, right->key);
    return order != 0 ? order : (left->value < right->value) - (left->value > right->value);
}

/* Every key that starts `text` also starts the last key that sorts no later than `text`. */
static const struct prefix_entry *longest_prefix(const struct prefix_entry *last, uint32_t scope,
                                                 struct span text)
{
    if (last->scope != scope)
        return NULL;
    while (last &&
           (last->key.len > text.len || memcmp(last->key.data, text.data, last->key.len) != 0))
        last = last->shorter;
    return last;
}

void prefix_index_seal(struct prefix_index *index)
{
    if (index->count > 1)
        qsort(index->entries, index->count, sizeof(*index->entries), compare_entries);
    for (size_t i = 1; i < index->count; i++) {
        struct prefix_entry *entry = &index->entries[i];
        const struct prefix_entry *next = longest_prefix(entry - 1, entry->scope, entry->key);
        entry->next = next;
        entry->shorter = next && next->key.len == entry->key.len ? next->shorter : next;
    }
}

const struct prefix_entry *prefix_index_find(const struct prefix_index *index, uint32_t scope,
                                             struct span text)
{
    size_t low = 0;
    size_t high = index->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(&index->entries[middle], scope, text) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? longest_prefix(&index->entries[low - 1], scope, text) : NULL;
}

void prefix_index_done(struct prefix_index *index)
{
    free(index->entries);
    *index = (struct prefix_index){0};
}
