#include "git/private/sync/staging.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "git/private/runners.h"
#include "git/private/sync/index.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"
#include "git/repo/refs.h"

/* Splits a line of the record's `staged`. */
static const char *staged_path(const char *line, struct span *old)
{
    struct span rest = span_of(line);
    struct span new;
    *old = rest;
    span_next(&rest, '\t', old);
    span_next(&rest, '\t', &new);
    return rest.data;
}

bool staging_is_stale(const struct worktree *worktree)
{
    return !optional_equal(worktree->cache.index_digest, worktree->record.shown_index);
}

int staging_take(struct worktree *worktree, const char *commit, struct changes *undone,
                 struct changes *fresh, struct error *err)
{
    CLEANUP(git_done) struct git host = {0};
    CLEANUP(changes_done) struct changes staged = {0};
    if (runner_host(worktree, &host, err) < 0 || changes_staged(&host, commit, &staged, err) < 0)
        return -1;

    struct record *record = &worktree->record;
    struct strings lines = {0};
    for (size_t i = 0; i < staged.count; i++) {
        struct change *change = &staged.items[i];
        char *line = xasprintf("%s\t%s\t%s", change->old, change->new, change->path);
        if (!strings_sorted_contain(&record->staged, line))
            *APPEND(fresh->items, fresh->count) =
                (struct change){.path = TAKE(change->path), .new = TAKE(change->new)};
        strings_adopt(&lines, line);
    }
    strings_sort_unique(&lines);
    for (size_t i = 0; i < record->staged.count; i++) {
        struct span old;
        const char *path = staged_path(record->staged.items[i], &old);
        if (!strings_sorted_contain(&lines, record->staged.items[i]))
            *APPEND(undone->items, undone->count) =
                (struct change){.path = xstrdup(path), .new = span_dup(old)};
    }
    strings_done(&record->staged);
    record->staged = lines;
    optional_set(&record->shown_index, worktree->cache.index_digest);
    return 0;
}

static void forget_staged(struct record *record, const struct strings *paths)
{
    struct strings kept = {0};
    for (size_t i = 0; i < record->staged.count; i++) {
        struct span old;
        if (!strings_sorted_contain(paths, staged_path(record->staged.items[i], &old)))
            strings_add(&kept, record->staged.items[i]);
    }
    strings_done(&record->staged);
    record->staged = kept;
}

int staging_publish(struct worktree *worktree, const struct git *host,
                    const struct changes *changes, struct error *err)
{
    if (index_survey(worktree, err) < 0)
        return -1;
    bool was_stale = staging_is_stale(worktree);
    if (index_apply(worktree, host, changes, err) < 0 || index_survey(worktree, err) < 0)
        return -1;

    CLEANUP(strings_done) struct strings paths = {0};
    for (size_t i = 0; i < changes->count; i++)
        strings_add(&paths, changes->items[i].path);
    strings_sort_unique(&paths);
    forget_staged(&worktree->record, &paths);
    if (!was_stale)
        optional_set(&worktree->record.shown_index, worktree->cache.index_digest);
    return 0;
}

int staging_list(struct worktree *worktree, struct strings *out, struct error *err)
{
    struct cache *cache = &worktree->cache;
    CLEANUP(head_done) struct head head = {0};
    if (index_survey(worktree, err) < 0 ||
        real_refs_head(&worktree->checkouts, worktree->admin, &head, err) < 0)
        return -1;
    CLEANUP(string_free) char *stamp = xconcat(cache->index_digest, head.commit ? head.commit : "");
    if (!optional_equal(stamp, cache->staged_stamp)) {
        CLEANUP(git_done) struct git host = {0};
        CLEANUP(changes_done) struct changes staged = {0};
        if (runner_host(worktree, &host, err) < 0 ||
            changes_staged(&host, head.commit, &staged, err) < 0 || index_survey(worktree, err) < 0)
            return -1;
        strings_done(&cache->staged_paths);
        for (size_t i = 0; i < staged.count; i++)
            strings_add(&cache->staged_paths, staged.items[i].path);
        strings_sort_unique(&cache->staged_paths);
        /* The user's git may have changed the index under ours. */
        bool is_same_index = text_starts_with(stamp, cache->index_digest);
        state_remember(worktree, &cache->staged_stamp, is_same_index ? stamp : NULL);
    }
    strings_add_all(out, &cache->staged_paths);
    return 0;
}
