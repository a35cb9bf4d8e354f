#include "git/publish/commit_check.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "git/publish/expectation.h"
#include "git/publish/leak_check.h"
#include "git/repo/changes.h"
#include "git/repo/optional.h"
#include "git/repo/refs.h"
#include "policy/decide/path_judge.h"
#include "policy/pattern/glob.h"

struct check {
    const struct worktree *worktree;
    const struct git *git;
    const struct proposal *proposal;
    const struct publish_authority *authority;
    struct expected_tree expected;
    struct changes net;
    struct changes history;
    struct refs verdicts; /* each forbidden path, with the reason as its value */
    struct faults *faults;
};

static void check_done(struct check *check)
{
    expectation_done(&check->expected);
    changes_done(&check->net);
    changes_done(&check->history);
    refs_done(&check->verdicts);
}

static int read_history(struct check *check, const struct quarantine *quarantine, struct error *err)
{
    const struct strings *commits = &quarantine->commits;
    if (quarantine->only_adds && commits->count == 1) {
        changes_copy(&quarantine->changes, commits->items[0], &check->history);
        return 0;
    }
    CLEANUP(buf_done) struct buf input = {0};
    for (size_t i = 0; i < commits->count; i++)
        buf_printf(&input, "%s\n", commits->items[i]);
    return changes_read(check->git,
                        GIT_ARGS("diff-tree", "--stdin", "-r", "-c", "--root", CHANGES_OPTIONS),
                        buf_span(&input), &check->history, err);
}

static bool is_obeyed(const struct worktree *worktree, const char *path)
{
    const struct strings *obeyed = &worktree->cache.settings.obeyed;
    for (size_t i = 0; i < obeyed->count; i++)
        if (path_below(obeyed->items[i], path) || path_below(path, obeyed->items[i]))
            return true;
    return false;
}

int commit_check_path(const struct worktree *worktree, const struct publish_authority *authority,
                      const char *path, struct error *err)
{
    if (is_obeyed(worktree, path))
        return error_set(err, ERR_DENIED, "git on the host would run or obey it");
    if (leak_check_path(worktree, path))
        return error_set(err, ERR_DENIED, "%s", leak_check_path(worktree, path));
    if (glob_path_matches(span_of("**/" MOVED_ASIDE), span_of(path)))
        return error_set(err, ERR_DENIED, "it is a denied file that Writ 0.1.0 moved aside");
    return authority->allow_path(authority->context, path, err);
}

static int judge_paths(struct check *check, struct error *err)
{
    CLEANUP(strings_done) struct strings paths = {0};
    for (size_t i = 0; i < check->net.count; i++)
        strings_add(&paths, check->net.items[i].path);
    for (size_t i = 0; i < check->history.count; i++)
        strings_add(&paths, check->history.items[i].path);
    strings_sort_unique(&paths);
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        if (commit_check_path(check->worktree, check->authority, path, err) == 0)
            continue;
        if (err->code != ERR_DENIED)
            return -1;
        refs_add(&check->verdicts, path, err->message);
    }
    return 0;
}

/* The forbidden paths that a tree has, each with its entry as its value. */
static int read_entries(const struct check *check, const char *tree, struct refs *out,
                        struct error *err)
{
    CLEANUP(changes_done) struct changes all = {0};
    if (changes_between(check->git, NULL, tree, &all, err) < 0)
        return -1;
    for (size_t i = 0; i < all.count; i++)
        if (refs_get(&check->verdicts, all.items[i].path))
            refs_add(out, all.items[i].path, all.items[i].new);
    refs_sort(out);
    return 0;
}

static bool agrees(const struct refs *entries, const struct change *change)
{
    return optional_equal(refs_get(entries, change->path),
                          entry_is_absent(change->new) ? NULL : change->new);
}

/* A commit may repeat what was there already: a rebase does so with commits published before. */
static int find_faults(struct check *check, struct error *err)
{
    CLEANUP(refs_done) struct refs expected = {0};
    CLEANUP(refs_done) struct refs old = {0};
    if (read_entries(check, check->expected.commit, &expected, err) < 0 ||
        read_entries(check, check->proposal->old, &old, err) < 0)
        return -1;
    CLEANUP(strings_done) struct strings blamed = {0};
    for (size_t i = 0; i < check->history.count; i++) {
        const struct change *change = &check->history.items[i];
        const char *reason = refs_get(&check->verdicts, change->path);
        if (reason && !agrees(&expected, change) && !agrees(&old, change)) {
            faults_add(check->faults, change->commit, change->path, reason);
            strings_add(&blamed, change->path);
        }
    }
    strings_sort_unique(&blamed);
    CLEANUP(refs_done) struct refs net = {0};
    changes_tabulate(&check->net, &net);
    for (size_t i = 0; i < net.count; i++) {
        const char *path = net.items[i].name;
        const char *reason = refs_get(&check->verdicts, path);
        if (reason && !strings_sorted_contain(&blamed, path))
            faults_add(check->faults, NULL, path, reason);
    }
    return 0;
}

/* `git status` on the host enters a gitlink's directory and obeys the repository that it finds. */
static int check_gitlinks(struct check *check, struct error *err)
{
    const struct proposal *move = check->proposal;
    CLEANUP(changes_done) struct changes with_base = {0};
    const struct changes *all = &check->net;
    if (!optional_equal(check->expected.commit, move->old)) {
        if (changes_between(check->git, move->old, move->new, &with_base, err) < 0)
            return -1;
        all = &with_base;
    }
    for (size_t i = 0; i < all->count; i++) {
        const struct change *change = &all->items[i];
        if (!entry_is_gitlink(change->new) ||
            strings_sorted_contain(&check->worktree->cache.gitlinks, change->path))
            continue;
        CLEANUP(string_free) char *entry = path_join(change->path, ".git");
        if (checkout_has(check->worktree->layout.root, entry))
            faults_add(
                check->faults, NULL, change->path,
                "it holds a repository made in the sandbox, which git on the host would obey");
    }
    return 0;
}

int commit_check(const struct worktree *worktree, const struct quarantine *quarantine,
                 const struct proposal *proposal, const struct publish_authority *authority,
                 struct faults *out, struct error *err)
{
    CLEANUP(check_done)
    struct check check = {worktree, &quarantine->git, proposal, authority, .faults = out};
    if (expectation_find(quarantine, proposal, &check.expected, &check.net, err) < 0 ||
        read_history(&check, quarantine, err) < 0 || judge_paths(&check, err) < 0 ||
        (check.verdicts.count > 0 && find_faults(&check, err) < 0))
        return -1;
    optional_set(&out->anchor, check.expected.anchor);
    if (leak_check(worktree, check.git, proposal, &check.history, out, err) < 0)
        return -1;
    return check_gitlinks(&check, err);
}
