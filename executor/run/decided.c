#include "executor/run/decided.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"

#define PATHS_MAX 1000

/* Of resources. Escaped as JSON, they still leave room in a request. */
#define MAX_BYTES (64 << 10)

static json_t *item(const char *action, const char *resource, const char *decision)
{
    return json_pack("{ss so ss}", "action", action, "resource", json_bytes(resource), "decision",
                     decision);
}

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

/* False if the paths fit as they are. Otherwise the deepest give way to their directories. */
static bool coarsen(struct strings *paths)
{
    size_t bytes = 0;
    size_t deepest = 0;
    strings_sort_unique(paths);
    for (size_t i = 0; i < paths->count; i++) {
        size_t depth = depth_of(paths->items[i]);
        bytes += strlen(paths->items[i]);
        deepest = depth > deepest ? depth : deepest;
    }
    if (paths->count <= PATHS_MAX && bytes <= MAX_BYTES)
        return false;
    for (size_t i = 0; i < paths->count; i++) {
        if (depth_of(paths->items[i]) < deepest)
            continue;
        CLEANUP(string_free) char *path = paths->items[i];
        paths->items[i] = path_parent(path);
    }
    return true;
}

json_t *decided_paths(const struct strings *paths)
{
    CLEANUP(strings_done) struct strings coarse = {0};
    strings_add_all(&coarse, paths);
    while (coarsen(&coarse))
        continue;
    json_t *list = json_array();
    for (size_t i = 0; i < coarse.count; i++)
        json_array_append_new(list, item("commit", coarse.items[i], "allow"));
    return list;
}

static void add_within(json_t *list, size_t *bytes, const char *action, const json_t *resource,
                       const char *decision)
{
    CLEANUP(string_free) char *text = json_to_bytes(resource);
    *bytes += text ? strlen(text) : 0;
    if (text && *bytes <= MAX_BYTES)
        json_array_append_new(list, item(action, text, decision));
}

static bool counted(const json_t *host, const char *counter)
{
    return json_integer_value(json_object_get(host, counter)) > 0;
}

json_t *decided_in_report(const json_t *report)
{
    json_t *list = json_array();
    size_t bytes = 0;
    size_t i = 0;
    const json_t *entry = NULL;
    json_array_foreach (json_object_get(report, "hosts"), i, entry)
        if (counted(entry, "connected") || counted(entry, "failed_to_connect"))
            add_within(list, &bytes, "net", json_object_get(entry, "host"), "allow");
    json_array_foreach (json_object_get(report, "denials"), i, entry)
        add_within(list, &bytes, json_peek_text(entry, "action"),
                   json_object_get(entry, "resource"), "deny");
    return list;
}
