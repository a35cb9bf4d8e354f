#include "executor/workspace/inherit/results.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/manifest/caches.h"
#include "executor/workspace/inherit/intake.h"
#include "executor/workspace/inherit/placing.h"
#include "jail/shared/mount_api.h"

static const char *const kind_names[] = {
    [OFFER_PACKAGES] = "packages", [OFFER_SHARED] = "shared", [OFFER_INCLUDED] = "included"};

static int store_offer(struct inheritor *inheritor, const struct offer *offer,
                       struct snapshot *result, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(inheritor->origins->bounds.root, offer->path);
    CLEANUP(fd_close) int source = open_without_links(AT_FDCWD, path);
    struct tree_copy copy = {offer->path,
                             .skips = offer->kind == OFFER_INCLUDED ? offers_withhold : NULL,
                             .context = inheritor->origins};
    json_array_append_new(json_object_get(result->about, kind_names[offer->kind]),
                          json_bytes(offer->path));
    return placing_copy(inheritor, result->tree, copy, source, err);
}

/* The home is a run's, so a link on the way is not followed. */
static int store_cache(const struct inheritor *inheritor, const char *path, const char *home,
                       struct error *err)
{
    CLEANUP(string_free)
    char *from = path_join(worktree_layout(inheritor->origins->worktree)->home, path);
    CLEANUP(string_free) char *to = path_join(home, path);
    CLEANUP(string_free) char *above = path_parent(to);
    CLEANUP(fd_close) int cache = open_without_links(AT_FDCWD, from);
    if (!fd_is_directory(cache))
        return 0;
    if (directory_make(above, err) < 0)
        return -1;
    return rename(from, to) < 0 ? error_errno(err, "cannot keep the setup's ~/%s", path) : 0;
}

int result_store(struct inheritor *inheritor, const char *key, struct error *err)
{
    const char *root = inheritor->origins->bounds.root;
    CLEANUP(offers_done) struct offers offers = {0};
    CLEANUP(fd_close) int lock = -1;
    CLEANUP(snapshot_done) struct snapshot result = {0};
    struct offer_search search = {inheritor->origins, root, &inheritor->reporter,
                                  .takes_all = true};
    bool is_whole = !text_ends_with(key, RESULT_BUILD_CACHES_ONLY);
    if ((is_whole && offers_find(&search, &offers, err) < 0) ||
        snapshots_lock(inheritor->store, &inheritor->reporter, &lock, err) < 0 ||
        snapshot_begin(inheritor->store, &result, err) < 0 || directory_make(result.tree, err) < 0)
        return -1;
    json_put(result.about, "root", json_bytes(root));
    json_put(result.about, "build_caches_only", json_boolean(!is_whole));
    for (size_t i = 0; i < COUNT(kind_names); i++)
        json_put(result.about, kind_names[i], json_array());
    for (size_t i = 0; i < offers.count; i++)
        if (store_offer(inheritor, &offers.items[i], &result, err) < 0)
            return -1;

    CLEANUP(strings_done) struct strings caches = {0};
    CLEANUP(string_free) char *home = path_join(result.directory, "home");
    if (is_whole)
        caches_list_known(&caches);
    else
        strings_add_each(&caches, caches_of_builds);
    for (size_t i = 0; i < caches.count; i++)
        if (store_cache(inheritor, caches.items[i], home, err) < 0)
            return -1;
    return snapshot_publish(inheritor->store, key, &result, err);
}

static bool has_files(const struct snapshot *result)
{
    return !json_is_true(json_object_get(result->about, "build_caches_only"));
}

int result_adopt(struct inheritor *inheritor, const char *key, struct error *err)
{
    CLEANUP(fd_close) int lock = -1;
    CLEANUP(snapshot_done) struct snapshot result = {0};
    if (snapshots_lock(inheritor->store, &inheritor->reporter, &lock, err) < 0)
        return -1;
    if (!snapshot_find(inheritor->store, key, &result))
        return error_set(err, ERR_NOT_FOUND, "this setup has no result yet");
    CLEANUP(snapshot_done) struct snapshot earlier = {0};
    if (!has_files(&result) && result_open(inheritor, &earlier) && has_files(&earlier))
        return 0;
    if (link_replace(inheritor->directory, INHERITOR_RESULT, path_name(result.directory)) < 0)
        return error_errno(err, "cannot write in %s", inheritor->directory);
    inheritor->result_is_due = has_files(&result);
    return inheritor_save(inheritor, err);
}

bool result_open(const struct inheritor *inheritor, struct snapshot *out)
{
    CLEANUP(string_free) char *name = link_read(inheritor->directory, INHERITOR_RESULT);
    return name && snapshot_open(inheritor->store, name, out);
}

int result_take(struct inheritor *inheritor, struct error *err)
{
    CLEANUP(snapshot_done) struct snapshot result = {0};
    CLEANUP(offers_done) struct offers offers = {0};
    if (!result_open(inheritor, &result))
        return 0;
    for (size_t kind = 0; kind < COUNT(kind_names); kind++) {
        CLEANUP(strings_done) struct strings paths = {0};
        if (json_get_strings(result.about, kind_names[kind], REQUIRED, &paths, err) < 0)
            return error_wrap(err, "%s", result.directory);
        for (size_t i = 0; i < paths.count; i++)
            *APPEND(offers.items, offers.count) =
                (struct offer){xstrdup(paths.items[i]), (enum offer_kind)kind};
    }
    CLEANUP(string_free) char *made_in = json_to_bytes(json_object_get(result.about, "root"));
    if (made_in && !strings_contain(&inheritor->aliases, made_in))
        strings_add(&inheritor->aliases, made_in);
    return intake_from_result(inheritor, result.tree, &offers,
                              json_integer_value(json_object_get(result.about, "began_s")), err);
}

bool result_find_cache(const struct snapshot *result, const char *path, char **out)
{
    CLEANUP(string_free) char *whole = xconcat(result->directory, "/home/", path);
    CLEANUP(fd_close) int cache = open_without_links(AT_FDCWD, whole);
    if (!fd_is_directory(cache))
        return false;
    *out = TAKE(whole);
    return true;
}
