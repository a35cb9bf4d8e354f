#include "jail/variables.h"

#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

static char **find(const struct strings *variables, const char *entry)
{
    size_t len = strcspn(entry, "=");
    for (size_t i = 0; i < variables->count; i++)
        if (strcspn(variables->items[i], "=") == len &&
            strncmp(variables->items[i], entry, len) == 0)
            return &variables->items[i];
    return NULL;
}

/* Engines add their proxies, which are left out. */
void variables_add_image(struct strings *variables)
{
    for (char **entry = environ; *entry; entry++) {
        size_t len = strcspn(*entry, "=");
        CLEANUP(string_free) char *name = xstrndup(*entry, len);
        char **runs = find(variables, *entry);
        if (!(*entry)[len] || strcasestr(name, "_proxy"))
            continue;
        if (!runs) {
            strings_add(variables, *entry);
        } else if (strcmp(name, "PATH") == 0) {
            CLEANUP(string_free) char *shorter = *runs;
            *runs = xconcat(*entry, ":", shorter + len + 1);
        }
    }
}

void variables_change(const struct strings *base, const struct strings *changes,
                      struct strings *out)
{
    for (size_t i = 0; i < base->count; i++)
        if (!find(changes, base->items[i]))
            strings_add(out, base->items[i]);
    for (size_t i = 0; i < changes->count; i++)
        if (strchr(changes->items[i], '='))
            strings_add(out, changes->items[i]);
}
