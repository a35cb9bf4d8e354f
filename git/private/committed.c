/* Whether a branch in the private directory has a file as it was. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "git/private/runners.h"
#include "git/repo/blob.h"
#include "git/repo/refs.h"

#define MAX_LOOKUPS 100000

struct committed_search {
    const struct refs *copies;
    bool *found; /* for each of them */
};

static bool may_hold_branches(const char *path)
{
    return path_below("refs/heads", path);
}

static int list_tips(const struct worktree *worktree, struct strings *out, struct error *err)
{
    CLEANUP(refs_done) struct refs all = {0};
    if (refs_read(worktree->private_fd, may_hold_branches, &all, err) < 0)
        return -1;
    for (const struct ref *ref = all.items; ref < all.items + all.count; ref++)
        if (may_hold_branches(ref->name) && refs_is_object_id(span_of(ref->value)))
            strings_add(out, ref->value);
    strings_sort_unique(out);
    return 0;
}

/* Takes that many lines from `answers`. */
static bool is_among(const char *copy, struct span *answers, size_t count)
{
    CLEANUP(strings_done) struct strings ids = {0};
    for (struct span line; count > 0 && span_next(answers, '\n', &line); count--)
        if (refs_is_object_id(line))
            strings_add_span(&ids, line);
    strings_sort_unique(&ids);
    for (size_t i = 0; i < ids.count; i++) {
        unsigned char id[crypto_hash_sha256_BYTES];
        size_t len = 0;
        const char *hex = ids.items[i];
        if (sodium_hex2bin(id, sizeof(id), hex, strlen(hex), NULL, &len, NULL) == 0 &&
            blob_is_at(copy, (struct span){(char *)id, len}))
            return true;
    }
    return false;
}

static int search_locked(struct worktree *worktree, void *argument, struct error *err)
{
    const struct committed_search *search = argument;
    const struct ref *copies = search->copies->items;
    CLEANUP(strings_done) struct strings tips = {0};
    CLEANUP(buf_done) struct buf names = {0};
    if (list_tips(worktree, &tips, err) < 0)
        return -1;
    size_t asked = 0;
    for (; asked < search->copies->count && (asked + 1) * tips.count <= MAX_LOOKUPS; asked++) {
        const char *path = copies[asked].name;
        for (size_t i = 0; i < tips.count; i++)
            buf_printf(&names, "%s:%s\n", tips.items[i], strchr(path, '\n') ? "" : path);
    }
    CLEANUP(git_done) struct git helper = {0};
    CLEANUP(buf_done) struct buf output = {0};
    if (runner_helper(worktree, MOUNT_READ, &helper, err) < 0 ||
        git_run(&helper, GIT_ARGS("cat-file", "--batch-check=%(objectname)"),
                (struct git_io){.input = buf_span(&names), .output = &output}, err) < 0)
        return -1;
    struct span answers = buf_span(&output);
    for (size_t i = 0; i < asked; i++)
        search->found[i] = is_among(copies[i].value, &answers, tips.count);
    return 0;
}

void worktree_list_uncommitted(struct worktree *worktree, const struct refs *copies,
                               struct strings *out)
{
    struct error errs_towards_listing;
    struct committed_search search = {copies, xcalloc(copies->count + 1, sizeof(bool))};
    if (copies->count > 0 && worktree->live >= 0)
        (void)!state_locked(worktree, search_locked, &search, &errs_towards_listing);
    for (size_t i = 0; i < copies->count; i++)
        if (!search.found[i])
            strings_add(out, copies->items[i].name);
    free(search.found);
    strings_sort_unique(out);
}
