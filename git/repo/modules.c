#include "git/repo/modules.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo/beneath.h"
#include "git/repo/checkout.h"

#define SMALL_FILE_BYTES (1 << 20)
#define WORK_TREE "\n\tworktree = "
#define GITFILE "gitdir: "

/* core.worktree, as git writes it. NULL if it is not set. */
static char *read_work_tree(const char *admin)
{
    struct error ignored;
    CLEANUP(string_free) char *path = path_join(admin, "config");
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

/* A submodule's name may have slashes, so its git directory can be at any depth. */
static int search(const char *top, const char *root, const char *place, struct modules *out,
                  struct error *err)
{
    struct stat status;
    CLEANUP(string_free) char *directory = path_join(top, place);
    if (lstat(directory, &status) < 0 || !S_ISDIR(status.st_mode))
        return 0;
    CLEANUP(strings_done) struct strings names = {0};
    if (checkout_has(directory, "HEAD") && checkout_has(directory, "config")) {
        CLEANUP(string_free) char *files = read_work_tree(directory);
        const char *below = files ? path_below(root, files) : NULL;
        bool is_there = below && below[0] && leads_to(files, directory);
        *APPEND(out->items, out->count) =
            (struct module){xstrdup(place), xstrdup(directory), is_there ? TAKE(files) : NULL};
        strings_add(&names, "modules");
    } else if (directory_list(directory, &names, err) < 0) {
        return -1;
    }
    strings_sort_unique(&names);
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *below = path_join(place, names.items[i]);
        if (search(top, root, below, out, err) < 0)
            return -1;
    }
    return 0;
}

int modules_read(const char *admin, const char *root, struct modules *out, struct error *err)
{
    return search(admin, root, "modules", out, err);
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
