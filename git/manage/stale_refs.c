#include "git/manage/stale_refs.h"

#include "base/alloc.h"
#include "base/path.h"
#include "git/manage/existing.h"
#include "git/private/runners.h"
#include "git/repo/real_refs.h"

struct drop_request {
    const struct refs *candidates;
    bool only_merged;
    bool dry_run;
    struct strings *dropped;
};

static int drop_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct drop_request *request = argument;
    CLEANUP(string_free) char *branch = checkout_branch(&worktree->checkouts, worktree->common);
    CLEANUP(string_free) char *tip = NULL;
    CLEANUP(git_done) struct git host = {0};
    CLEANUP(buf_done) struct buf commands = {0};
    if ((branch && real_refs_resolve(&worktree->checkouts, branch, &tip, err) < 0) ||
        runner_host(worktree, &host, err) < 0)
        return -1;
    for (size_t i = 0; i < request->candidates->count; i++) {
        const struct ref *ref = &request->candidates->items[i];
        bool stays = request->only_merged && !tip;
        if (request->only_merged && tip &&
            git_run(&host, GIT_ARGS("merge-base", "--is-ancestor", ref->value, tip),
                    (struct git_io){.said_no = &stays}, err) < 0)
            return -1;
        if (stays)
            continue;
        buf_printf(&commands, "delete %s %s\n", ref->name, ref->value);
        strings_add(request->dropped, ref->name);
    }
    if (request->dry_run || commands.len == 0)
        return 0;
    return git_run(&host, GIT_ARGS("update-ref", "--no-deref", "--stdin"),
                   (struct git_io){.input = buf_span(&commands)}, err);
}

static bool may_hold_ours(const char *path)
{
    return path_below(path, "refs/writ") || path_below("refs/writ", path);
}

int stale_refs_drop(const struct worktree_options *options, const char *id, bool dry_run,
                    struct strings *out, struct error *err)
{
    CLEANUP(string_free)
    char *prefix = id ? path_join("refs/writ/keep", id) : xstrdup("refs/writ/kept");
    CLEANUP(checkouts_done) struct checkouts checkouts = {0};
    struct error no_repository;
    CLEANUP(refs_done) struct refs all = {0};
    CLEANUP(refs_done) struct refs candidates = {0};
    if (checkouts_read(options->repo, &checkouts, &no_repository) == 0 &&
        checkouts.items[0].admin && real_refs_read(&checkouts, may_hold_ours, &all, err) < 0)
        return -1;
    for (size_t i = 0; i < all.count; i++)
        if (path_below(prefix, all.items[i].name) && refs_is_object_id(span_of(all.items[i].value)))
            refs_add(&candidates, all.items[i].name, all.items[i].value);
    if (candidates.count == 0)
        return 0;

    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    struct worktree_options main_checkout = *options;
    main_checkout.name = ".";
    if (worktree_open_existing(&main_checkout, &worktree, err) < 0)
        return -1;
    return worktree_locked(worktree, drop_locked,
                           &(struct drop_request){&candidates, !id, dry_run, out}, err);
}
