#include "git/private/runners.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/private/private.h"
#include "git/repo/beneath.h"

#define HELPER_PRIVATE MANIFEST_RUNTIME "/git/private"
#define HELPER_BLANK MANIFEST_RUNTIME "/git/blank"

/* A FIFO among the private objects would make git wait for ever. */
#define HELPER_TIMEOUT_S 30

static int start(const struct worktree *worktree, struct git *out, struct error *err)
{
    CLEANUP(strings_done) struct strings distrusted = {0};
    checkouts_roots(&worktree->checkouts, &distrusted);
    if (git_init(out, &distrusted, worktree->layout.state, err) < 0)
        return -1;
    out->lock = worktree->lock;
    return 0;
}

static void work_in(struct git *git, const char *directory)
{
    free(git->manifest.directory);
    git->manifest.directory = xstrdup(directory);
    manifest_set_variable(&git->manifest, "GIT_WORK_TREE", directory);
}

/* Git reads attributes and runs filters even when it only writes the index, so give it no files. */
static int work_nowhere(const struct worktree *worktree, struct git *git, struct error *err)
{
    CLEANUP(string_free) char *empty = path_join(worktree->layout.state, "nowhere");
    work_in(git, empty);
    return directory_make(empty, err);
}

int runner_user(const struct worktree *worktree, struct git *out, struct error *err)
{
    if (start(worktree, out, err) < 0)
        return -1;
    git_use_user_config(out);
    manifest_set_variable(&out->manifest, "GIT_DIR",
                          worktree->admin ? worktree->admin : "/dev/null");
    return work_nowhere(worktree, out, err);
}

int runner_files(const struct worktree *worktree, enum mount_kind access, struct git *out,
                 struct error *err)
{
    if (start(worktree, out, err) < 0)
        return -1;
    git_confine(out, worktree->backend);
    git_admit_program(out, "git-lfs");
    work_in(out, worktree->layout.root);
    manifest_set_variable(&out->manifest, "GIT_DIR", private_inside(worktree));
    manifest_set_variable(&out->manifest, "HOME", "/tmp");
    manifest_set_variable(&out->manifest, "GIT_CONFIG_GLOBAL", "/dev/null");
    manifest_set_variable(&out->manifest, "GIT_CONFIG_NOSYSTEM", "1");
    manifest_set_variable(&out->manifest, "GIT_LFS_SKIP_DOWNLOAD_ERRORS", "1");
    manifest_add(&out->manifest, access, worktree->layout.root, NULL);
    return 0;
}

static void set_each(struct git *git, const char *section, const struct strings *names,
                     const char *key, const char *value)
{
    for (size_t i = 0; i < names->count; i++) {
        CLEANUP(string_free) char *full = xasprintf("%s.%s.%s", section, names->items[i], key);
        git_set(git, full, value);
    }
}

int runner_host(const struct worktree *worktree, struct git *out, struct error *err)
{
    if (runner_user(worktree, out, err) < 0)
        return -1;
    const struct settings *settings = &worktree->cache.settings;
    for (const char *const *key = GIT_ARGS("clean", "smudge", "process"); *key; key++)
        set_each(out, "filter", &settings->filters, *key, "");
    set_each(out, "filter", &settings->filters, "required", "false");
    /* update-index does not look inside the collapsed directories of a sparse index. */
    git_set(out, "index.sparse", "false");
    set_each(out, "hook", &settings->hook_names, "enabled", "false");
    return 0;
}

static int start_unconfigured(const struct worktree *worktree, struct git *out, struct error *err)
{
    if (start(worktree, out, err) < 0)
        return -1;
    manifest_set_variable(&out->manifest, "GIT_CONFIG_NOSYSTEM", "1");
    manifest_set_variable(&out->manifest, "GIT_ATTR_NOSYSTEM", "1");
    git_set(out, "core.fsync", "none");
    git_set(out, "core.commitGraph", "false");
    return 0;
}

static int write_unless_there(int top, const char *name, struct span text, struct error *err)
{
    CLEANUP(buf_done) struct buf old = {0};
    if (beneath_read(top, name, text.len, &old, err) == 0 && span_equals(text, buf_text(&old)))
        return 0;
    return beneath_write(top, name, text, err);
}

/* A repository with no refs and no settings, which knows the real one's format and depth. */
static int make_blank(const struct worktree *worktree, const char *path, struct span alternates,
                      struct error *err)
{
    if (directory_make(path, err) < 0)
        return -1;
    CLEANUP(fd_close) int top = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (top < 0)
        return error_errno(err, "cannot open %s", path);
    CLEANUP(buf_done) struct buf config = {0};
    settings_format_core(&config, &worktree->cache.settings);
    if (write_unless_there(top, "config", buf_span(&config), err) < 0 ||
        write_unless_there(top, "HEAD", span_of("ref: refs/heads/none\n"), err) < 0 ||
        write_unless_there(top, "objects/info/alternates", alternates, err) < 0 ||
        beneath_make_directory(top, "refs", err) < 0)
        return -1;
    return private_copy(worktree->common, "shallow", top, err);
}

int runner_discard_quarantine(const struct worktree *worktree, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(worktree->layout.state, "quarantine");
    return tree_remove(path, err);
}

static int start_borrower(const struct worktree *worktree, const char *name, struct git *out,
                          struct error *err)
{
    CLEANUP(string_free) char *path = path_join(worktree->layout.state, name);
    CLEANUP(string_free) char *objects = path_join(worktree->common, "objects\n");
    if (make_blank(worktree, path, span_of(objects), err) < 0 ||
        start_unconfigured(worktree, out, err) < 0)
        return -1;
    manifest_set_variable(&out->manifest, "GIT_DIR", path);
    return work_nowhere(worktree, out, err);
}

int runner_quarantine(const struct worktree *worktree, struct git *out, struct error *err)
{
    return runner_discard_quarantine(worktree, err) < 0
               ? -1
               : start_borrower(worktree, "quarantine", out, err);
}

int runner_objects(const struct worktree *worktree, struct git *out, struct error *err)
{
    return start_borrower(worktree, "lookup", out, err);
}

int runner_helper(const struct worktree *worktree, enum mount_kind access, struct git *out,
                  struct error *err)
{
    CLEANUP(string_free) char *blank = path_join(worktree->layout.state, "helper");
    if (make_blank(worktree, blank, span_of(""), err) < 0 ||
        start_unconfigured(worktree, out, err) < 0)
        return -1;
    git_confine(out, worktree->backend);
    work_in(out, "/tmp");
    out->timeout_s = HELPER_TIMEOUT_S;

    struct manifest *manifest = &out->manifest;
    manifest_add(manifest, access, HELPER_PRIVATE, worktree->private);
    manifest_add(manifest, MOUNT_READ, HELPER_BLANK, blank);
    private_mount_objects(worktree, manifest);
    strings_add(&manifest->signposts, HELPER_PRIVATE "/" PRIVATE_ALTERNATES);
    manifest_set_variable(manifest, "GIT_DIR", HELPER_BLANK);
    manifest_set_variable(manifest, "GIT_INDEX_FILE", HELPER_PRIVATE "/index");
    manifest_set_variable(manifest, "GIT_OBJECT_DIRECTORY", HELPER_PRIVATE "/objects");
    return 0;
}

int runner_private(const struct worktree *worktree, const char *place, struct git *out,
                   struct error *err)
{
    CLEANUP(string_free) char *directory = path_join(HELPER_PRIVATE, place);
    CLEANUP(string_free) char *objects = path_join(directory, "objects");
    if (runner_helper(worktree, MOUNT_READ, out, err) < 0)
        return -1;
    manifest_set_variable(&out->manifest, "GIT_DIR", directory);
    manifest_set_variable(&out->manifest, "GIT_OBJECT_DIRECTORY", objects);
    return 0;
}
