#include "git/private/setup/create.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/keyed/filter.h"
#include "git/private/base_branch.h"
#include "git/private/partial.h"
#include "git/private/private.h"
#include "git/private/runners.h"
#include "git/private/setup/smudge.h"
#include "git/repo/beneath.h"
#include "git/repo/optional.h"
#include "git/repo/ownership.h"
#include "git/repo/real_refs.h"

#define NAME_MAX_BYTES 100
#define UNFINISHED "writ is creating this worktree"
#define START_FILE "writ-start"
#define RENAME_ATTEMPTS 3

/* It must serve as a directory and as part of a branch. */
static int check_name(const char *name, struct error *err)
{
    bool valid = name[0] && !strchr(".-", name[0]) && strlen(name) <= NAME_MAX_BYTES &&
                 !strstr(name, "..") && !text_ends_with(name, ".") &&
                 !text_ends_with(name, ".lock");
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        valid = valid && (isalnum(*at) || *at >= 0x80 || strchr("._-+", *at));
    if (valid)
        return 0;
    return error_set(
        err, ERR_USAGE,
        "\"%s\" cannot name a new worktree; use up to %d letters, digits, dots, dashes "
        "and underscores, as in a branch",
        name, NAME_MAX_BYTES);
}

static int make_root(const char *beside, const char *name, char **out, struct error *err)
{
    CLEANUP(string_free) char *parent = NULL;
    if (mkdir(beside, 0777) < 0 && errno != EEXIST)
        return error_errno(err, "cannot create %s", beside);
    if (ownership_require_unsquatted(beside, err) < 0 || file_real_path(beside, &parent, err) < 0)
        return -1;
    CLEANUP(string_free) char *root = path_join(parent, name);
    struct stat status;
    if ((mkdir(root, 0777) < 0 && errno != EEXIST) || lstat(root, &status) < 0)
        return error_errno(err, "cannot create %s", root);

    /* An interrupted attempt may have left its .git file. */
    CLEANUP(strings_done) struct strings names = {0};
    if (S_ISDIR(status.st_mode) && directory_list(root, &names, err) < 0)
        return -1;
    CLEANUP(string_free) char *leftover = checkout_read_line(root, ".git", "gitdir: ");
    if (!S_ISDIR(status.st_mode) ||
        names.count > (leftover && !checkout_has(leftover, ".") ? 1 : 0))
        return error_set(err, ERR_CONFLICT,
                         "%s exists and is not a worktree; move it away or choose another name",
                         root);
    *out = TAKE(root);
    return 0;
}

static int write_line(const char *directory, const char *name, const char *first,
                      const char *second, struct error *err)
{
    CLEANUP(fd_close) int top = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(string_free) char *line = xasprintf("%s%s\n", first, second);
    return top < 0 ? error_errno(err, "cannot open %s", directory)
                   : beneath_write(top, name, span_of(line), err);
}

/* See gitrepository-layout(5). */
static int draft_admin(const struct checkouts *all, const char *draft, const char *root,
                       const char *branch, const char *from, struct error *err)
{
    const char *common = all->items[0].admin;
    const char *base = from && text_starts_with(from, REFS_BRANCHES) ? from : NULL;
    if (tree_remove(draft, err) < 0)
        return -1;
    if (mkdir(draft, 0777) < 0)
        return error_errno(err, "cannot create %s", draft);
    if (write_line(draft, "commondir", "..", "", err) < 0 ||
        real_refs_start(all, draft, branch, err) < 0 ||
        write_line(draft, "commondir", "../..", "", err) < 0 ||
        write_line(draft, "gitdir", root, "/.git", err) < 0 ||
        write_line(draft, "locked", UNFINISHED, "", err) < 0 ||
        (from && write_line(draft, START_FILE, from, "", err) < 0) ||
        base_branch_record(all, draft, base, err) < 0)
        return -1;

    /* As with git, a worktree of a sparse checkout is sparse in the same way. */
    CLEANUP(fd_close) int top = open(draft, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (private_copy(common, "info/sparse-checkout", top, err) < 0)
        return -1;
    return private_copy(common, "config.worktree", top, err);
}

static int install_admin(const struct checkouts *all, const char *root, const char *name,
                         const char *branch, const char *from, struct error *err)
{
    const char *common = all->items[0].admin;
    CLEANUP(string_free) char *draft = path_join(common, "writ-new-worktree");
    CLEANUP(string_free) char *admins = path_join(common, "worktrees");
    CLEANUP(string_free) char *admin = path_join(admins, name);
    for (unsigned number = 1; checkout_has(admin, "."); number++) {
        string_free(&admin);
        admin = xasprintf("%s/%s%u", admins, name, number);
    }
    if (draft_admin(all, draft, root, branch, from, err) < 0 ||
        write_line(root, ".git", "gitdir: ", admin, err) < 0)
        return -1;
    /* `git gc` removes worktrees/ whenever it is empty. */
    for (int attempt = 0; attempt < RENAME_ATTEMPTS; attempt++)
        if ((mkdir(admins, 0777) == 0 || errno == EEXIST) && rename(draft, admin) == 0)
            return 0;
    return error_errno(err, "cannot create %s", admin);
}

/* A worktree of ours whose directory was deleted is made again. */
static int forget_deleted(const struct checkout *stale, const char *beside, struct error *err)
{
    CLEANUP(string_free) char *parent = checkout_resolve("/", beside);
    if (!path_below(parent, stale->root) || checkout_has(stale->root, ".") ||
        checkout_has(stale->admin, "locked") || modules_hold_objects(stale->admin))
        return error_set(err, ERR_NOT_FOUND,
                         "the worktree %s or its .git file is missing from %s; bring it back and "
                         "run `git worktree "
                         "repair`, or forget it with `git worktree prune`",
                         stale->name, stale->root);
    return tree_remove(stale->admin, err);
}

static int require_new_branch(const struct checkouts *all, const char *branch, struct error *err)
{
    CLEANUP(string_free) char *commit = NULL;
    if (real_refs_resolve(all, branch, &commit, err) < 0)
        return -1;
    if (!commit)
        return 0;
    return error_set(err, ERR_CONFLICT,
                     "the branch %s exists, so --from can have no effect\n  leave it out to go on "
                     "with that branch, or choose another name",
                     refs_short_name(branch));
}

int create_register(const struct worktree_options *options, struct error *err)
{
    const char *repo = options->repo;
    const char *name = options->name;
    CLEANUP(string_free) char *common = NULL;
    if (checkout_common(repo, &common, err) < 0)
        return -1;
    if (!common)
        return error_set(err, ERR_UNSUPPORTED,
                         "%s is not a git repository, so it has no worktree but \".\"; go to "
                         "one, run `git init` there, or name \".\" as the worktree",
                         repo);
    CLEANUP(fd_close) int lock = state_lock_repository(common, err);
    CLEANUP(checkouts_done) struct checkouts all = {0};
    if (lock < 0 || checkouts_read(repo, &all, err) < 0)
        return -1;
    CLEANUP(string_free) char *beside = xasprintf("%s" CHECKOUT_SUFFIX, repo);
    const struct checkout *found = checkouts_find(&all, name);
    if (found && checkout_has(found->root, ".git"))
        return !options->from ? 0
                              : error_set(err, ERR_CONFLICT,
                                          "the worktree %s exists, so --from can have no effect\n  "
                                          "leave it out, or choose another name",
                                          name);
    CLEANUP(string_free) char *branch = xasprintf(REFS_BRANCHES "writ/%s", name);
    if (check_name(name, err) < 0 || (options->from && require_new_branch(&all, branch, err) < 0) ||
        (found && forget_deleted(found, beside, err) < 0))
        return -1;

    const struct checkout *holder = checkouts_on_branch(&all, branch);
    if (holder)
        return error_set(err, ERR_CONFLICT,
                         "the branch writ/%s is checked out in %s; use --worktree %s, or switch "
                         "that one to another branch",
                         name, holder->root, holder->name);
    CLEANUP(string_free) char *root = NULL;
    if (make_root(beside, name, &root, err) < 0)
        return -1;
    if (install_admin(&all, root, name, branch, options->from, err) == 0)
        return 0;
    CLEANUP(string_free) char *entry = path_join(root, ".git");
    unlink(entry);
    rmdir(root);
    return -1;
}

bool create_is_unfinished(const struct worktree *worktree)
{
    CLEANUP(string_free) char *reason = checkout_read_line(worktree->admin, "locked", "");
    return optional_equal(reason, UNFINISHED);
}

int create_fill(struct worktree *worktree, struct git *host, const char *commit, struct error *err)
{
    const char *root = worktree->layout.root;
    manifest_set_variable(&host->manifest, "GIT_WORK_TREE", root);
    optional_set(&host->manifest.directory, root);
    if (!worktree->top)
        partial_allow_fetch(worktree, host);
    /* One writer for each processor, unless the user has chosen a number. */
    if (!strstr(worktree->cache.settings.config, "[checkout]"))
        git_set(host, "checkout.workers", "0");
    if (git_run(host, GIT_ARGS("read-tree", "--reset", "-u", commit), (struct git_io){0}, err) < 0)
        return -1;
    return smudge_worktree(worktree, host, err);
}

static int find_start(const struct worktree *worktree, struct head *out, struct error *err)
{
    CLEANUP(string_free) char *from = checkout_read_line(worktree->admin, START_FILE, "");
    if (!from)
        return real_refs_head(&worktree->checkouts, worktree->common, out, err);
    if (refs_is_object_id(span_of(from)))
        out->commit = xstrdup(from);
    else if (real_refs_resolve(&worktree->checkouts, from, &out->commit, err) < 0)
        return -1;
    return out->commit ? 0 : error_set(err, ERR_NOT_FOUND, "its start, %s, is gone", from);
}

static int unset_own(const struct worktree *worktree, const struct git *host, const char *key,
                     struct error *err)
{
    bool was_unset = false;
    CLEANUP(string_free) char *config = path_join(worktree->admin, "config.worktree");
    if (git_run(host, GIT_ARGS("config", "--file", config, key),
                (struct git_io){.said_no = &was_unset}, err) < 0)
        return -1;
    return was_unset ? 0
                     : git_run(host, GIT_ARGS("config", "--file", config, "--unset-all", key),
                               (struct git_io){0}, err);
}

int create_finish(struct worktree *worktree, struct error *err)
{
    CLEANUP(git_done) struct git host = {0};
    CLEANUP(head_done) struct head own = {0};
    CLEANUP(head_done) struct head start = {0};
    if (runner_host(worktree, &host, err) < 0 ||
        real_refs_head(&worktree->checkouts, worktree->admin, &own, err) < 0 ||
        find_start(worktree, &start, err) < 0)
        return -1;

    /* The main checkout's location, or lack of one, must not come along with its settings. */
    if (beneath_has(worktree->admin_fd, "config.worktree") &&
        (unset_own(worktree, &host, "core.worktree", err) < 0 ||
         unset_own(worktree, &host, "core.bare", err) < 0))
        return -1;

    if (keyed_share_key(worktree, err) < 0)
        return -1;

    /* The branch comes last, so that no failure leaves one behind. */
    const char *commit = own.commit ? own.commit : start.commit;
    const char *const *update_ref = GIT_ARGS("update-ref", "-m", "writ: create", "--stdin");
    CLEANUP(string_free)
    char *branching = commit && !own.commit ? xconcat("create HEAD ", commit, "\n") : NULL;
    if (branching)
        git_start_ahead(&host, update_ref);
    if ((commit && create_fill(worktree, &host, commit, err) < 0) ||
        (branching &&
         git_run(&host, update_ref, (struct git_io){.input = span_of(branching)}, err) < 0))
        return -1;
    beneath_remove(worktree->admin_fd, "locked");
    beneath_remove(worktree->admin_fd, START_FILE);
    return 0;
}

void create_abandon(const struct worktree *worktree)
{
    struct error err;
    CLEANUP(fd_close) int lock = state_lock_repository(worktree->common, &err);
    if (lock < 0 || tree_remove(worktree->layout.root, &err) < 0 ||
        tree_remove(worktree->admin, &err) < 0 || tree_remove(worktree->layout.state, &err) < 0)
        state_notice(worktree, "cannot take back the unfinished worktree: %s", err.message);
}
