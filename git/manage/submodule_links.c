#include "git/manage/submodule_links.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "git/private/runners.h"
#include "git/publish/unpublished.h"
#include "git/repo/changes.h"
#include "git/repo/history.h"

/* Is the commit there, and on none of the remotes' branches? */
static bool is_only_here(const struct git *git, const char *commit)
{
    struct error absent;
    CLEANUP(string_free) char *found = NULL;
    return git_ask(git, GIT_ARGS("rev-list", "-1", commit, "--not", "--remotes"), &found,
                   &absent) == 0 &&
           found && found[0];
}

struct offered_commit {
    const char *commit;
    char *ref; /* in the submodule's real git directory; NULL if the commit is not the worktree's */
};

static int offer_commit(struct worktree *submodule, void *argument, struct error *err)
{
    struct offered_commit *offer = argument;
    CLEANUP(git_done) struct git host = {0};
    CLEANUP(git_done) struct git helper = {0};
    if (runner_host(submodule, &host, err) < 0 || runner_private(submodule, ".", &helper, err) < 0)
        return -1;
    bool is_real = submodule_has_commit(&host, offer->commit);
    if (!is_only_here(is_real ? &host : &helper, offer->commit))
        return 0;
    if (!is_real && unpublished_import(submodule, &host, offer->commit, err) < 0)
        return -1;
    offer->ref = unpublished_kept_name(submodule->top, offer->commit);
    return git_run(&host, GIT_ARGS("update-ref", offer->ref, offer->commit), (struct git_io){0},
                   err);
}

static int refuse_if_made_inside(struct worktree *worktree, void *commit, struct error *err)
{
    CLEANUP(strings_done) struct strings places = {0};
    if (submodules_list_made(worktree, &places, err) < 0)
        return -1;
    for (size_t i = 0; i < places.count; i++) {
        CLEANUP(git_done) struct git helper = {0};
        if (runner_private(worktree, places.items[i], &helper, err) < 0)
            return -1;
        if (is_only_here(&helper, commit))
            return error_set(
                err, ERR_CONFLICT,
                "only the worker has it\n  have the worker push it, or record another");
    }
    return 0;
}

static int explain_fetch(const struct module *source, const char *directory, const char *ref,
                         struct error *err)
{
    CLEANUP(buf_done) struct buf command = {0};
    CLEANUP(string_free) char *refspec = xconcat(ref, ":", ref);
    for (const char *const *word = GIT_ARGS("git", "-C", source->root, "fetch",
                                            "--no-recurse-submodules", directory, refspec);
         *word; word++) {
        buf_add_char(&command, ' ');
        text_shell_quote(&command, *word);
    }
    return error_set(err, ERR_CONFLICT,
                     "only this worktree has it\n  to take it in:%s\n  no right was checked for "
                     "it, so look at it; then merge again, and push it before you push the base",
                     buf_text(&command));
}

static int refuse_absent(struct worktree *top, const struct module *source, const char *path,
                         const char *commit, struct error *err)
{
    CLEANUP(string_free) char *directory = path_join(top->layout.root, path);
    const struct module *module = modules_at(&top->modules, directory);
    if (!module && source)
        module = modules_find(&top->modules, source->place);
    const struct module *holder = modules_around(&top->modules, directory);
    struct offered_commit offer = {.commit = commit};
    if (module && submodule_visit(top, module, offer_commit, &offer, err) < 0)
        return -1;
    CLEANUP(string_free) char *ref = offer.ref;
    if (ref && source)
        return explain_fetch(source, module->root ? directory : module->admin, ref, err);
    if (ref)
        return error_set(err, ERR_CONFLICT,
                         "only this worktree has it\n  it is %s in %s; push it from there, and "
                         "merge again",
                         ref, directory);
    if (holder ? submodule_visit(top, holder, refuse_if_made_inside, (char *)commit, err) < 0
               : refuse_if_made_inside(top, (char *)commit, err) < 0)
        return -1;
    if (!source)
        return 0;
    return error_set(err, ERR_CONFLICT,
                     "the main checkout's copy lacks it\n  run `git fetch` in %s, and merge again",
                     source->root);
}

static int check_between(struct worktree *top, const struct modules *sources, const struct git *git,
                         const char *prefix, const char *old, const char *new, struct error *err)
{
    CLEANUP(changes_done) struct changes changes = {0};
    if (changes_between(git, old, new, &changes, err) < 0)
        return -1;
    for (const struct change *change = changes.items; change < changes.items + changes.count;
         change++) {
        if (!entry_is_gitlink(change->new))
            continue;
        const char *before = strchr(change->old, ' ') + 1;
        const char *commit = strchr(change->new, ' ') + 1;
        CLEANUP(string_free) char *path = xconcat(prefix, change->path);
        CLEANUP(string_free) char *below = xconcat(path, "/");
        CLEANUP(string_free)
        char *users_files = top->layout.main ? path_join(top->layout.main, path) : NULL;
        const struct module *source = users_files ? modules_at(sources, users_files) : NULL;
        CLEANUP(git_done) struct git users = {0};
        if (source && submodule_runner(top, source, &users, err) < 0)
            return -1;
        if (source && submodule_has_commit(&users, commit)) {
            if (check_between(top, sources, &users, below,
                              submodule_has_commit(&users, before) ? before : NULL, commit,
                              err) < 0)
                return -1;
        } else if (refuse_absent(top, source, path, commit, err) < 0) {
            return error_wrap(err, "it records the commit %.12s for the submodule %s", commit,
                              path);
        }
    }
    return 0;
}

int submodules_check_links(struct worktree *top, const char *base, const char *tip,
                           struct error *err)
{
    CLEANUP(modules_done) struct modules sources = {0};
    CLEANUP(git_done) struct git git = {0};
    CLEANUP(string_free) char *fork = NULL;
    if (submodules_list_sources(top, &sources, err) < 0 || runner_quarantine(top, &git, err) < 0 ||
        history_fork_point(&git, base, tip, &fork, err) < 0)
        return -1;
    return check_between(top, &sources, &git, "", fork, tip, err);
}
