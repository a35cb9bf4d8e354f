/* The part of checkout.h that only looks at paths, and so needs no reader of refs. */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo/checkout.h"

char *checkout_read_line(const char *directory, const char *name, const char *prefix)
{
    CLEANUP(string_free) char *path = path_join(directory, name);
    CLEANUP(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    char line[PATH_MAX + 16];
    ssize_t len = fd < 0 ? -1 : read(fd, line, sizeof(line) - 1);
    while (len > 0 && (line[len - 1] == '\n' || line[len - 1] == '\r'))
        len--;
    if (len <= 0)
        return NULL;
    line[len] = '\0';
    return text_starts_with(line, prefix) ? xstrdup(line + strlen(prefix)) : NULL;
}

char *checkout_resolve(const char *directory, const char *path)
{
    CLEANUP(string_free) char *joined = path[0] == '/' ? xstrdup(path) : path_join(directory, path);
    char *real = realpath(joined, NULL);
    return real ? real : path_normalize(joined);
}

bool checkout_has(const char *directory, const char *name)
{
    CLEANUP(string_free) char *path = path_join(directory, name);
    struct stat status;
    return lstat(path, &status) == 0;
}

void checkouts_roots(const struct checkouts *all, struct strings *out)
{
    for (size_t i = 0; i < all->count; i++)
        strings_add(out, all->items[i].root);
}
