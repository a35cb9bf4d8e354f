#include "executor/workspace/project_file.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "git/repo/checkout.h"

int project_file_checkout(const char *repo, char **out, struct error *err)
{
    CLEANUP(string_free) char *real = NULL;
    CLEANUP(checkouts_done) struct checkouts all = {0};
    if (file_real_path(repo, &real, err) < 0)
        return -1;
    if (!checkout_is_bare_clone(real)) {
        *out = TAKE(real);
        return 0;
    }
    if (checkouts_read(real, &all, err) < 0)
        return -1;
    const struct checkout *found = checkouts_main(&all);
    if (!found)
        return error_set(err, ERR_NOT_FOUND,
                         "no worktree of %s has its default branch, so there is no place for "
                         "a " PROJECT_FILE,
                         real);
    *out = xstrdup(found->root);
    return 0;
}

/* Or the denies would lapse while the user rebases, or has another branch, in the stand-in. */
static int gather_denies(const char *repo, const char *writ_home, struct project *out,
                         struct error *err)
{
    CLEANUP(checkouts_done) struct checkouts all = {0};
    if (checkouts_read(repo, &all, err) < 0)
        return -1;
    for (size_t i = 1; i < all.count; i++) {
        CLEANUP(project_done) struct project one = {0};
        if (project_load(all.items[i].root, writ_home, &one, err) < 0)
            return -1;
        strings_add_all(&out->deny, &one.deny);
    }
    strings_sort_unique(&out->deny);
    return 0;
}

int project_file_load(const char *repo, struct project *out, struct error *err)
{
    CLEANUP(string_free) char *checkout = NULL;
    CLEANUP(string_free) char *writ_home = NULL;
    if (home_of_writ(&writ_home, err) < 0)
        return -1;
    if (project_file_checkout(repo, &checkout, err) == 0)
        return project_load(checkout, writ_home, out, err);
    if (err->code != ERR_NOT_FOUND)
        return -1;
    return checkout_is_bare_clone(repo) ? gather_denies(repo, writ_home, out, err) : 0;
}
