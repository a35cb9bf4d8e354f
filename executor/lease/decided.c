#include "executor/lease/decided.h"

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

static void add_within(json_t *list, size_t *bytes, const char *action, const char *resource,
                       const char *decision)
{
    *bytes += strlen(resource);
    if (*bytes <= MAX_BYTES)
        json_array_append_new(list, item(action, resource, decision));
}

json_t *decided_in_report(const struct report *report)
{
    json_t *list = json_array();
    size_t bytes = 0;
    for (size_t i = 0; i < report->traffic.host_count; i++) {
        const struct host_use *use = &report->traffic.hosts[i];
        if (use->counts[HOST_CONNECTED] > 0 || use->counts[HOST_FAILED] > 0)
            add_within(list, &bytes, "net", use->host, "allow");
    }
    for (size_t i = 0; i < report->denials.count; i++) {
        const struct denial *denial = &report->denials.items[i];
        add_within(list, &bytes, denial->action, denial->resource, "deny");
    }
    return list;
}
