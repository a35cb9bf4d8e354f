#include "git/repo/checkout.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo/ownership.h"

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

char *checkout_branch(const char *admin)
{
    return checkout_read_line(admin, "HEAD", "ref: ");
}

static bool is_bare(const char *directory)
{
    return checkout_has(directory, "HEAD") && checkout_has(directory, "objects") &&
           checkout_has(directory, "refs") && strcmp(path_name(directory), ".git") != 0;
}

int checkout_admin(const char *root, char **out, struct error *err)
{
    CLEANUP(string_free) char *entry = path_join(root, ".git");
    struct stat status;
    if (lstat(entry, &status) < 0) {
        if (is_bare(root))
            return error_set(err, ERR_UNSUPPORTED,
                             "%s is a bare repository, which Writ does not support; use a clone "
                             "that has a main checkout",
                             root);
        *out = NULL;
        return 0;
    }
    if (S_ISDIR(status.st_mode)) {
        *out = checkout_has(entry, "HEAD") ? TAKE(entry) : NULL;
        return 0;
    }
    if (!S_ISREG(status.st_mode))
        return error_set(err, ERR_UNSUPPORTED,
                         "%s is a symbolic link or a special file, which Writ does not support; "
                         "replace it with a file that says `gitdir: PATH`",
                         entry);

    CLEANUP(string_free) char *target = checkout_read_line(root, ".git", "gitdir: ");
    CLEANUP(string_free) char *admin = target ? checkout_resolve(root, target) : NULL;
    if (!admin || !checkout_has(admin, "HEAD"))
        return error_set(err, ERR_NOT_FOUND,
                         "%s names no git directory; if the repository has moved, run `git "
                         "worktree repair` in it",
                         entry);
    *out = TAKE(admin);
    return 0;
}

static void add_linked(struct checkouts *all, const char *ours, const char *admins, const char *id)
{
    CLEANUP(string_free) char *admin = path_join(admins, id);
    CLEANUP(string_free) char *entry = checkout_read_line(admin, "gitdir", "");
    if (!entry)
        return;
    CLEANUP(string_free) char *root = path_parent(entry);
    const char *name = path_below(ours, root);
    /* The usual case needs no resolving, which counts when there are dozens. */
    if (!name || strchr(name, '/')) {
        char *real = checkout_resolve(admin, root);
        free(root);
        root = real;
        name = path_below(ours, root);
    }
    struct checkout *checkout = APPEND(all->items, all->count);
    checkout->name = xstrdup(name && name[0] && !strchr(name, '/') ? name : id);
    checkout->root = TAKE(root);
    checkout->admin = TAKE(admin);
}

int checkouts_read(const char *repo, struct checkouts *out, struct error *err)
{
    char *common = NULL;
    if (checkout_admin(repo, &common, err) < 0)
        return -1;
    CLEANUP(checkouts_done) struct checkouts all = {0};
    *APPEND(all.items, all.count) = (struct checkout){xstrdup("."), xstrdup(repo), common};

    if (common && ownership_require(repo, common, err) < 0)
        return -1;
    if (common && checkout_has(common, "commondir"))
        return error_set(err, ERR_USAGE, "%s is a linked worktree; name its main checkout", repo);
    if (common) {
        CLEANUP(string_free) char *admins = path_join(common, "worktrees");
        CLEANUP(strings_done) struct strings ids = {0};
        if (directory_list(admins, &ids, err) < 0)
            return -1;
        strings_sort_unique(&ids);
        CLEANUP(string_free) char *beside = xasprintf("%s" CHECKOUT_SUFFIX, repo);
        CLEANUP(string_free) char *ours = ids.count ? checkout_resolve("/", beside) : NULL;
        for (size_t i = 0; i < ids.count; i++)
            add_linked(&all, ours, admins, ids.items[i]);
    }
    *out = all;
    all = (struct checkouts){0};
    return 0;
}

const struct checkout *checkouts_find(const struct checkouts *all, const char *name)
{
    const struct checkout *found = NULL;
    for (size_t i = 0; i < all->count; i++) {
        const struct checkout *checkout = &all->items[i];
        /* Git's own names are unique, so of two namesakes the one it calls otherwise is ours. */
        if (strcmp(checkout->name, name) == 0 &&
            (!found || strcmp(path_name(checkout->admin), name) != 0))
            found = checkout;
    }
    return found;
}

const struct checkout *checkouts_on_branch(const struct checkouts *all, const char *branch)
{
    for (size_t i = all->is_bare ? 1 : 0; i < all->count; i++) {
        CLEANUP(string_free) char *current = checkout_branch(all->items[i].admin);
        if (current && strcmp(current, branch) == 0)
            return &all->items[i];
    }
    return NULL;
}

const struct checkout *checkouts_main(const struct checkouts *all)
{
    if (!all->is_bare)
        return &all->items[0];
    CLEANUP(string_free) char *branch = checkout_branch(all->items[0].admin);
    const struct checkout *found = branch ? checkouts_on_branch(all, branch) : NULL;
    return found && checkout_has(found->root, ".git") ? found : NULL;
}

void checkouts_done(struct checkouts *all)
{
    for (size_t i = 0; i < all->count; i++) {
        free(all->items[i].name);
        free(all->items[i].root);
        free(all->items[i].admin);
    }
    free(all->items);
    *all = (struct checkouts){0};
}
