#include "executor/workspace/origins/origins.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo/beneath.h"
#include "git/repo/blob.h"
#include "git/repo/checkout.h"
#include "git/repo/optional.h"
#include "git/repo/stamp.h"
#include "tokens/secret.h"

#define EXPECTED_WITHIN_S 3

static char *expectation_path(const struct origins *origins, const char *path)
{
    CLEANUP(string_free) char *name = secret_hash_hex(span_of(path));
    return xconcat(origins->state, "/expected/", name);
}

void origins_expect(const struct origins *origins, const char *path, const char *content)
{
    struct error lost_notes_are_safe;
    CLEANUP(string_free) char *note = expectation_path(origins, path);
    CLEANUP(string_free) char *directory = path_parent(note);
    CLEANUP(string_free) char *hash = content ? secret_hash_hex(span_of(content)) : xstrdup("");
    if (directory_make(directory, &lost_notes_are_safe) == 0)
        (void)!file_replace(note, span_of(hash), FILE_CACHED, &lost_notes_are_safe);
}

static bool was_expected(const struct origins *origins, const char *path, const struct statx *file)
{
    struct stat note;
    struct error ignored;
    CLEANUP(string_free) char *note_path = expectation_path(origins, path);
    if (stat(note_path, &note) < 0)
        return false;
    if (note.st_size == 0)
        return file->stx_ctime.tv_sec >= note.st_mtime &&
               file->stx_ctime.tv_sec <= note.st_mtime + EXPECTED_WITHIN_S;

    CLEANUP(buf_done) struct buf expected = {0};
    CLEANUP(buf_wipe) struct buf content = {0};
    if (file_read(note_path, (size_t)note.st_size, &expected, &ignored) < 0 ||
        beneath_read_path(path, BLOB_MAX_BYTES, &content, &ignored) < 0)
        return false;
    CLEANUP(string_free) char *hash = secret_hash_hex(buf_span(&content));
    return strcmp(hash, buf_text(&expected)) == 0;
}

/* A socket is the mount point of a file in the private layer. */
static bool is_personal(void *context, const char *path)
{
    struct origins *origins = context;
    struct statx file;
    if (!origins_stat(path, &file))
        return errno != ENOENT && errno != ENOTDIR;
    if (S_ISLNK(file.stx_mode)) {
        CLEANUP(string_free) char *target = realpath(path, NULL);
        return target && !made_by_run(&origins->made, &file) && is_personal(origins, target);
    }
    if (S_ISDIR(file.stx_mode) || S_ISSOCK(file.stx_mode))
        return false;
    if (!path_below(origins->bounds.root, path) && manifest_is_system(path))
        return false;
    const char *relative = path_below(origins->bounds.root, path);
    return (!made_by_run(&origins->made, &file) && !origins_is_committed(origins, path) &&
            !was_expected(origins, path, &file)) ||
           (relative && worktree_has_decrypted(origins->worktree, relative));
}

static bool in_dependency(void *origins, const char *path)
{
    return origins_in_dependency(origins, path);
}

static bool ignores_case(const char *root, bool has_git)
{
    CLEANUP(string_free) char *path = has_git ? path_join(root, ".git") : xstrdup(root);
    return file_ignores_case(path);
}

struct origins *origins_new(struct worktree *worktree, const char *home, const char *writ_home)
{
    const struct worktree_layout *layout = worktree_layout(worktree);
    struct origins *origins = xcalloc(1, sizeof(*origins));
    origins->worktree = worktree;
    origins->may_run_git = true;
    origins->state = origins->made.state = layout->state;
    origins->siblings = xconcat(layout->repo, CHECKOUT_SUFFIX);
    origins->ignore.root = layout->root;
    origins->main_ignore.root = layout->main;
    struct error a_run_reports_it;
    if (layout->main &&
        project_load(layout->main, writ_home, &origins->project, &a_run_reports_it) < 0)
        project_done(&origins->project);
    worktree_ignore_files(worktree, &origins->ignore.outer);
    strings_add_all(&origins->main_ignore.outer, &origins->ignore.outer);
    origins->bounds = (struct path_bounds){
        .root = layout->root,
        .repo = layout->repo,
        .siblings = origins->siblings,
        .home = home,
        .writ_home = writ_home,
        .foreign = &layout->foreign,
        .hooks = &layout->guarded,
        .baseline = manifest_system_directories,
        .ignores_case = ignores_case(layout->root, layout->has_git),
        .facts = {origins_hints_at_dependency, in_dependency, is_personal, origins},
    };
    return origins;
}

void origins_borrow_staged(struct origins *origins, const struct origins *other)
{
    origins->bounds.toolchains = other->bounds.toolchains;
    origins->may_run_git = false;
    origins->knows_staged = other->knows_staged;
    strings_add_all(&origins->staged, &other->staged);
}

bool origins_renew(struct origins *origins, struct strings *staged)
{
    strings_done(&origins->staged);
    origins->knows_staged = staged != NULL;
    if (staged) {
        origins->staged = *staged;
        *staged = (struct strings){0};
    }
    struct stamp stamp;
    const char *admin = worktree_admin(origins->worktree);
    CLEANUP(string_free) char *index = path_join(admin ? admin : origins->state, "index");
    stamp_start(&stamp);
    stamp_add_file(&stamp, AT_FDCWD, index);
    stamp_add_list(&stamp, &origins->staged);
    CLEANUP(string_free) char *before = origins->index_stamp;
    origins->index_stamp = stamp_finish(&stamp);

    bool is_same = optional_equal(before, origins->index_stamp);
    origins_forget_indexes(origins, is_same ? origins->bounds.root : NULL);
    ignore_forget(&origins->ignore);
    ignore_forget(&origins->main_ignore);
    buf_done(&origins->dependency);
    buf_done(&origins->ordinary);
    return before && !is_same;
}

void origins_free(struct origins **origins)
{
    struct origins *freed = TAKE(*origins);
    if (!freed)
        return;
    origins_forget_indexes(freed, NULL);
    free(freed->index_stamp);
    free(freed->indexes);
    made_done(&freed->made);
    ignore_done(&freed->ignore);
    ignore_done(&freed->main_ignore);
    strings_done(&freed->staged);
    project_done(&freed->project);
    buf_done(&freed->dependency);
    buf_done(&freed->ordinary);
    free(freed->siblings);
    free(freed);
}
