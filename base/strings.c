#include "base/strings.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

void strings_adopt(struct strings *list, char *text)
{
    /* The slot being added is the one for the final NULL. */
    list->items = xgrow(list->items, list->count + 1, sizeof(*list->items));
    list->items[list->count++] = text;
}

void strings_add(struct strings *list, const char *text)
{
    strings_adopt(list, xstrdup(text));
}

void strings_add_span(struct strings *list, struct span text)
{
    strings_adopt(list, span_dup(text));
}

void strings_add_each(struct strings *list, const char *const texts[])
{
    for (; *texts; texts++)
        strings_add(list, *texts);
}

void strings_add_all(struct strings *list, const struct strings *others)
{
    for (size_t i = 0; i < others->count; i++)
        strings_add(list, others->items[i]);
}

void strings_trim(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++) {
        struct span kept = span_trim(span_of(list->items[i]));
        memmove(list->items[i], kept.data, kept.len);
        list->items[i][kept.len] = '\0';
    }
}

bool list_contains(const char *const list[], const char *text)
{
    while (*list && strcmp(*list, text) != 0)
        list++;
    return *list != NULL;
}

bool strings_contain(const struct strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

static int compare(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void strings_sort_unique(struct strings *list)
{
    if (list->count == 0)
        return;
    qsort(list->items, list->count, sizeof(*list->items), compare);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++) {
        if (strcmp(list->items[i], list->items[kept - 1]) == 0)
            free(list->items[i]);
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
    list->items[kept] = NULL;
}

bool strings_sorted_contain(const struct strings *list, const char *text)
{
    return list->count > 0 &&
           bsearch(&text, list->items, list->count, sizeof(*list->items), compare);
}

char *strings_join(const struct strings *list, const char *separator)
{
    struct buf joined = {0};
    for (size_t i = 0; i < list->count; i++)
        buf_printf(&joined, "%s%s", i ? separator : "", list->items[i]);
    return buf_take(&joined);
}

void strings_done(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}

void strings_summarize(const struct strings *list, size_t most, struct buf *out)
{
    for (size_t i = 0; i < list->count && i < most; i++)
        buf_printf(out, "%s%s", i > 0 ? ", " : "", list->items[i]);
    if (list->count > most)
        buf_printf(out, " and %zu more", list->count - most);
}
