#include "git/private/sync/side_branches.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "git/private/own_work.h"
#include "git/private/sync/mirror.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"
#include "git/repo/stamp.h"

static bool names(const char *entry, const char *branch)
{
    return optional_equal(strchr(entry, ' ') ? strchr(entry, ' ') + 1 : NULL, branch);
}

char *side_branches_noted(const struct worktree *worktree, const char *branch)
{
    const struct strings *sides = &worktree->record.sides;
    for (size_t i = 0; i < sides->count; i++)
        if (names(sides->items[i], branch))
            return xstrndup(sides->items[i], strcspn(sides->items[i], " "));
    return NULL;
}

int side_branches_note(struct worktree *worktree, const char *branch, const char *commit,
                       struct error *err)
{
    struct strings *sides = &worktree->record.sides;
    struct strings others = {0};
    for (size_t i = 0; i < sides->count; i++)
        if (!names(sides->items[i], branch))
            strings_add(&others, sides->items[i]);
    strings_done(sides);
    *sides = others;
    strings_adopt(sides, xconcat(commit, " ", branch));
    return mirror_note_shown(worktree, branch, commit, err);
}

/* A rebase or a bisection detaches HEAD, and returns to its branch at the end. */
static bool holds(const struct checkouts *all, const struct checkout *checkout, const char *branch)
{
    CLEANUP(string_free) char *current = checkout_branch(all, checkout->admin);
    if (current)
        return strcmp(current, branch) == 0 && !(all->is_bare && checkout == all->items);
    for (const char *const *name =
             LIST("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START");
         *name; name++) {
        CLEANUP(string_free) char *left = checkout_read_line(checkout->admin, *name, "");
        if (left && strcmp(refs_short_name(left), refs_short_name(branch)) == 0)
            return true;
    }
    return false;
}

int side_branches_require_movable(const struct worktree *worktree, const char *branch, char **real,
                                  struct error *err)
{
    CLEANUP(checkouts_done) struct checkouts all = {0};
    CLEANUP(string_free) char *commit = NULL;
    CLEANUP(string_free) char *noted = side_branches_noted(worktree, branch);
    if (checkouts_read(worktree->repo, &all, err) < 0 ||
        real_refs_resolve(&all, branch, &commit, err) < 0)
        return -1;
    for (const struct checkout *one = all.items; one < all.items + all.count; one++)
        if (holds(&all, one, branch))
            return error_set(err, ERR_DENIED, "it is checked out in %s", one->root);
    if (commit && !optional_equal(commit, noted))
        return error_set(err, ERR_DENIED, "%s",
                         noted ? "the host has moved it since this worktree published it"
                               : "it exists on the host, and was not made in this worktree");
    *real = TAKE(commit);
    return 0;
}

static bool may_hold_branches(const char *path)
{
    return path_below("refs/heads", path);
}

/* The private branches that are not simply copies of real ones. */
static int find_changed(const struct worktree *worktree, struct refs *out, struct error *err)
{
    CLEANUP(refs_done) struct refs shown = {0};
    CLEANUP(refs_done) struct refs private = {0};
    if (refs_read_packed(worktree->state_fd, MIRROR_SHOWN, &shown, err) < 0 ||
        refs_read(worktree->private_fd, may_hold_branches, &private, err) < 0)
        return -1;
    refs_sort(&shown);
    for (const struct ref *ref = private.items; ref < private.items + private.count; ref++)
        if (text_starts_with(ref->name, REFS_BRANCHES) && refs_is_object_id(span_of(ref->value)) &&
            !optional_equal(ref->name, worktree->record.branch) &&
            !optional_equal(ref->value, refs_get(&shown, ref->name)))
            refs_add(out, ref->name, ref->value);
    return 0;
}

/* Copies of real refs are packed, so the few loose ones tell whether to look further. */
static int stamp_branches(const struct worktree *worktree, char **out, struct error *err)
{
    CLEANUP(refs_done) struct refs loose = {0};
    CLEANUP(buf_done) struct buf text = {0};
    if (refs_read_loose(worktree->private_fd, may_hold_branches, &loose, err) < 0)
        return -1;
    refs_format(&text, &loose);
    struct stamp stamp;
    stamp_start(&stamp);
    stamp_add(&stamp, buf_span(&text));
    stamp_add_text(&stamp, worktree->record.synced);
    stamp_add_list(&stamp, &worktree->record.sides);
    stamp_add_private(&stamp, worktree->private_fd, "packed-refs");
    *out = stamp_finish(&stamp);
    return 0;
}

int side_branches_find_work(struct worktree *worktree, struct error *err)
{
    CLEANUP(string_free) char *stamp = NULL;
    if (stamp_branches(worktree, &stamp, err) < 0)
        return -1;
    if (optional_equal(stamp, worktree->cache.sides_stamp))
        return 0;
    CLEANUP(refs_done) struct refs changed = {0};
    CLEANUP(refs_done) struct refs work = {0};
    if (find_changed(worktree, &changed, err) < 0 ||
        own_work_select(worktree, &changed, &work, err) < 0)
        return -1;
    refs_sort(&work);
    strings_done(&worktree->cache.side_work);
    for (const struct ref *ref = changed.items; ref < changed.items + changed.count; ref++) {
        /* One that was published follows the worker's, also to a commit that the host has. */
        CLEANUP(string_free) char *noted = side_branches_noted(worktree, ref->name);
        if (refs_get(&work, ref->name) || (noted && strcmp(noted, ref->value) != 0))
            strings_adopt(&worktree->cache.side_work, xconcat(ref->value, " ", ref->name));
    }
    state_remember(worktree, &worktree->cache.sides_stamp, stamp);
    return 0;
}
