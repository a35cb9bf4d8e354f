#include "server/state/table.h"

#include "base/alloc.h"

#undef uthash_malloc
#define uthash_malloc xmalloc

static struct table_link *link_of(const struct hash_table *table, void *item)
{
    return (void *)((char *)item + table->link_offset);
}

void *table_find(const struct hash_table *table, const char *key)
{
    struct table_link *link = NULL;
    HASH_FIND_STR(table->links, key, link);
    return link ? (char *)link - table->link_offset : NULL;
}

void table_add(struct hash_table *table, void *item, const char *key)
{
    struct table_link *link = link_of(table, item);
    unsigned len = (unsigned)strlen(key);
    HASH_ADD_KEYPTR(hh, table->links, key, len, link);
}

void table_remove(struct hash_table *table, void *item)
{
    struct table_link *link = link_of(table, item);
    HASH_DEL(table->links, link);
}

size_t table_count(const struct hash_table *table)
{
    return HASH_COUNT(table->links);
}

void table_done(struct hash_table *table)
{
    HASH_CLEAR(hh, table->links);
}
