#include "git/manage/scratch_git.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/keyed/service.h"
#include "git/private/private.h"
#include "git/private/runners.h"
#include "git/private/sync/index.h"
#include "git/private/sync/mirror.h"
#include "git/repo/optional.h"

#define PRIVATE_INSIDE MANIFEST_RUNTIME "/git/private"
#define PROGRAM_KEYS "^(filter\\..*\\.(clean|smudge|process)|merge\\..*\\.driver)$"

/* Sets `directory` up as a private directory would be for a first run that may read everything. */
static int set_up(const struct worktree *worktree, char *directory, const char *commit,
                  struct manifest *manifest, struct error *err)
{
    if (tree_remove(directory, err) < 0 || directory_make(directory, err) < 0)
        return -1;
    CLEANUP(fd_close) int top = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (top < 0)
        return error_errno(err, "cannot open %s", directory);
    struct worktree view = *worktree;
    view.private = directory;
    view.private_fd = top;
    view.record = (struct record){0};
    view.cache.installed_stamp = NULL;
    bool failed = private_install(&view, true, err) < 0 ||
                  mirror_write(&view, "HEAD", commit ? commit : "ref: refs/heads/none", err) < 0 ||
                  index_seed(&view, err) < 0 ||
                  private_copy(worktree->common, "shallow", top, err) < 0 ||
                  private_mount(&view, manifest, err) < 0;
    string_free(&view.cache.installed_stamp);
    return failed ? -1 : 0;
}

/* The user's settings may name a script in the worktree, which a worker may have rewritten. */
static int disarm_programs(struct scratch_git *scratch, struct error *err)
{
    /* Nothing has run there yet, so the file is as we wrote it. */
    CLEANUP(string_free) char *config = path_join(scratch->directory, "config");
    CLEANUP(git_done) struct git host = {0};
    struct git *git = &scratch->git;
    CLEANUP(buf_done) struct buf listing = {0};
    bool none = false;
    if (runner_host(scratch->worktree, &host, err) < 0 ||
        git_run(&host, GIT_ARGS("config", "--file", config, "-z", "--get-regexp", PROGRAM_KEYS),
                (struct git_io){.output = &listing, .said_no = &none}, err) < 0)
        return -1;
    struct span rest = buf_span(&listing);
    for (struct span value, name; span_next(&rest, '\0', &value);) {
        if (!span_next(&value, '\n', &name) || value.len == 0)
            continue;
        CLEANUP(string_free) char *key = span_dup(name);
        CLEANUP(string_free)
        char *outside = xasprintf("unset GIT_DIR GIT_WORK_TREE; cd /tmp || exit; %s", value.data);
        if (text_starts_with(key, "merge."))
            git_set(git, key, "git merge-file %A %O %B");
        else if (!span_starts_with(value, "git-lfs "))
            git_set(git, key, outside);
    }
    return 0;
}

/* Each has a scratch git of its own. Git would stop at a `.git` that leads nowhere. */
static void hide_submodules(const struct worktree *worktree, struct manifest *manifest)
{
    const struct modules *all = worktree->top ? &worktree->top->modules : &worktree->modules;
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].root && modules_around(all, all->items[i].root) == worktree->module)
            manifest_add(manifest, MOUNT_HIDE, all->items[i].root, NULL);
}

int scratch_git_open(const struct worktree *worktree, enum mount_kind access, const char *commit,
                     struct scratch_git *out, struct error *err)
{
    const char *root = worktree->layout.root;
    struct git *git = &out->git;
    if (runner_files(worktree, access, git, err) < 0)
        return -1;
    const struct strings *hooks = &worktree->cache.settings.hook_names;
    for (size_t i = 0; i < hooks->count; i++) {
        CLEANUP(string_free) char *key = xasprintf("hook.%s.enabled", hooks->items[i]);
        git_set(git, key, "false");
    }

    git_set(git, "core.fsync", "none");

    struct manifest *manifest = &git->manifest;
    manifest_set_variable(manifest, "GIT_LITERAL_PATHSPECS", "1");
    CLEANUP(string_free) char *writ_home = checkout_resolve(worktree->layout.state, "../..");
    if (path_below(root, writ_home))
        manifest_add(manifest, MOUNT_HIDE, writ_home, NULL);

    out->worktree = worktree;
    out->directory = path_join(worktree->layout.state, "scratch-git");
    if (set_up(worktree, out->directory, commit, manifest, err) < 0 ||
        keyed_service_start(worktree, NULL, out->arriving, manifest, &out->filter, err) < 0)
        return -1;
    if (access == MOUNT_WRITE)
        return disarm_programs(out, err);
    hide_submodules(worktree, manifest);
    return 0;
}

int scratch_git_open_working(const struct worktree *worktree, const char *published,
                             const char *working, struct scratch_git *out, struct error *err)
{
    if (scratch_git_open(worktree, MOUNT_READ, working, out, err) < 0)
        return -1;
    if (optional_equal(published, working))
        return 0;
    manifest_add(&out->git.manifest, MOUNT_READ, PRIVATE_INSIDE, worktree->private);
    strings_add(&out->git.manifest.signposts, PRIVATE_INSIDE "/" PRIVATE_ALTERNATES);
    manifest_set_variable(&out->git.manifest, "GIT_ALTERNATE_OBJECT_DIRECTORIES",
                          PRIVATE_INSIDE "/objects");
    return git_run(&out->git, GIT_ARGS("read-tree", "--reset", "-i", working), (struct git_io){0},
                   err);
}

void scratch_git_done(struct scratch_git *scratch)
{
    struct error err;
    if (scratch->directory && tree_remove(scratch->directory, &err) < 0)
        state_notice(scratch->worktree, "%s", err.message);
    keyed_service_stop(&scratch->filter);
    string_free(&scratch->directory);
    git_done(&scratch->git);
}
