#include "git/manage/unpublished.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "git/private/mirror.h"
#include "git/private/pins.h"
#include "git/private/runners.h"
#include "git/publish/lfs.h"
#include "git/publish/quarantine.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"

/* Pins hold what private work borrows, not the work, and are removed with their worktree. */
static bool is_lasting(const char *name)
{
    return !path_below("refs/writ/keep", name);
}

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

static int ask_lines(const struct git *git, const char *const arguments[], const struct buf *input,
                     struct strings *out, struct error *err)
{
    CLEANUP(buf_done) struct buf output = {0};
    if (git_run(git, arguments, (struct git_io){.input = buf_span(input), .output = &output}, err))
        return -1;
    struct span rest = buf_span(&output);
    for (struct span line; span_next(&rest, '\n', &line);)
        strings_add_span(out, line);
    return 0;
}

/* Sorted: the commits that `tips` reach and no real ref does. */
static int list_private(const struct worktree *worktree, const struct git *helper,
                        const struct strings *tips, struct strings *out, struct error *err)
{
    CLEANUP(refs_done) struct refs real = {0};
    CLEANUP(buf_done) struct buf revisions = {0};
    if (real_refs_read(&worktree->checkouts, is_lasting, &real, err) < 0)
        return -1;
    if (worktree->record.synced)
        refs_add(&real, "HEAD", worktree->record.synced);
    for (size_t i = 0; i < tips->count; i++)
        if (refs_is_object_id(span_of(tips->items[i])))
            buf_printf(&revisions, "%s\n", tips->items[i]);
    for (size_t i = 0; i < real.count; i++)
        if (is_lasting(real.items[i].name) && refs_is_object_id(span_of(real.items[i].value)))
            buf_printf(&revisions, "^%s\n", real.items[i].value);
    if (ask_lines(helper, GIT_ARGS("rev-list", "--ignore-missing", "--stdin"), &revisions, out,
                  err) < 0)
        return -1;
    strings_sort_unique(out);
    return 0;
}

int unpublished_find(const struct worktree *worktree, struct unpublished *out, struct error *err)
{
    CLEANUP(refs_done) struct refs candidates = {0};
    if (find_candidates(worktree, &candidates, err) < 0)
        return -1;
    if (candidates.count == 0)
        return 0;

    CLEANUP(buf_done) struct buf names = {0};
    for (size_t i = 0; i < candidates.count; i++)
        buf_printf(&names, "%s^{commit}\n", candidates.items[i].value);
    CLEANUP(git_done) struct git helper = {0};
    CLEANUP(strings_done) struct strings tips = {0};
    CLEANUP(strings_done) struct strings commits = {0};
    if (runner_helper(worktree, MOUNT_READ, &helper, err) < 0 ||
        ask_lines(&helper, GIT_ARGS("cat-file", "--batch-check=%(objectname)"), &names, &tips,
                  err) < 0 ||
        list_private(worktree, &helper, &tips, &commits, err) < 0)
        return error_wrap(err, "cannot read the private git directory %s", worktree->private);
    for (size_t i = 0; i < tips.count && i < candidates.count; i++)
        if (strings_sorted_contain(&commits, tips.items[i]))
            refs_add(&out->places, candidates.items[i].name, tips.items[i]);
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
