#include "executor/workspace/layer/layer_listing.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/workspace/layer/private_layer.h"
#include "git/repo/checkout.h"

static bool is_git_directory(const char *location)
{
    struct stat status;
    return lstat(location, &status) == 0 && S_ISDIR(status.st_mode) &&
           checkout_has(location, "HEAD") && checkout_has(location, "objects");
}

static void add(struct layer_listing *out, const char *path, const char *location)
{
    *APPEND(out->items, out->count) =
        (struct layer_entry){xstrdup(path), xstrdup(location), is_git_directory(location)};
}

/* False if some of it cannot be read. The limit on a path's length bounds the depth. */
static bool add_repositories(const char *path, const char *location, struct layer_listing *out)
{
    struct stat status;
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    if (lstat(location, &status) < 0)
        return errno == ENOENT;
    if (is_git_directory(location)) {
        add(out, path, location);
        return true;
    }
    bool is_whole = !S_ISDIR(status.st_mode) || directory_list(location, &names, &ignored) == 0;
    strings_sort_unique(&names);
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *inner_path = path_join(path, names.items[i]);
        CLEANUP(string_free) char *inner_location = path_join(location, names.items[i]);
        is_whole &= add_repositories(inner_path, inner_location, out);
    }
    return is_whole;
}

void layer_listing_read(const char *state, struct layer_listing *out)
{
    CLEANUP(private_layer_done) struct private_layer layer = {state, .root = "/"};
    private_layer_read(&layer);
    for (const struct layered *item = layer.items; item < layer.items + layer.count; item++) {
        struct stat status;
        if (lstat(item->content, &status) < 0)
            continue;
        if (!is_git_directory(item->content))
            add(out, item->path + 1, item->content);
        add_repositories(item->path + 1, item->content, out);
    }
    struct error none;
    CLEANUP(string_free) char *shelter = path_join(state, LAYER_SUBMODULES);
    CLEANUP(strings_done) struct strings numbers = {0};
    (void)!directory_list(shelter, &numbers, &none);
    for (size_t i = 0; i < numbers.count; i++) {
        CLEANUP(string_free) char *modules = path_join(shelter, numbers.items[i]);
        add_repositories(".git/modules", modules, out);
    }
}

bool layer_may_hold_repository(const char *location)
{
    CLEANUP(layer_listing_done) struct layer_listing found = {0};
    return !add_repositories(".", location, &found) || found.count > 0;
}

void layer_listing_done(struct layer_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        free(listing->items[i].path);
        free(listing->items[i].location);
    }
    free(listing->items);
    *listing = (struct layer_listing){0};
}
