#include "git/private/sync/index.h"

#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/private/private.h"
#include "git/private/runners.h"
#include "git/repo/beneath.h"
#include "git/repo/index_reader.h"
#include "git/repo/optional.h"
#include "git/repo/stamp.h"
#include "git/repo/tracked.h"

#define LOCK_PATIENCE_MS 2000

static int read_index(int top, const char *name, struct buf *out, struct error *err)
{
    if (beneath_read(top, name, INDEX_MAX_BYTES, out, err) == 0)
        return 0;
    return err->code == ERR_NOT_FOUND ? 0 : -1;
}

/* The real index first, and then the shared parts of a split one. */
static int list_parts(const struct worktree *worktree, struct strings *out, struct error *err)
{
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(worktree->admin, &names, err) < 0)
        return -1;
    strings_add(out, "index");
    for (size_t i = 0; i < names.count; i++)
        if (text_starts_with(names.items[i], "sharedindex."))
            strings_add(out, names.items[i]);
    return 0;
}

static int scan_part(struct worktree *worktree, const char *name, struct stamp *digest,
                     struct error *err)
{
    CLEANUP(buf_done) struct buf file = {0};
    if (read_index(worktree->admin_fd, name, &file, err) < 0)
        return -1;
    CLEANUP(index_reader_done)
    struct index_reader entry =
        index_reader_start(buf_span(&file), worktree->cache.settings.object_format);
    while (index_reader_next(&entry)) {
        const uint32_t facts[] = {entry.mode, entry.stage, entry.intent_to_add};
        stamp_add_text(digest, buf_text(&entry.path));
        stamp_add(digest, entry.id);
        stamp_add(digest, (struct span){(const char *)facts, sizeof(facts)});
        if (entry.mode == INDEX_MODE_GITLINK && entry.path.len > 0)
            strings_add(&worktree->cache.gitlinks, buf_text(&entry.path));
    }
    return 0;
}

int index_survey(struct worktree *worktree, struct error *err)
{
    struct cache *cache = &worktree->cache;
    struct stamp stamp;
    stamp_start(&stamp);
    stamp_add_file(&stamp, worktree->admin_fd, "index");
    CLEANUP(string_free) char *current = stamp_finish(&stamp);
    if (optional_equal(current, cache->index_stamp))
        return 0;
    /* Reading an index twice is quicker than waiting for the clock. */
    bool is_settled = stamp_is_settled(&stamp);

    /* The digest leaves out file times, which every `git status` on the host may rewrite. */
    CLEANUP(strings_done) struct strings parts = {0};
    if (list_parts(worktree, &parts, err) < 0)
        return -1;
    stamp_start(&stamp);
    strings_done(&cache->gitlinks);
    for (size_t i = 0; i < parts.count; i++)
        if (scan_part(worktree, parts.items[i], &stamp, err) < 0)
            return -1;
    /* The entries of a split index do not show a removal. */
    stamp_add_text(&stamp, parts.count > 1 ? current : NULL);
    strings_sort_unique(&cache->gitlinks);
    CLEANUP(string_free) char *digest = stamp_finish(&stamp);
    state_remember(worktree, &cache->index_digest, digest);
    state_remember(worktree, &cache->index_stamp, is_settled ? current : NULL);
    return 0;
}

bool index_is_copy(const struct worktree *worktree)
{
    struct error ignored;
    const char *format = worktree->cache.settings.object_format;
    CLEANUP(buf_done) struct buf real = {0};
    CLEANUP(buf_done) struct buf private = {0};
    return read_index(worktree->admin_fd, "index", &real, &ignored) == 0 &&
           read_index(worktree->private_fd, "index", &private, &ignored) == 0 &&
           index_entries_equal(buf_span(&real), buf_span(&private), format);
}

/*
 * Git distrusts an entry that is as new as the index, since its file may have changed again in the
 * same second. Having no files to look at, we keep that doubt alive by keeping the index's time.
 */
static int update(const struct worktree *worktree, const struct git *git, const char *option,
                  const char *last_option, const struct buf *input, struct error *err)
{
    int top = git->backend ? worktree->private_fd : worktree->admin_fd;
    int64_t deadline_ms = clock_steady_ms() + LOCK_PATIENCE_MS;
    for (;;) {
        struct stat before;
        bool existed = beneath_stat(top, "index", &before);
        if (git_run(git, GIT_ARGS("update-index", "-z", option, last_option),
                    (struct git_io){.input = buf_span(input)}, err) == 0) {
            if (existed)
                beneath_set_time(top, "index", before.st_mtim);
            return 0;
        }
        /* An editor's `git status` holds the lock for a moment. */
        if (!strstr(err->message, "index.lock") || clock_steady_ms() > deadline_ms)
            return -1;
        nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    }
}

static int mark(const struct worktree *worktree, const struct git *git, const char *option,
                const struct buf *paths, struct error *err)
{
    return paths->len == 0 ? 0 : update(worktree, git, option, "--stdin", paths, err);
}

/* A split index is of no use without its shared part, which stays behind. */
static int join_parts(const struct worktree *worktree, const char *copy, struct error *err)
{
    CLEANUP(git_done) struct git host = {0};
    if (private_copy(worktree->admin, "index", worktree->state_fd, err) < 0 ||
        runner_host(worktree, &host, err) < 0)
        return -1;
    manifest_set_variable(&host.manifest, "GIT_INDEX_FILE", copy);
    git_set(&host, "core.splitIndex", "false");
    beneath_remove(worktree->state_fd, "index.lock");
    return git_run(&host, GIT_ARGS("update-index", "--no-split-index"), (struct git_io){0}, err);
}

int index_seed(const struct worktree *worktree, struct error *err)
{
    CLEANUP(strings_done) struct strings parts = {0};
    tracked_end_raciness(worktree->admin, worktree->cache.settings.object_format,
                         worktree->layout.root);
    struct stat real;
    bool exists = beneath_stat(worktree->admin_fd, "index", &real);
    if (list_parts(worktree, &parts, err) < 0)
        return -1;
    bool split = parts.count > 1;
    CLEANUP(string_free)
    char *source = path_join(split ? worktree->layout.state : worktree->admin, "index");
    if ((split && join_parts(worktree, source, err) < 0) ||
        private_copy_as(source, worktree->private_fd, "index", err) < 0)
        return -1;
    beneath_remove(worktree->state_fd, "index");
    if (exists)
        beneath_set_time(worktree->private_fd, "index", real.st_mtim);
    return 0;
}

int index_start_over(const struct worktree *worktree, struct error *err)
{
    if (err->code != ERR_SYSTEM)
        return -1;
    state_notice(worktree,
                 "the private index could not be updated, and is now a copy of the host's: %s\n"
                 "  no file or commit has changed; look at `git status` before the next commit",
                 err->message);
    return index_seed(worktree, err);
}

int index_apply(const struct worktree *worktree, const struct git *git,
                const struct changes *changes, struct error *err)
{
    CLEANUP(buf_done) struct buf entries = {0};
    CLEANUP(buf_done) struct buf outside = {0};
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        buf_printf(&entries, "%s\t%s%c", change->new, change->path, '\0');
        /* A new entry has no skip-worktree bit, so outside a sparse cone it would look deleted. */
        if (worktree->cache.settings.sparse && !entry_is_absent(change->new) &&
            !checkout_has(worktree->layout.root, change->path))
            buf_add(&outside, change->path, strlen(change->path) + 1);
    }
    if (entries.len > 0 && update(worktree, git, "--index-info", NULL, &entries, err) < 0)
        return -1;
    return mark(worktree, git, "--skip-worktree", &outside, err);
}

static bool is_hidden(const struct strings *hidden, const char *path)
{
    CLEANUP(string_free) char *prefix = xstrdup(path);
    while (!strings_sorted_contain(hidden, prefix)) {
        char *slash = strrchr(prefix, '/');
        if (!slash)
            return false;
        *slash = '\0';
    }
    return true;
}

struct marking {
    struct buf set;
    struct buf cleared;
    struct strings ours; /* the bits that will be of our making, unlike a sparse checkout's */
};

static void marking_done(struct marking *marking)
{
    buf_done(&marking->set);
    buf_done(&marking->cleared);
    strings_done(&marking->ours);
}

static void plan_marking(const struct worktree *worktree, struct span file, struct marking *out)
{
    CLEANUP(index_reader_done)
    struct index_reader entry = index_reader_start(file, worktree->cache.settings.object_format);
    while (index_reader_next(&entry) && out->set.len + out->cleared.len < INDEX_MAX_BYTES) {
        const char *path = buf_text(&entry.path);
        bool wanted = entry.stage == 0 && is_hidden(&worktree->record.hidden, path);
        bool ours = entry.skip_worktree && strings_sorted_contain(&worktree->record.skipped, path);
        if (wanted && !entry.skip_worktree)
            buf_add(&out->set, path, entry.path.len + 1);
        if (!wanted && ours)
            buf_add(&out->cleared, path, entry.path.len + 1);
        if (wanted && (ours || !entry.skip_worktree))
            strings_add(&out->ours, path);
    }
    strings_sort_unique(&out->ours);
}

static int hide(struct worktree *worktree, struct error *err)
{
    struct record *record = &worktree->record;
    if (record->hidden.count == 0 && record->skipped.count == 0)
        return 0;
    struct stamp stamp;
    stamp_start(&stamp);
    stamp_add_list(&stamp, &record->hidden);
    stamp_add_private(&stamp, worktree->private_fd, "index");
    CLEANUP(string_free) char *current = stamp_finish(&stamp);
    if (optional_equal(current, worktree->cache.hidden_stamp))
        return 0;
    state_remember(worktree, &worktree->cache.hidden_stamp, current);

    CLEANUP(buf_done) struct buf file = {0};
    CLEANUP(marking_done) struct marking marking = {0};
    if (read_index(worktree->private_fd, "index", &file, err) < 0)
        return -1;
    plan_marking(worktree, buf_span(&file), &marking);
    if (marking.set.len == 0 && marking.cleared.len == 0)
        return 0;

    /* In this order, every bit of ours is on record wherever we are killed. */
    CLEANUP(git_done) struct git helper = {0};
    if (runner_helper(worktree, MOUNT_WRITE, &helper, err) < 0 ||
        mark(worktree, &helper, "--no-skip-worktree", &marking.cleared, err) < 0)
        return -1;
    strings_done(&record->skipped);
    strings_add_all(&record->skipped, &marking.ours);
    if (record_save(worktree->layout.state, record, err) < 0)
        return -1;
    return mark(worktree, &helper, "--skip-worktree", &marking.set, err);
}

int index_hide(struct worktree *worktree, bool alone, struct error *err)
{
    if (hide(worktree, err) == 0)
        return 0;
    return !alone || index_start_over(worktree, err) < 0 ? -1 : hide(worktree, err);
}
