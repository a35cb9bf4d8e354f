#include "cli/gc/gc.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"

bool gc_is_older(const char *path, int days)
{
    struct stat status;
    return lstat(path, &status) == 0 && clock_now_s() - status.st_mtime >= days * INT64_C(86400);
}

void gc_list(struct gc *gc, const char *directory, const char *name, struct strings *out)
{
    struct error err;
    CLEANUP(string_free) char *path = name ? path_join(directory, name) : xstrdup(directory);
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(path, &names, &err) < 0)
        gc_note_failure(gc, path, &err);
    strings_sort_unique(&names);
    for (size_t i = 0; i < names.count; i++)
        strings_adopt(out, path_join(path, names.items[i]));
}

void gc_remove(struct gc *gc, const char *kind, const char *path)
{
    struct error err;
    if (!gc->dry_run && tree_remove(path, &err) < 0)
        gc_note_failure(gc, path, &err);
    else
        gc_note_removed(gc, kind, path);
}

void gc_note_removed(struct gc *gc, const char *kind, const char *path)
{
    json_array_append_new(gc->removed,
                          json_pack("{s:s, s:o}", "kind", kind, "path", json_bytes(path)));
}

void gc_note_left(struct gc *gc, const char *path, const char *reason)
{
    json_array_append_new(
        gc->left, json_pack("{s:o, s:o}", "path", json_bytes(path), "reason", json_bytes(reason)));
}

void gc_note_failure(struct gc *gc, const char *path, const struct error *cause)
{
    gc->has_failed = true;
    gc_note_left(gc, path, cause->message);
}
