#include "git/private/partial.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "git/private/base_branch.h"
#include "git/private/runners.h"
#include "git/repo/changes.h"
#include "git/repo/optional.h"

/* A run that only might need the objects does not wait long for them. */
#define FOLLOW_TIMEOUT_S 60

/* Credential helpers, proxies and ssh read all sorts of variables. The first match decides. */
static const struct {
    const char *pattern;
    bool passes;
} variables[] = {
    {"GIT_SSH*", true},    {"GIT_SSL_*", true},        {"GIT_HTTP_*", true},
    {"GIT_PROXY_*", true}, {"GIT_ASKPASS", true},      {"GIT_ALLOW_PROTOCOL", true},
    {"GIT_*", false},      {"WRIT_*", false},          {"PATH", false},
    {"LC_ALL", false},     {"XDG_CONFIG_HOME", false}, {"*", true},
};

struct fetcher {
    const struct strings *remotes;
    struct git host;
    struct git objects; /* sees the real objects, and fetches none */
};

static void fetcher_done(struct fetcher *fetcher)
{
    git_done(&fetcher->host);
    git_done(&fetcher->objects);
}

bool partial_is_clone(const struct worktree *worktree)
{
    return worktree->cache.settings.promisors.count > 0;
}

void partial_allow_fetch(const struct worktree *worktree, struct git *host)
{
    if (!partial_is_clone(worktree))
        return;
    for (char **entry = environ; *entry; entry++) {
        CLEANUP(string_free) char *name = xstrndup(*entry, strcspn(*entry, "="));
        size_t row = 0;
        while (fnmatch(variables[row].pattern, name, 0) != 0)
            row++;
        if (variables[row].passes && (*entry)[strlen(name)])
            manifest_set_variable(&host->manifest, name, *entry + strlen(name) + 1);
    }
    manifest_set_variable(&host->manifest, "GIT_NO_LAZY_FETCH", "0");
    /* A credential cache that git starts would hold the lock for as long as it lives. */
    host->lock = -1;
}

static int fetcher_start(const struct worktree *worktree, struct fetcher *out, struct error *err)
{
    out->remotes = &worktree->cache.settings.promisors;
    if (runner_host(worktree, &out->host, err) < 0)
        return -1;
    partial_allow_fetch(worktree, &out->host);
    git_set(&out->host, "fetch.negotiationAlgorithm", "noop");
    return runner_objects(worktree, &out->objects, err);
}

/* Appends the ids in those lines of git's output that are one of `marks` and an id. */
static int list_marked(const struct git *git, const char *const arguments[], struct span input,
                       const char *marks, struct buf *out, struct error *err)
{
    CLEANUP(buf_done) struct buf output = {0};
    if (git_run(git, arguments, (struct git_io){.input = input, .output = &output}, err) < 0)
        return -1;
    struct span rest = buf_span(&output);
    for (struct span line; span_next(&rest, '\n', &line);)
        if (line.len > 0 && strchr(marks, line.data[0]) &&
            refs_is_object_id((struct span){line.data + 1, line.len - 1}))
            buf_printf(out, "%.*s\n", (int)line.len - 1, line.data + 1);
    return 0;
}

static int list_missing(const struct fetcher *fetcher, struct span ids, struct buf *out,
                        struct error *err)
{
    CLEANUP(buf_done) struct buf answers = {0};
    if (git_run(&fetcher->objects, GIT_ARGS("cat-file", "--batch-check=present"),
                (struct git_io){.input = ids, .output = &answers}, err) < 0)
        return -1;
    struct span rest = buf_span(&answers);
    for (struct span line, id; span_next(&rest, '\n', &line);)
        if (span_next(&line, ' ', &id) && refs_is_object_id(id))
            buf_printf(out, "%.*s\n", (int)id.len, id.data);
    return 0;
}

/* As git does by itself, but in one request. A tree comes with the trees below it. */
static int fetch(const struct fetcher *fetcher, const struct buf *ids, struct error *err)
{
    for (size_t i = 0; ids->len > 0 && i < fetcher->remotes->count; i++) {
        CLEANUP(buf_done) struct buf missing = {0};
        if (list_missing(fetcher, buf_span(ids), &missing, err) < 0)
            return -1;
        if (missing.len == 0 ||
            git_run(&fetcher->host,
                    GIT_ARGS("fetch", "--quiet", "--no-tags", "--no-write-fetch-head",
                             "--recurse-submodules=no", "--filter=blob:none", "--stdin", "--",
                             fetcher->remotes->items[i]),
                    (struct git_io){.input = buf_span(&missing)}, err) == 0)
            return 0;
    }
    return ids->len > 0 ? error_wrap(err, "cannot fetch what this partial clone lacks") : 0;
}

static void add_blob(struct buf *ids, const char *entry)
{
    if (!entry_is_absent(entry) && !entry_is_gitlink(entry))
        buf_printf(ids, "%s\n", entry_id(entry));
}

/* The trees of the commits that only one side has, and both versions of each file they change. */
static int fetch_between(const struct fetcher *fetcher, const char *base, const char *tip,
                         struct error *err)
{
    const struct git *git = &fetcher->objects;
    CLEANUP(string_free) char *range = xasprintf("%s...%s", base, tip);
    CLEANUP(buf_done) struct buf trees = {0};
    CLEANUP(buf_done) struct buf commits = {0};
    CLEANUP(buf_done) struct buf blobs = {0};
    CLEANUP(changes_done) struct changes changes = {0};
    if (list_marked(git, GIT_ARGS("rev-list", "--boundary", "--format=%m%T", range), span_of(""),
                    "<>-", &trees, err) < 0 ||
        fetch(fetcher, &trees, err) < 0 ||
        git_run(git, GIT_ARGS("rev-list", range), (struct git_io){.output = &commits}, err) < 0 ||
        changes_read(git, GIT_ARGS("diff-tree", "--stdin", "-r", "-m", "--root", CHANGES_OPTIONS),
                     buf_span(&commits), &changes, err) < 0)
        return -1;
    for (size_t i = 0; i < changes.count; i++) {
        add_blob(&blobs, changes.items[i].old);
        add_blob(&blobs, changes.items[i].new);
    }
    return fetch(fetcher, &blobs, err);
}

int partial_fetch_between(const struct worktree *worktree, const char *base, const char *tip,
                          struct error *err)
{
    CLEANUP(fetcher_done) struct fetcher fetcher = {0};
    if (!partial_is_clone(worktree))
        return 0;
    return fetcher_start(worktree, &fetcher, err) < 0 ? -1
                                                      : fetch_between(&fetcher, base, tip, err);
}

void partial_follow_base(struct worktree *worktree)
{
    struct error err;
    const char *tip = worktree->record.synced;
    CLEANUP(head_done) struct head base = {0};
    if (!partial_is_clone(worktree) || !tip || base_branch_find(worktree, &base, &err) < 0 ||
        !base.commit || optional_equal(base.commit, worktree->cache.fetched_base))
        return;
    state_remember(worktree, &worktree->cache.fetched_base, base.commit);
    CLEANUP(fetcher_done) struct fetcher fetcher = {0};
    if (optional_equal(base.commit, tip) || fetcher_start(worktree, &fetcher, &err) < 0)
        return;
    fetcher.host.timeout_s = FOLLOW_TIMEOUT_S;
    if (fetch_between(&fetcher, base.commit, tip, &err) < 0)
        state_notice(
            worktree,
            "%s\n  git inside may be unable to merge %s; `writ worktree update` tries again",
            err.message, refs_short_name(base.branch));
}

int partial_fetch_range(const struct worktree *worktree, struct span range, struct error *err)
{
    CLEANUP(fetcher_done) struct fetcher fetcher = {0};
    CLEANUP(git_done) struct git helper = {0};
    CLEANUP(buf_done) struct buf parents = {0};
    if (!partial_is_clone(worktree))
        return 0;
    if (fetcher_start(worktree, &fetcher, err) < 0 ||
        runner_helper(worktree, MOUNT_READ, &helper, err) < 0 ||
        list_marked(&helper, GIT_ARGS("rev-list", "--boundary", "--format=%m%T", "--stdin"), range,
                    "-", &parents, err) < 0 ||
        fetch(&fetcher, &parents, err) < 0)
        return -1;
    /* The first round brings trees, which name the blobs for the second. */
    for (int round = 0; round < 2; round++) {
        CLEANUP(buf_done) struct buf ids = {0};
        if (list_marked(&helper,
                        GIT_ARGS("rev-list", "--objects", "--no-object-names", "--missing=print",
                                 "--stdin"),
                        range, "?", &ids, err) < 0 ||
            fetch(&fetcher, &ids, err) < 0)
            return -1;
        if (ids.len == 0)
            break;
    }
    return 0;
}
