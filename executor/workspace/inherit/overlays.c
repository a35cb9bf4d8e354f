#include "executor/workspace/inherit/overlays.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/repo/checkout.h"
#include "tokens/secret.h"

#define OVERLAYS "/" INHERIT_DIRECTORY "/overlays"
#define ID_BYTES 8

void overlays_read(const char *state, struct overlays *out)
{
    struct error ignored;
    CLEANUP(string_free) char *all = xconcat(state, OVERLAYS);
    CLEANUP(strings_done) struct strings names = {0};
    overlays_done(out);
    (void)!directory_list(all, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *directory = path_join(all, names.items[i]);
        CLEANUP(string_free) char *path = link_read(directory, "at");
        CLEANUP(string_free) char *lower = link_read(directory, "lower");
        if (!path || !lower)
            continue;
        struct overlay *overlay = APPEND(out->items, out->count);
        overlay->path = TAKE(path);
        CLEANUP(string_free) char *joined = path_join(directory, lower);
        overlay->lower = path_normalize(joined);
        overlay->upper = path_join(directory, "upper");
        overlay->is_included = checkout_has(directory, "included");
        overlay->directory = TAKE(directory);
    }
}

int overlays_add(const char *state, const char *path, const char *lower, bool is_included,
                 struct error *err)
{
    struct stat status;
    CLEANUP(string_free) char *id = secret_random_hex(ID_BYTES);
    CLEANUP(string_free) char *directory = xconcat(state, OVERLAYS "/", id);
    if (directory_make(directory, err) < 0)
        return -1;
    /* Relative, so that $WRIT_HOME can move. The state is worktrees/ID in it. */
    CLEANUP(string_free) char *states = path_parent(state);
    CLEANUP(string_free) char *writ_home = path_parent(states);
    CLEANUP(string_free) char *text = path_join("../../../../..", path_below(writ_home, lower));
    /* The label comes last, since without it there is no overlay. */
    CLEANUP(fd_close) int top = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (stat(lower, &status) < 0 || mkdirat(top, "upper", 0700) < 0 ||
        fchmodat(top, "upper", status.st_mode & 0777, 0) < 0 ||
        (is_included && mknodat(top, "included", S_IFREG | 0600, 0) < 0) ||
        symlinkat(text, top, "lower") < 0 || symlinkat(path, top, "at") < 0)
        return error_errno(err, "cannot create %s", directory);
    return 0;
}

const struct overlay *overlays_find(const struct overlays *overlays, const char *path)
{
    for (size_t i = 0; i < overlays->count; i++)
        if (path_below(overlays->items[i].path, path))
            return &overlays->items[i];
    return NULL;
}

void overlay_move(const struct overlay *overlay, const char *path)
{
    (void)!link_replace(overlay->directory, "at", path);
}

bool overlay_has_changes(const struct overlay *overlay)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    return directory_list(overlay->upper, &names, &ignored) < 0 || names.count > 0;
}

void overlay_drop(const struct overlay *overlay)
{
    struct error it_goes_with_the_state;
    CLEANUP(string_free) char *label = path_join(overlay->directory, "at");
    if (unlink(label) == 0)
        (void)!tree_remove(overlay->directory, &it_goes_with_the_state);
}

void overlays_done(struct overlays *overlays)
{
    for (size_t i = 0; i < overlays->count; i++) {
        free(overlays->items[i].directory);
        free(overlays->items[i].path);
        free(overlays->items[i].lower);
        free(overlays->items[i].upper);
    }
    free(overlays->items);
    *overlays = (struct overlays){0};
}
