#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* glibc serves malloc up to this size from a cache for each thread, and calloc never. */
#define CACHED_MAX_BYTES 1024
#define GROW_MIN_ITEMS 4

static void *present(void *memory)
{
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xmalloc(size_t size)
{
    return present(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    if (count > CACHED_MAX_BYTES || size > CACHED_MAX_BYTES || count * size > CACHED_MAX_BYTES)
        return present(calloc(count ? count : 1, size ? size : 1));
    void *memory = xmalloc(count * size);
    explicit_bzero(memory, count * size); /* a memset would be turned back into calloc */
    return memory;
}

void *xreallocarray(void *items, size_t count, size_t size)
{
    return present(reallocarray(items, count ? count : 1, size ? size : 1));
}

char *xstrdup(const char *text)
{
    return present(strdup(text));
}

char *xstrndup(const char *text, size_t max_len)
{
    return present(strndup(text, max_len));
}

char *xstrdup_optional(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text = NULL;
    return present(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}

char *xconcat_list(const char *const texts[])
{
    size_t len = 0;
    for (size_t i = 0; texts[i]; i++)
        len += strlen(texts[i]);
    char *joined = xmalloc(len + 1);
    char *end = joined;
    for (*end = '\0'; *texts; texts++)
        end = stpcpy(end, *texts);
    return joined;
}

void *xgrow(void *items, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if (!items || (count >= GROW_MIN_ITEMS && (count & (count - 1)) == 0))
        items = xreallocarray(items, count < GROW_MIN_ITEMS ? GROW_MIN_ITEMS : count * 2, size);
    memset((char *)items + count * size, 0, size);
    return items;
}

void string_free(char **text)
{
    free(*text);
    *text = NULL;
}

void secret_free(char **text)
{
    if (*text)
        explicit_bzero(*text, strlen(*text));
    string_free(text);
}
