#include "git/private/sync/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/private/private.h"
#include "git/private/sync/pins.h"
#include "git/repo/beneath.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"
#include "git/repo/stamp.h"

#define PACKED_LOCK "packed-refs.lock"
#define LOCK_ATTEMPTS 50

/* Each checkout has its own of these, and the last is ours. */
static const char *const unshared[] = {"refs/stash", "refs/bisect", "refs/worktree",
                                       "refs/rewritten", "refs/writ"};

static bool is_shared(const char *name)
{
    for (size_t i = 0; i < COUNT(unshared); i++)
        if (path_below(unshared[i], name))
            return false;
    return true;
}

static char *stamp_refs(const struct worktree *worktree, struct stamp *stamp)
{
    const struct strings *directories = &worktree->cache.ref_directories;
    stamp_start(stamp);
    for (size_t i = 0; i < directories->count; i++)
        stamp_add_file(stamp, worktree->common_fd, directories->items[i]);
    stamp_add_file(stamp, worktree->common_fd, "packed-refs");
    stamp_add_file(stamp, worktree->common_fd, REFTABLE_LIST);
    stamp_add_file(stamp, worktree->common_fd, "shallow");

    /* A branch that was held back catches up once the worker leaves it. */
    CLEANUP(buf_done) struct buf head = {0};
    struct error ignored;
    if (beneath_read(worktree->private_fd, "HEAD", 4096, &head, &ignored) == 0 &&
        span_starts_with(buf_span(&head), "ref:"))
        stamp_add(stamp, buf_span(&head));
    return stamp_finish(stamp);
}

bool mirror_is_stale(const struct worktree *worktree)
{
    struct stamp stamp;
    CLEANUP(string_free) char *current = stamp_refs(worktree, &stamp);
    return !optional_equal(current, worktree->cache.refs_stamp);
}

int mirror_write(const struct worktree *worktree, const char *name, const char *value,
                 struct error *err)
{
    CLEANUP(string_free) char *line = xasprintf("%s\n", value);
    return beneath_write(worktree->private_fd, name, span_of(line), err);
}

int mirror_keep(const struct worktree *worktree, const char *place, const char *commit,
                struct error *err)
{
    CLEANUP(string_free) char *name = xasprintf("refs/writ/kept/%.12s", commit);
    if (mirror_write(worktree, name, commit, err) < 0)
        return -1;
    state_notice(worktree,
                 "the host changed %s, so the unpublished commits that were there are kept as %s\n"
                 "  to take them up, in a run in this worktree: git cherry-pick ..%s",
                 refs_short_name(place), name, name);
    return 0;
}

static bool is_direct(const char *value)
{
    return refs_is_object_id(span_of(value));
}

static int keep_overwritten(const struct worktree *worktree, const struct refs *wanted,
                            const struct refs *expected, struct error *err)
{
    CLEANUP(refs_done) struct refs private = {0};
    if (refs_read(worktree->private_fd, is_shared, &private, err) < 0)
        return -1;
    for (size_t i = 0; i < wanted->count; i++) {
        const struct ref *ref = &wanted->items[i];
        const char *mine = refs_get(&private, ref->name);
        if (mine && is_direct(mine) && text_starts_with(ref->name, REFS_BRANCHES) &&
            strcmp(mine, ref->value) != 0 && !optional_equal(mine, refs_get(expected, ref->name)) &&
            mirror_keep(worktree, ref->name, mine, err) < 0)
            return -1;
    }
    return 0;
}

/* A symbolic ref cannot be packed. */
static bool is_packable(const struct ref *ref, const char *own)
{
    return is_direct(ref->value) && !optional_equal(ref->name, own);
}

static int rewrite(const struct worktree *worktree, const struct refs *wanted, const char *own,
                   struct error *err)
{
    CLEANUP(refs_done) struct refs all = {0};
    for (size_t i = 0; i < wanted->count; i++)
        refs_add(&all, wanted->items[i].name, wanted->items[i].value);
    if (refs_read_packed(worktree->private_fd, "packed-refs", &all, err) < 0)
        return -1;
    refs_sort(&all);
    CLEANUP(buf_done) struct buf text = {0};
    buf_add_text(&text, "# pack-refs with: sorted \n");
    for (size_t i = 0; i < all.count; i++)
        if (is_packable(&all.items[i], own))
            buf_printf(&text, "%s %s\n", all.items[i].value, all.items[i].name);
    if (beneath_write(worktree->private_fd, "packed-refs", buf_span(&text), err) < 0)
        return -1;

    /* A loose ref would hide the packed one. */
    for (size_t i = 0; i < wanted->count; i++) {
        const struct ref *ref = &wanted->items[i];
        if (!ref->value[0] || is_packable(ref, own))
            beneath_remove(worktree->private_fd, ref->name);
        else if (mirror_write(worktree, ref->name, ref->value, err) < 0)
            return -1;
    }
    return 0;
}

/* Git's own lock, which the worker's `git gc` and `git branch -d` take too. */
static int lock_packed(const struct worktree *worktree, struct error *err)
{
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        if (mknodat(worktree->private_fd, PACKED_LOCK, S_IFREG | 0644, 0) == 0)
            return 0;
        if (errno != EEXIST)
            return error_errno(err, "cannot lock the private refs");
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    }
    return error_set(err, ERR_CONFLICT, "%s/" PACKED_LOCK " is in the way", worktree->private);
}

int mirror_set(const struct worktree *worktree, const struct refs *wanted,
               const struct refs *expected, const char *own, struct error *err)
{
    if (lock_packed(worktree, err) < 0)
        return -1;
    bool failed = keep_overwritten(worktree, wanted, expected, err) < 0 ||
                  rewrite(worktree, wanted, own, err) < 0;
    beneath_remove(worktree->private_fd, PACKED_LOCK);
    return failed ? -1 : 0;
}

/* Gives the refs to change in `wanted`, and what will then have been shown in `next`. */
static void compare(const struct worktree *worktree, const char *current, const struct refs *real,
                    const struct refs *shown, struct refs *wanted, struct refs *next)
{
    const struct refs *const sides[] = {real, shown};
    for (size_t side = 0; side < COUNT(sides); side++) {
        for (size_t i = 0; i < sides[side]->count; i++) {
            const char *name = sides[side]->items[i].name;
            const char *old = refs_get(shown, name);
            const char *new = refs_get(real, name);
            bool seen_already = sides[side] == shown && new;
            if (seen_already || !is_shared(name) || optional_equal(name, worktree->record.branch))
                continue;
            if (optional_equal(name, current))
                new = old;
            if (!optional_equal(old, new))
                refs_add(wanted, name, new ? new : "");
            if (new)
                refs_add(next, name, new);
        }
    }
}

static int save_shown(const struct worktree *worktree, const struct refs *shown, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    refs_format(&text, shown);
    return beneath_write(worktree->state_fd, MIRROR_SHOWN, buf_span(&text), err);
}

int mirror_note_shown(const struct worktree *worktree, const char *name, const char *value,
                      struct error *err)
{
    CLEANUP(refs_done) struct refs shown = {0};
    refs_add(&shown, name, value);
    if (refs_read_packed(worktree->state_fd, MIRROR_SHOWN, &shown, err) < 0)
        return -1;
    refs_sort(&shown);
    return save_shown(worktree, &shown, err);
}

static int show_refs(const struct worktree *worktree, struct error *err)
{
    CLEANUP(refs_done) struct refs real = {0};
    CLEANUP(refs_done) struct refs shown = {0};
    CLEANUP(head_done) struct head head = {0};
    if (real_refs_read(&worktree->checkouts, is_shared, &real, err) < 0 ||
        refs_read_packed(worktree->state_fd, MIRROR_SHOWN, &shown, err) < 0 ||
        (refs_read_head(worktree->private_fd, worktree->private_fd, &head, err) < 0 &&
         err->code != ERR_NOT_FOUND))
        return -1;
    refs_sort(&shown);

    CLEANUP(refs_done) struct refs wanted = {0};
    CLEANUP(refs_done) struct refs next = {0};
    compare(worktree, head.branch, &real, &shown, &wanted, &next);
    if (wanted.count == 0 && next.count == shown.count)
        return 0;
    if (mirror_set(worktree, &wanted, &shown, NULL, err) < 0)
        return -1;
    return save_shown(worktree, &next, err);
}

/* Until the real one changes, the private one is the worker's, which may have fetched. */
static int show_shallow(struct worktree *worktree, struct error *err)
{
    struct stamp stamp;
    stamp_start(&stamp);
    stamp_add_file(&stamp, worktree->common_fd, "shallow");
    CLEANUP(string_free) char *current = stamp_finish(&stamp);
    if (optional_equal(current, worktree->cache.shallow_stamp))
        return 0;
    state_remember(worktree, &worktree->cache.shallow_stamp, current);
    return private_copy(worktree->common, "shallow", worktree->private_fd, err);
}

static int list_directories(const struct worktree *worktree, struct strings *out, struct error *err)
{
    CLEANUP(strings_done) struct strings files = {0};
    strings_done(out);
    return beneath_walk(worktree->common_fd, "refs", is_shared, &files, out, err);
}

int mirror_update(struct worktree *worktree, struct error *err)
{
    if (!mirror_is_stale(worktree))
        return 0;
    /* The worker may have built on a commit that is about to go out of sight. */
    pins_update(worktree);

    struct cache *cache = &worktree->cache;
    CLEANUP(strings_done) struct strings later = {0};
    struct stamp stamp;
    if (list_directories(worktree, &cache->ref_directories, err) < 0)
        return -1;
    CLEANUP(string_free) char *current = stamp_refs(worktree, &stamp);
    stamp_settle(&stamp);
    state_remember(worktree, &cache->refs_stamp, NULL);
    if (list_directories(worktree, &later, err) < 0 || show_shallow(worktree, err) < 0)
        return -1;
    if (show_refs(worktree, err) < 0)
        return err->code == ERR_CONFLICT ? 0 : -1;

    /* A directory made just before the stamp would never be watched. */
    strings_add_all(&later, &cache->ref_directories);
    strings_sort_unique(&later);
    if (later.count == cache->ref_directories.count)
        state_remember(worktree, &cache->refs_stamp, current);
    return 0;
}
