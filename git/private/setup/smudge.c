#include "git/private/setup/smudge.h"

#include <string.h>

#include "base/alloc.h"
#include "git/keyed/service.h"
#include "git/private/private.h"
#include "git/private/runners.h"
#include "git/private/sync/index.h"
#include "git/private/sync/mirror.h"
#include "git/repo/optional.h"

/* Gives the filtered files as input for `update-index --index-info`, and their paths alone. */
static int list_filtered(const struct worktree *worktree, const struct git *host,
                         struct buf *entries, struct buf *paths, struct error *err)
{
    CLEANUP(buf_done) struct buf listing = {0};
    if (git_run(host,
                GIT_ARGS("ls-files", "-z", "-t", "--stage", "--", ".", ":(exclude,attr:!filter)"),
                (struct git_io){.output = &listing}, err) < 0)
        return -1;
    struct span rest = buf_span(&listing);
    for (struct span line; span_next(&rest, '\0', &line);) {
        const char *tab = strchr(line.data, '\t');
        if (!span_starts_with(line, "H 100") || !tab ||
            !checkout_has(worktree->layout.root, tab + 1))
            continue;
        buf_add(entries, line.data + strlen("H "), line.len - strlen("H ") + 1);
        buf_add(paths, tab + 1, strlen(tab));
    }
    return 0;
}

/* No command has run in this worktree yet, so the private directory is as we made it. */
static int run_filters(struct worktree *worktree, struct span paths, struct error *err)
{
    const char *root = worktree->layout.root;
    CLEANUP(git_done) struct git git = {0};
    CLEANUP(keyed_service_stop) struct keyed_service *filter = NULL;
    if (!worktree->backend->isolates) {
        if (runner_user(worktree, &git, err) < 0)
            return -1;
        manifest_set_variable(&git.manifest, "GIT_WORK_TREE", root);
        manifest_set_variable(&git.manifest, "GIT_LFS_SKIP_DOWNLOAD_ERRORS", "1");
        optional_set(&git.manifest.directory, root);
    } else {
        if (runner_files(worktree, MOUNT_WRITE, &git, err) < 0 ||
            private_install(worktree, true, err) < 0 || index_seed(worktree, err) < 0 ||
            mirror_write(worktree, "HEAD", "ref: refs/heads/none", err) < 0 ||
            private_mount(worktree, &git.manifest, err) < 0 ||
            keyed_service_start(worktree, NULL, NULL, &git.manifest, &filter, err) < 0)
            return -1;
    }
    return git_run(&git, GIT_ARGS("checkout-index", "--force", "-z", "--stdin"),
                   (struct git_io){.input = paths}, err);
}

int smudge_worktree(struct worktree *worktree, const struct git *host, struct error *err)
{
    CLEANUP(buf_done) struct buf entries = {0};
    CLEANUP(buf_done) struct buf paths = {0};
    if (worktree->cache.settings.filters.count > 0 &&
        list_filtered(worktree, host, &entries, &paths, err) < 0)
        return -1;
    if (paths.len == 0)
        return 0;

    /* This forgets the files' sizes, by which git would take the filtered ones for modified. */
    if (git_run(host, GIT_ARGS("update-index", "-z", "--index-info"),
                (struct git_io){.input = buf_span(&entries)}, err) < 0)
        return -1;
    if (run_filters(worktree, buf_span(&paths), err) == 0)
        return 0;
    state_notice(worktree,
                 "a filter failed in its sandbox, so filtered files in %s are as git stores them; "
                 "check them out again on the host\n  %s",
                 worktree->layout.root, err->message);
    return git_run(host, GIT_ARGS("checkout-index", "--force", "-z", "--stdin"),
                   (struct git_io){.input = buf_span(&paths)}, err);
}
