#include "base/path.h"

#include <string.h>

#include "base/alloc.h"
#include "base/buf.h"
#include "base/text.h"

char *path_join(const char *directory, const char *name)
{
    bool joined = name[0] == '\0' || text_ends_with(directory, "/");
    return xconcat(directory, joined ? "" : "/", name);
}

char *path_normalize(const char *path)
{
    /* Each kept segment is written with the slash after it. */
    struct span rest = span_of(path);
    char *normal = xmalloc(rest.len + sizeof("."));
    bool absolute = path[0] == '/';
    char *start = mempcpy(normal, "/", absolute);
    char *end = start;
    size_t depth = 0;
    for (struct span segment; span_next(&rest, '/', &segment);) {
        bool up = span_equals(segment, "..");
        if (up && depth > 0) {
            char *slash = memrchr(start, '/', (size_t)(end - 1 - start));
            end = slash ? slash + 1 : start;
            depth--;
        } else if (segment.len > 0 && !span_equals(segment, ".") && !(up && absolute)) {
            end = mempcpy(end, segment.data, segment.len);
            *end++ = '/';
            depth += !up;
        }
    }
    if (end > start)
        end--;
    else if (!absolute)
        *end++ = '.';
    *end = '\0';
    return normal;
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return xstrdup(".");
    return xstrndup(path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_below(const char *directory, const char *path)
{
    if (!text_starts_with(path, directory))
        return NULL;
    const char *rest = path + strlen(directory);
    if (*rest == '\0' || strcmp(directory, "/") == 0)
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

bool path_below_any(const struct strings *directories, const char *path)
{
    for (size_t i = 0; i < directories->count; i++)
        if (path_below(directories->items[i], path))
            return true;
    return false;
}

char *path_relative(const char *directory, const char *path)
{
    const char *below = path_below(directory, path);
    if (below)
        return xstrdup(below);
    CLEANUP(string_free) char *parent = path_parent(directory);
    CLEANUP(string_free) char *rest = path_relative(parent, path);
    return xconcat("../", rest);
}
