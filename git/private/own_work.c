#include "git/private/own_work.h"

#include "base/alloc.h"
#include "base/path.h"
#include "git/private/runners.h"
#include "git/repo/real_refs.h"

/* Pins hold what private work borrows, not the work, and are removed with their worktree. */
static bool is_lasting(const char *name)
{
    return !path_below("refs/writ/keep", name);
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

int own_work_select(const struct worktree *worktree, const struct refs *candidates,
                    struct refs *out, struct error *err)
{
    if (candidates->count == 0)
        return 0;
    CLEANUP(buf_done) struct buf names = {0};
    for (size_t i = 0; i < candidates->count; i++)
        buf_printf(&names, "%s^{commit}\n", candidates->items[i].value);
    CLEANUP(git_done) struct git helper = {0};
    CLEANUP(strings_done) struct strings tips = {0};
    CLEANUP(strings_done) struct strings commits = {0};
    if (runner_helper(worktree, MOUNT_READ, &helper, err) < 0 ||
        ask_lines(&helper, GIT_ARGS("cat-file", "--batch-check=%(objectname)"), &names, &tips,
                  err) < 0 ||
        list_private(worktree, &helper, &tips, &commits, err) < 0)
        return error_wrap(err, "cannot read the private git directory %s", worktree->private);
    for (size_t i = 0; i < tips.count && i < candidates->count; i++)
        if (strings_sorted_contain(&commits, tips.items[i]))
            refs_add(out, candidates->items[i].name, tips.items[i]);
    return 0;
}
