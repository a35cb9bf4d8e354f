#include "git/repo/repository.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo/optional.h"
#include "git/repo/ownership.h"
#include "git/repo/refs.h"

static bool has_common(const char *root, const char *common)
{
    struct error ignored;
    CLEANUP(string_free) char *found = NULL;
    return checkout_common(root, &found, &ignored) == 0 && optional_equal(found, common);
}

char *repository_of_common(const char *common)
{
    CLEANUP(string_free) char *parent = path_parent(common);
    if (has_common(parent, common))
        return TAKE(parent);
    return has_common(common, common) ? xstrdup(common) : NULL;
}

/* The main checkout of the repository that has the checkout `root`. */
static int find_main(const char *root, const char *admin, char **repo, struct error *err)
{
    CLEANUP(string_free) char *pointer = checkout_read_line(admin, "commondir", "");
    if (!pointer && strcmp(root, admin) != 0) {
        *repo = xstrdup(root);
        return 0;
    }
    CLEANUP(string_free) char *common = checkout_resolve(admin, pointer ? pointer : ".");
    CLEANUP(string_free) char *known = repository_of_common(common);
    if (known) {
        *repo = TAKE(known);
        return 0;
    }

    /* A separate git directory does not say where its checkout is, but our own naming does. */
    CLEANUP(string_free) char *guess = path_parent(root);
    CLEANUP(string_free) char *guess_admin = NULL;
    if (text_ends_with(guess, CHECKOUT_SUFFIX)) {
        guess[strlen(guess) - strlen(CHECKOUT_SUFFIX)] = '\0';
        if (checkout_admin(guess, &guess_admin, err) < 0)
            return -1;
    }
    if (!guess_admin || strcmp(guess_admin, common) != 0)
        return error_set(
            err, ERR_UNSUPPORTED,
            "%s is a worktree of the separate git directory %s; name its main checkout with --repo",
            root, common);
    *repo = TAKE(guess);
    return 0;
}

int repository_find(const char *directory, char **repo, struct error *err)
{
    CLEANUP(string_free) char *start = NULL;
    if (file_real_path(directory, &start, err) < 0)
        return -1;
    CLEANUP(string_free) char *root = xstrdup(start);
    for (;;) {
        CLEANUP(string_free) char *admin = NULL;
        if (checkout_common(root, &admin, err) < 0)
            return -1;
        if (admin)
            return ownership_require(root, admin, err) < 0 ? -1 : find_main(root, admin, repo, err);
        if (strcmp(root, "/") == 0)
            break;
        char *parent = path_parent(root);
        free(root);
        root = parent;
    }
    *repo = TAKE(start);
    return 0;
}

int repository_checkout_at(const struct checkouts *all, const char *directory,
                           const struct checkout **out, struct error *err)
{
    CLEANUP(string_free) char *real = NULL;
    if (file_real_path(directory, &real, err) < 0)
        return -1;

    const struct checkout *innermost = NULL;
    for (size_t i = all->is_bare ? 1 : 0; i < all->count; i++)
        if (path_below(all->items[i].root, real) &&
            (!innermost || strlen(all->items[i].root) > strlen(innermost->root)))
            innermost = &all->items[i];
    if (!innermost)
        return error_set(err, ERR_NOT_FOUND, "%s is in no worktree of %s; name one with --worktree",
                         real, all->items[0].root);
    CLEANUP(string_free) char *home = NULL;
    if (home_of_user(&home, err) == 0 && path_below(innermost->root, home))
        return error_set(err, ERR_DENIED,
                         "refused: the worktree would be %s, and so your whole home\n  change to "
                         "a project's directory, or pass --worktree . if you mean that",
                         innermost->root);
    const struct checkout *named = checkouts_find(all, innermost->name);
    if (named != innermost)
        return error_set(err, ERR_CONFLICT,
                         "the worktrees %s and %s are both called %s; move the second with `git "
                         "worktree move`",
                         innermost->root, named->root, innermost->name);
    *out = innermost;
    return 0;
}

int repository_worktree_at(const char *repo, const char *directory, char **name, struct error *err)
{
    CLEANUP(checkouts_done) struct checkouts all = {0};
    const struct checkout *found = NULL;
    if (checkouts_read(repo, &all, err) < 0 ||
        repository_checkout_at(&all, directory, &found, err) < 0)
        return -1;
    *name = xstrdup(found->name);
    return 0;
}

char *repository_worktree_branch(const char *repo, const char *name)
{
    CLEANUP(checkouts_done) struct checkouts all = {0};
    struct error ignored;
    if (checkouts_read(repo, &all, &ignored) < 0)
        return NULL;
    const struct checkout *checkout = checkouts_find(&all, name);
    if (!checkout || checkout == &all.items[0])
        return NULL;
    CLEANUP(string_free) char *branch = checkout_branch(&all, checkout->admin);
    return branch && text_starts_with(branch, REFS_BRANCHES) ? xstrdup(refs_short_name(branch))
                                                             : NULL;
}
