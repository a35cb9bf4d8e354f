#include "git/publish/unpublished.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "git/private/own_work.h"
#include "git/private/sync/mirror.h"
#include "git/private/sync/pins.h"
#include "git/publish/lfs.h"
#include "git/publish/quarantine.h"
#include "git/repo/optional.h"

/* What a worker has fetched is not its work. */
static bool may_be_work(const char *name)
{
    return !path_below("refs/remotes", name);
}

void unpublished_add_stashes(int git_directory, struct refs *places)
{
    CLEANUP(strings_done) struct strings stashes = {0};
    pins_list_stashes(git_directory, &stashes);
    for (size_t age = 1; age < stashes.count; age++) {
        CLEANUP(string_free) char *name = xasprintf("stash-%zu", age);
        refs_add(places, name, stashes.items[stashes.count - 1 - age]);
    }
}

/* The private tips that are not simply copies of real ones. */
static int find_candidates(const struct worktree *worktree, struct refs *out, struct error *err)
{
    int top = worktree->private_fd;
    CLEANUP(refs_done) struct refs shown = {0};
    CLEANUP(refs_done) struct refs private = {0};
    CLEANUP(head_done) struct head head = {0};
    if (refs_read_packed(worktree->state_fd, MIRROR_SHOWN, &shown, err) < 0 ||
        refs_read(top, may_be_work, &private, err) < 0 ||
        (refs_read_head(top, top, &head, err) < 0 && err->code != ERR_NOT_FOUND))
        return -1;
    refs_sort(&shown);
    if (!head.branch && head.commit)
        refs_add(&private, "HEAD", head.commit);
    unpublished_add_stashes(top, &private);
    for (size_t i = 0; i < private.count; i++) {
        const struct ref *ref = &private.items[i];
        if (may_be_work(ref->name) && refs_is_object_id(span_of(ref->value)) &&
            !optional_equal(ref->value, refs_get(&shown, ref->name)) &&
            !optional_equal(ref->value, worktree->record.synced))
            refs_add(out, ref->name, ref->value);
    }
    return 0;
}

bool unpublished_may_exist(int state, int private, const char *synced)
{
    struct error ignored;
    CLEANUP(refs_done) struct refs candidates = {0};
    struct worktree remains = {
        .state_fd = state, .private_fd = private, .record.synced = (char *)synced};
    return find_candidates(&remains, &candidates, &ignored) < 0 || candidates.count > 0;
}

int unpublished_find(const struct worktree *worktree, struct unpublished *out, struct error *err)
{
    CLEANUP(refs_done) struct refs candidates = {0};
    if (find_candidates(worktree, &candidates, err) < 0 ||
        own_work_select(worktree, &candidates, &out->places, err) < 0)
        return -1;
    out->own_count = out->places.count;
    return 0;
}

int unpublished_import(const struct worktree *worktree, const struct git *host, const char *commit,
                       struct error *err)
{
    const struct proposal proposal = {.old = worktree->record.synced, .new = commit};
    CLEANUP(quarantine_done) struct quarantine quarantine = {.pack = -1};
    if (quarantine_fill(worktree, &proposal, &quarantine, err) < 0 ||
        lfs_import(worktree, &quarantine, err) < 0)
        return -1;
    if (!quarantine.pack_name)
        return 0;
    return git_run(host, GIT_ARGS("index-pack", "--stdin"),
                   (struct git_io){.input_fd = &quarantine.pack}, err);
}

char *unpublished_kept_name(const struct worktree *worktree, const char *commit)
{
    struct buf name = {0};
    buf_add_text(&name, "refs/writ/kept/");
    for (const char *at = worktree->name; *at && *at != '@'; at++)
        buf_add(&name, (unsigned char)*at <= ' ' || strchr(".~^:?*[\\\x7f", *at) ? "-" : at, 1);
    buf_printf(&name, "-%.12s", commit);
    return buf_take(&name);
}

void unpublished_done(struct unpublished *unpublished)
{
    refs_done(&unpublished->places);
}
