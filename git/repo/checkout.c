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
#include "git/repo/beneath.h"
#include "git/repo/optional.h"
#include "git/repo/ownership.h"
#include "git/repo/real_refs.h"

#define CONFIG_MAX_BYTES (16 << 20)

/* In the git directory of the worktree that last had a bare clone's default branch. */
#define MAIN_MARK "writ-main"

char *checkout_branch(const struct checkouts *all, const char *admin)
{
    if (!real_refs_are_tables(all))
        return checkout_read_line(admin, "HEAD", "ref: ");
    struct error ignored;
    char path[FD_PATH_BYTES];
    CLEANUP(fd_close) int refs = real_refs_open(all, admin, &ignored);
    return refs < 0 ? NULL : checkout_read_line(fd_path(refs, path), "HEAD", "ref: ");
}

/* Git writes this setting itself, so a look at the lines saves a process in every run. */
static bool says_bare(const char *common, const char *name)
{
    struct error ignored;
    CLEANUP(string_free) char *path = path_join(common, name);
    CLEANUP(buf_wipe) struct buf text = {0};
    if (beneath_read_path(path, CONFIG_MAX_BYTES, &text, &ignored) < 0)
        return false;
    bool in_core = false;
    bool is_bare = false;
    struct span rest = buf_span(&text);
    for (struct span line, key; span_next(&rest, '\n', &line);) {
        line = span_trim(line);
        if (span_starts_with(line, "["))
            in_core = span_starts_with(line, "[core]");
        else if (in_core && span_next(&line, '=', &key) && span_equals(span_trim(key), "bare"))
            is_bare = span_starts_with(span_trim(line), "true");
    }
    return is_bare;
}

static bool is_bare(const char *common)
{
    return says_bare(common, "config") || says_bare(common, "config.worktree");
}

int checkout_admin(const char *root, char **out, struct error *err)
{
    CLEANUP(string_free) char *entry = path_join(root, ".git");
    struct stat status;
    if (lstat(entry, &status) < 0) {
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

int checkout_common(const char *root, char **out, struct error *err)
{
    if (checkout_admin(root, out, err) < 0)
        return -1;
    if (*out || !checkout_has(root, "HEAD") || !checkout_has(root, "objects") ||
        !checkout_has(root, "refs") || strcmp(path_name(root), ".git") == 0)
        return 0;
    if (!is_bare(root))
        return error_set(err, ERR_UNSUPPORTED,
                         "%s is a git directory, and no bare clone; change to its checkout", root);
    *out = xstrdup(root);
    return 0;
}

bool checkout_is_bare_clone(const char *repo)
{
    struct error refused_later;
    CLEANUP(string_free) char *common = NULL;
    return checkout_common(repo, &common, &refused_later) == 0 && common && is_bare(common);
}

int checkout_require_apart(const struct checkouts *all, const struct checkout *checkout,
                           struct error *err)
{
    static const char *const places[] = {"worktrees", "hooks", "info",    "objects", "refs",
                                         "reftable",  "logs",  "modules", "lfs"};
    const char *relative = checkout->admin ? path_below(all->items[0].admin, checkout->root) : NULL;
    for (size_t i = 0; relative && i < COUNT(places); i++)
        if (path_below(places[i], relative))
            return error_set(err, ERR_UNSUPPORTED,
                             "the worktree %s is among git's own files, which no run may write; "
                             "add one elsewhere",
                             checkout->root);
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
    if (checkout_common(repo, &common, err) < 0)
        return -1;
    CLEANUP(checkouts_done) struct checkouts all = {0};
    *APPEND(all.items, all.count) = (struct checkout){xstrdup("."), xstrdup(repo), common};

    if (common && ownership_require(repo, common, err) < 0)
        return -1;
    if (common && checkout_has(common, "commondir"))
        return error_set(err, ERR_USAGE, "%s is a linked worktree; name its main checkout", repo);
    if (common) {
        all.is_bare = is_bare(common);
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
        CLEANUP(string_free) char *current = checkout_branch(all, all->items[i].admin);
        if (current && strcmp(current, branch) == 0)
            return &all->items[i];
    }
    return NULL;
}

bool checkouts_have_worktree(const struct checkouts *all)
{
    for (size_t i = 1; i < all->count; i++) {
        struct error ignored;
        CLEANUP(string_free) char *admin = NULL;
        if (checkout_admin(all->items[i].root, &admin, &ignored) == 0 &&
            optional_equal(admin, all->items[i].admin))
            return true;
    }
    return false;
}

static const struct checkout *find_marked(const struct checkouts *all)
{
    for (size_t i = 1; i < all->count; i++)
        if (checkout_has(all->items[i].admin, MAIN_MARK))
            return &all->items[i];
    return NULL;
}

/* One that Writ made is a worker's again when it leaves the branch. */
static void move_mark(const struct checkouts *all, const struct checkout *holder)
{
    if (checkout_has(holder->admin, MAIN_MARK))
        return;
    CLEANUP(string_free) char *beside = xconcat(all->items[0].root, CHECKOUT_SUFFIX);
    CLEANUP(string_free) char *ours = checkout_resolve("/", beside);
    if (path_below(ours, holder->root))
        return;
    for (size_t i = 1; i < all->count; i++) {
        CLEANUP(string_free) char *mark = path_join(all->items[i].admin, MAIN_MARK);
        if (&all->items[i] == holder)
            mknod(mark, S_IFREG | 0644, 0);
        else
            unlink(mark);
    }
}

const struct checkout *checkouts_main(const struct checkouts *all)
{
    if (!all->is_bare)
        return &all->items[0];
    /* To read its branches may take a git, which would obey its config. */
    if (!checkouts_have_worktree(all))
        return NULL;
    CLEANUP(string_free) char *branch = checkout_branch(all, all->items[0].admin);
    const struct checkout *found = branch ? checkouts_on_branch(all, branch) : NULL;
    if (found)
        move_mark(all, found);
    else
        found = find_marked(all);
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
