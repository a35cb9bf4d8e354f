#include "git/repo/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo/beneath.h"
#include "git/repo/checkout.h"
#include "git/repo/git.h"
#include "git/repo/optional.h"

#define SMALL_FILE_BYTES (1 << 20)
#define WORK_TREE "\n\tworktree = "
#define GITFILE "gitdir: "

/* core.worktree, as git writes it. NULL if it is not set. */
static char *read_work_tree(const char *admin, const char *name)
{
    struct error ignored;
    CLEANUP(string_free) char *path = path_join(admin, name);
    CLEANUP(buf_done) struct buf config = {0};
    if (file_read(path, SMALL_FILE_BYTES, &config, &ignored) < 0)
        return NULL;
    const char *at = strstr(buf_text(&config), WORK_TREE);
    if (!at)
        return NULL;
    CLEANUP(buf_done) struct buf value = {0};
    for (at += strlen(WORK_TREE); *at && *at != '\n' && *at != '\r'; at++) {
        if (*at == '\\' && at[1])
            buf_add(&value, *++at == 't' ? "\t" : *at == 'n' ? "\n" : at, 1);
        else if (*at != '"')
            buf_add_char(&value, *at);
    }
    CLEANUP(string_free)
    char *joined =
        buf_text(&value)[0] == '/' ? buf_take(&value) : path_join(admin, buf_text(&value));
    return path_normalize(joined);
}

/* The way to it is among a worker's files, so no link is followed. */
static bool leads_to(const char *directory, const char *admin)
{
    struct error ignored;
    CLEANUP(string_free) char *entry = path_join(directory, ".git");
    CLEANUP(buf_done) struct buf text = {0};
    if (beneath_read_path(entry, SMALL_FILE_BYTES, &text, &ignored) < 0 ||
        !text_starts_with(buf_text(&text), GITFILE))
        return false;
    CLEANUP(string_free) char *given = span_dup(span_trim(span_of(text.data + strlen(GITFILE))));
    CLEANUP(string_free) char *target = checkout_resolve(directory, given);
    return strcmp(target, admin) == 0;
}

void modules_add(struct modules *all, const char *place, const char *admin, const char *root)
{
    *APPEND(all->items, all->count) =
        (struct module){xstrdup(place), xstrdup(admin), xstrdup_optional(root)};
}

/* A submodule's name may have slashes, so its git directory can be at any depth. */
static int search(const char *directory, const char *root, const char *place, struct modules *out,
                  struct error *err)
{
    struct stat status;
    if (lstat(directory, &status) < 0 || !S_ISDIR(status.st_mode))
        return 0;
    CLEANUP(strings_done) struct strings names = {0};
    if (checkout_has(directory, "HEAD") && checkout_has(directory, "config")) {
        CLEANUP(string_free) char *files = read_work_tree(directory, "config");
        if (!files)
            files = read_work_tree(directory, "config.worktree");
        const char *below = files ? path_below(root, files) : NULL;
        modules_add(out, place, directory,
                    below && below[0] && leads_to(files, directory) ? files : NULL);
        strings_add(&names, "modules");
    } else if (directory_list(directory, &names, err) < 0) {
        return -1;
    }
    strings_sort_unique(&names);
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *below = path_join(directory, names.items[i]);
        CLEANUP(string_free) char *place_below = path_join(place, names.items[i]);
        if (search(below, root, place_below, out, err) < 0)
            return -1;
    }
    return 0;
}

int modules_read(const char *admin, const char *root, const char *prefix, struct modules *out,
                 struct error *err)
{
    CLEANUP(string_free) char *directory = path_join(admin, "modules");
    return search(directory, root, prefix, out, err);
}

const struct module *modules_find(const struct modules *all, const char *place)
{
    for (size_t i = 0; i < all->count; i++)
        if (strcmp(all->items[i].place, place) == 0)
            return &all->items[i];
    return NULL;
}

const struct module *modules_at(const struct modules *all, const char *root)
{
    for (size_t i = 0; i < all->count; i++)
        if (optional_equal(all->items[i].root, root))
            return &all->items[i];
    return NULL;
}

const struct module *modules_around(const struct modules *all, const char *path)
{
    for (size_t i = all->count; i-- > 0;) {
        const char *below = all->items[i].root ? path_below(all->items[i].root, path) : NULL;
        if (below && below[0])
            return &all->items[i];
    }
    return NULL;
}

static bool may_hold_objects(const char *path)
{
    return !path_below("objects/info", path);
}

static int list_objects(int admin, struct strings *out, struct error *err)
{
    CLEANUP(strings_done) struct strings files = {0};
    if (beneath_walk(admin, "objects", may_hold_objects, &files, NULL, err) < 0)
        return -1;
    for (size_t i = 0; i < files.count; i++)
        for (const char *const *pattern =
                 GIT_ARGS("objects/[0-9a-f]?/[0-9a-f]*", "objects/pack/*.pack",
                          "objects/pack/*.idx", "objects/pack/*.promisor");
             *pattern; pattern++)
            if (fnmatch(*pattern, files.items[i], FNM_PATHNAME | FNM_PERIOD) == 0)
                strings_add(out, files.items[i]);
    return 0;
}

void modules_link_objects(const char *source, int admin)
{
    struct error only_borrowed;
    CLEANUP(fd_close) int from = open(source, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(strings_done) struct strings files = {0};
    (void)!list_objects(from, &files, &only_borrowed);
    for (size_t i = 0; i < files.count; i++) {
        const char *name = files.items[i];
        CLEANUP(string_free) char *directory = path_parent(name);
        if (linkat(from, name, admin, name, 0) < 0 && errno == ENOENT &&
            beneath_make_directory(admin, directory, &only_borrowed) == 0)
            (void)!linkat(from, name, admin, name, 0);
    }
}

bool modules_hold_objects(const char *admin)
{
    struct error unknown;
    CLEANUP(modules_done) struct modules all = {0};
    if (modules_read(admin, "/", "modules", &all, &unknown) < 0)
        return true;
    for (size_t i = 0; i < all.count; i++) {
        CLEANUP(fd_close) int top = open(all.items[i].admin, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        CLEANUP(strings_done) struct strings files = {0};
        struct stat status;
        if (top < 0 || list_objects(top, &files, &unknown) < 0)
            return true;
        for (size_t j = 0; j < files.count; j++)
            if (!beneath_stat(top, files.items[j], &status) || status.st_nlink == 1)
                return true;
    }
    return false;
}

void modules_done(struct modules *all)
{
    for (size_t i = 0; i < all->count; i++) {
        free(all->items[i].place);
        free(all->items[i].admin);
        free(all->items[i].root);
    }
    free(all->items);
    *all = (struct modules){0};
}
