#include "git/manage/leftovers.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/manage/existing.h"
#include "git/manage/unpublished.h"
#include "git/private/runners.h"
#include "git/private/submodules/submodules.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"
#include "git/repo/repository.h"

#define PATH_MAX_BYTES 4096

static bool is_absent(const char *path)
{
    return access(path, F_OK) < 0 && errno == ENOENT;
}

static enum whereabouts find_root(const char *state)
{
    struct error ignored;
    CLEANUP(buf_done) struct buf root = {0};
    CLEANUP(string_free) char *note = path_join(state, STATE_ROOT);
    bool is_known = file_read(note, PATH_MAX_BYTES, &root, &ignored) == 0 && root.len > 0;
    return is_known && is_absent(buf_text(&root)) ? WHEREABOUTS_UNREACHABLE : WHEREABOUTS_PRESENT;
}

static char *find_repo(const char *admin)
{
    CLEANUP(string_free) char *above = path_parent(admin);
    CLEANUP(string_free)
    char *common =
        strcmp(path_name(admin), ".git") != 0 && strcmp(path_name(above), "worktrees") == 0
            ? path_parent(above)
            : xstrdup(admin);
    return repository_of_common(common);
}

bool leftover_may_hold_commits(const char *state)
{
    struct error unknown;
    CLEANUP(record_done) struct record record = {0};
    CLEANUP(fd_close) int top = open(state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(fd_close) int private = openat(top, "git", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (private < 0)
        return errno != ENOENT;
    CLEANUP(string_free) char *states = path_join(state, SUBMODULE_STATES);
    CLEANUP(strings_done) struct strings ids = {0};
    if (record_load(state, &record, &unknown) < 0 || directory_list(states, &ids, &unknown) < 0)
        return true;
    for (size_t i = 0; i < ids.count; i++) {
        CLEANUP(string_free) char *submodule = path_join(states, ids.items[i]);
        if (leftover_may_hold_commits(submodule))
            return true;
    }
    return record.intent_new || unpublished_may_exist(top, private, record.synced);
}

void leftover_read(const char *state, struct leftover *out)
{
    struct error ignored;
    CLEANUP(record_done) struct record record = {0};
    *out = (struct leftover){0};
    if (record_load(state, &record, &ignored) < 0)
        return;
    if (!record.admin) {
        out->whereabouts = find_root(state);
        return;
    }
    out->repo = find_repo(record.admin);
    CLEANUP(string_free) char *id = state_read_id(record.admin);
    if (optional_equal(id, path_name(state)) || (!id && !is_absent(record.admin)))
        return;
    /* A new clone may stand where a repository was that has only moved. */
    CLEANUP(string_free)
    char *pins = out->repo ? xconcat("refs/writ/keep/", path_name(state), "/synced") : NULL;
    CLEANUP(checkouts_done) struct checkouts all = {0};
    CLEANUP(string_free) char *pinned = NULL;
    bool knows_it = out->repo && checkouts_read(out->repo, &all, &ignored) == 0 &&
                    all.items[0].admin && real_refs_resolve(&all, pins, &pinned, &ignored) == 0 &&
                    pinned;
    out->whereabouts = knows_it ? WHEREABOUTS_REMOVED : WHEREABOUTS_UNREACHABLE;
    out->may_hold_commits = leftover_may_hold_commits(state);
}

void leftover_done(struct leftover *leftover)
{
    string_free(&leftover->repo);
}

struct request {
    const struct refs *candidates;
    bool only_merged;
    bool dry_run;
    struct strings *dropped;
};

static int drop_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct request *request = argument;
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

int leftover_drop_refs(const struct worktree_options *options, const char *id, bool dry_run,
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
    return worktree_locked(worktree, drop_locked, &(struct request){&candidates, !id, dry_run, out},
                           err);
}
