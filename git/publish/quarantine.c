#include "git/publish/quarantine.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "git/private/partial.h"
#include "git/private/runners.h"
#include "git/repo/optional.h"
#include "git/repo/refs.h"

#define PACK_COUNT_OFFSET 8

#define LIST_OBJECTS GIT_ARGS("rev-list", "--topo-order", "--boundary", "--objects", "--stdin")
#define COMPARE_COMMITS GIT_ARGS("diff-tree", "--stdin", "-r", CHANGES_OPTIONS)

/*
 * Not with --local: an object that the real repository holds by no ref could be pruned meanwhile.
 */
static int make_pack(const struct worktree *worktree, struct quarantine *quarantine,
                     struct error *err)
{
    CLEANUP(git_done) struct git helper = {0};
    quarantine->pack = git_temporary(&quarantine->git, err);
    if (quarantine->pack < 0 || runner_helper(worktree, MOUNT_READ, &helper, err) < 0)
        return -1;
    helper.timeout_s = quarantine->git.timeout_s;
    return git_run(
        &helper, GIT_ARGS("pack-objects", "--quiet", "--revs", "--delta-base-offset", "--stdout"),
        (struct git_io){.input = buf_span(&quarantine->range), .output_fd = &quarantine->pack},
        err);
}

static int take_pack(struct quarantine *quarantine, const char *const index_pack[],
                     struct error *err)
{
    uint32_t count = 0;
    if (pread(quarantine->pack, &count, sizeof(count), PACK_COUNT_OFFSET) > 0 && count == 0)
        return 0;
    quarantine->object_count = ntohl(count);
    git_start_ahead(&quarantine->git, LIST_OBJECTS);
    CLEANUP(buf_done) struct buf output = {0};
    if (git_run(&quarantine->git, index_pack,
                (struct git_io){.input_fd = &quarantine->pack, .output = &output}, err) < 0)
        return -1;
    struct span name = span_trim(buf_span(&output));
    struct span label;
    if (!span_next(&name, '\t', &label) || !refs_is_object_id(name))
        return error_set(err, ERR_INTERNAL, "git index-pack did not name the pack");
    quarantine->pack_name = span_dup(name);
    return 0;
}

/* Reads the lines "-COMMIT" that name the parents outside the range. */
static bool has_only_parent(struct span line, struct span rest, const char *parent)
{
    CLEANUP(string_free) char *wanted = xconcat("-", parent);
    return span_equals(line, wanted) && !span_starts_with(rest, "-");
}

/* Walking the objects shows that none is missing. The commits come first, and have no name. */
static int list_commits(struct quarantine *quarantine, const struct proposal *proposal,
                        struct error *err)
{
    const char *tip = proposal->new;
    const struct git *git = &quarantine->git;
    struct span range = buf_span(&quarantine->range);
    CLEANUP(buf_done) struct buf output = {0};
    git_start_ahead(git, COMPARE_COMMITS);
    if (git_run(git, LIST_OBJECTS, (struct git_io){.input = range, .output = &output}, err) < 0)
        return -1;
    struct span rest = buf_span(&output);
    struct span line = {0};
    while (span_next(&rest, '\n', &line) && refs_is_object_id(line))
        strings_add_span(&quarantine->commits, line);
    if (quarantine->commits.count > QUARANTINE_MAX_COMMITS)
        return error_set(err, ERR_TOO_LARGE, "more than %d commits", QUARANTINE_MAX_COMMITS);
    if (quarantine->commits.count > 0 && strcmp(quarantine->commits.items[0], tip) == 0) {
        quarantine->only_adds = proposal->old && has_only_parent(line, rest, proposal->old);
        return 0;
    }

    CLEANUP(string_free) char *type = NULL;
    if (git_ask(git, GIT_ARGS("cat-file", "-t", tip), &type, err) < 0)
        return -1;
    return optional_equal(type, "commit") ? 0 : error_set(err, ERR_DENIED, "%s is no commit", tip);
}

/* Only git's words tell a disk that failed from objects that it will not take. */
static bool blames_disk(const struct error *err)
{
    static const int numbers[] = {ENOSPC, EDQUOT, EIO, EROFS};
    for (size_t i = 0; i < COUNT(numbers); i++)
        if (strstr(err->message, strerror(numbers[i])))
            return true;
    return strstr(err->message, "Out of diskspace") != NULL;
}

static int fetch_objects(const struct worktree *worktree, const struct proposal *proposal,
                         struct quarantine *out, struct error *err)
{
    CLEANUP(string_free) char *limit = xasprintf("--max-input-size=%lld", QUARANTINE_MAX_BYTES);
    /* In a partial clone a new tree may name an old file that was never fetched. */
    const char *checks = partial_is_clone(worktree) ? "--fsck-objects" : "--strict";
    const char *const *index_pack = GIT_ARGS("index-pack", "--stdin", checks, limit);
    /* Each git loads during the step before its own. All at once, they hold up the sandbox. */
    git_start_ahead(&out->git, index_pack);
    if (make_pack(worktree, out, err) == 0 && take_pack(out, index_pack, err) == 0 &&
        list_commits(out, proposal, err) == 0)
        return 0;
    if (blames_disk(err))
        return -1;
    return error_set(err, ERR_DENIED, "its new objects are damaged, unsafe or too large: %s",
                     err->message);
}

static int read_changes(struct quarantine *quarantine, const struct proposal *proposal,
                        struct error *err)
{
    const struct git *git = &quarantine->git;
    CLEANUP(string_free) char *pair = xconcat(proposal->new, " ", proposal->old, "\n");
    if (changes_read(git, COMPARE_COMMITS, span_of(pair), &quarantine->changes, err) < 0)
        return -1;
    /* Git passes over a line that it cannot use, so its silence proves nothing. */
    return quarantine->changes.count > 0
               ? 0
               : changes_between(git, proposal->old, proposal->new, &quarantine->changes, err);
}

int quarantine_fill(const struct worktree *worktree, const struct proposal *proposal,
                    struct quarantine *out, struct error *err)
{
    if (runner_quarantine(worktree, &out->git, err) < 0)
        return -1;
    buf_printf(&out->range, "%s\n", proposal->new);
    if (proposal->old)
        buf_printf(&out->range, "^%s\n", proposal->old);
    if (proposal->base)
        buf_printf(&out->range, "^%s\n", proposal->base);
    if (partial_fetch_range(worktree, buf_span(&out->range), err) < 0)
        return error_set(err, ERR_DENIED, "its history is incomplete: %s", err->message);
    int result = fetch_objects(worktree, proposal, out, err);
    if (result == 0 && out->only_adds)
        result = read_changes(out, proposal, err);
    git_dismiss(&out->git);
    return result;
}

int quarantine_is_ancestor(const struct quarantine *quarantine, const char *ancestor,
                           const char *commit, bool *out, struct error *err)
{
    bool said_no = false;
    if (git_run(&quarantine->git, GIT_ARGS("merge-base", "--is-ancestor", ancestor, commit),
                (struct git_io){.said_no = &said_no}, err) < 0)
        return -1;
    *out = !said_no;
    return 0;
}

void quarantine_done(struct quarantine *quarantine)
{
    git_done(&quarantine->git);
    fd_close(&quarantine->pack);
    string_free(&quarantine->pack_name);
    buf_done(&quarantine->range);
    strings_done(&quarantine->commits);
    changes_done(&quarantine->changes);
}
