/* What git's indexes and ignore rules say of a file. */
#include <fcntl.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/path.h"
#include "executor/workspace/origins/origins.h"
#include "git/repo/blob.h"
#include "git/repo/checkout.h"
#include "git/repo/optional.h"

/* A checkout's index. */
struct indexed {
    char *root;
    struct tracked tracked;
    bool is_loaded; /* else `skimmed` serves */
    struct skimmed skimmed;
    struct tracked_file found; /* there, last */
};

bool origins_stat(const char *path, struct statx *out)
{
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, MADE_STATX, out) == 0;
}

bool origins_is_ignored(struct origins *origins, const char *path, bool is_directory)
{
    const char *relative = path_below(origins->bounds.root, path);
    return relative && ignore_matches(&origins->ignore, relative, is_directory);
}

static void load(const struct origins *origins, const char *admin, struct indexed *index)
{
    if (admin && !index->is_loaded)
        tracked_load(admin, worktree_object_format(origins->worktree), &index->tracked);
    index->is_loaded = true;
}

static struct indexed *index_of(struct origins *origins, const char *root, const char *admin)
{
    for (size_t i = 0; i < origins->index_count; i++)
        if (strcmp(origins->indexes[i].root, root) == 0)
            return &origins->indexes[i];
    struct indexed *added = APPEND(origins->indexes, origins->index_count);
    added->root = xstrdup(root);
    if (!admin || !tracked_skim(admin, worktree_object_format(origins->worktree), &added->skimmed))
        load(origins, admin, added);
    return added;
}

const struct tracked *origins_index(struct origins *origins)
{
    const char *admin = worktree_admin(origins->worktree);
    struct indexed *index = index_of(origins, origins->bounds.root, admin);
    load(origins, admin, index);
    return &index->tracked;
}

struct index_match {
    const struct tracked *index;
    const struct tracked_file *file; /* or NULL */
    bool is_nested;
};

static struct index_match look_up(struct indexed *index, const char *relative)
{
    struct index_match found = {.index = &index->tracked};
    if (index->is_loaded)
        found.file = tracked_find(found.index, relative);
    else if (skimmed_find(&index->skimmed, relative, &index->found, &index->tracked.id_bytes))
        found.file = &index->found;
    return found;
}

/* A file that the worktree does not list may be in a submodule or a clone. No run can make one. */
static struct index_match find_listing(struct origins *origins, const char *path)
{
    const char *root = origins->bounds.root;
    const char *relative = path_below(root, path);
    if (!relative)
        return (struct index_match){0};
    struct index_match found =
        look_up(index_of(origins, root, worktree_admin(origins->worktree)), relative);

    CLEANUP(string_free) char *above = xstrdup(path);
    while (!found.file && strrchr(above, '/') > above + strlen(root)) {
        *strrchr(above, '/') = '\0';
        struct error ignored;
        CLEANUP(string_free)
        char *admin = xstrdup_optional(worktree_submodule_admin(origins->worktree, above));
        if (admin || (checkout_has(above, ".git") && checkout_admin(above, &admin, &ignored) == 0 &&
                      admin)) {
            found = look_up(index_of(origins, above, admin), path_below(above, path));
            found.is_nested = true;
        }
    }
    return found;
}

struct span origins_blob(struct origins *origins, const char *path)
{
    struct index_match found = find_listing(origins, path);
    return found.file ? tracked_id(found.index, found.file) : (struct span){0};
}

bool origins_git_has(struct origins *origins, const char *path, const struct statx *file)
{
    struct index_match found = find_listing(origins, path);
    return found.file && (tracked_looks_same(found.file, file) ||
                          blob_is_at(path, tracked_id(found.index, found.file)));
}

/* The bytes are compared, since a file that a filter has decrypted looks unchanged to git. */
bool origins_is_committed(struct origins *origins, const char *path)
{
    struct index_match found = find_listing(origins, path);
    if (!found.file || !blob_is_at(path, tracked_id(found.index, found.file)))
        return false;
    struct error ignored;
    if (!found.is_nested && !origins->knows_staged && origins->may_run_git)
        origins->knows_staged = worktree_staged(origins->worktree, &origins->staged, &ignored) == 0;
    return found.is_nested ||
           (origins->knows_staged &&
            !strings_sorted_contain(&origins->staged, path_below(origins->bounds.root, path)));
}

void origins_forget_indexes(struct origins *origins, const char *spared_root)
{
    for (size_t i = origins->index_count; i-- > 0;) {
        struct indexed *index = &origins->indexes[i];
        if (optional_equal(index->root, spared_root))
            continue;
        free(index->root);
        tracked_done(&index->tracked);
        skimmed_done(&index->skimmed);
        *index = origins->indexes[--origins->index_count];
    }
}
