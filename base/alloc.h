/* Allocation that aborts on failure. Inputs have named limits, so none can ask for too much. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "base/macros.h"

#define ALLOCATES MUST_USE __attribute__((returns_nonnull))

ALLOCATES void *xmalloc(size_t size);
ALLOCATES void *xcalloc(size_t count, size_t size);
ALLOCATES void *xreallocarray(void *items, size_t count, size_t size);
ALLOCATES char *xstrdup(const char *text);
ALLOCATES char *xstrndup(const char *text, size_t max_len);
ALLOCATES PRINTF(1, 2) char *xasprintf(const char *format, ...);
ALLOCATES PRINTF(1, 0) char *xvasprintf(const char *format, va_list arguments);

/* The texts, one after another. Far quicker than xasprintf. */
#define xconcat(...) xconcat_list((const char *const[]){__VA_ARGS__, NULL})
ALLOCATES char *xconcat_list(const char *const texts[]);

/* Copies `text`, which may be NULL. */
MUST_USE char *xstrdup_optional(const char *text);

/* Makes room for one more in an array of `count` items that only this function has sized. */
ALLOCATES void *xgrow(void *items, size_t count, size_t size);

/* Appends a zeroed item to such an array and gives its address. */
#define APPEND(items, count)                                   \
    __extension__({                                            \
        (items) = xgrow((items), (count), sizeof((items)[0])); \
        &(items)[(count)++];                                   \
    })

void string_free(char **text);

/* Wipes before it frees: for tokens and keys. */
void secret_free(char **text);
