#include "executor/workspace/inherit/placing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "jail/shared/mount_api.h"

/* In the worktree, where that lies on another file system than the state. */
#define DRAFTS_NEARBY ".writ-copying"

enum occupancy placing_look(const char *top, const char *path)
{
    char self[FD_PATH_BYTES];
    CLEANUP(string_free) char *whole = path_join(top, path);
    CLEANUP(fd_close) int place = open_without_links(AT_FDCWD, whole);
    if (place < 0)
        return errno == ENOENT ? OCCUPANCY_FREE : OCCUPANCY_TAKEN;
    CLEANUP(dir_close)
    DIR *directory = fd_is_directory(place) ? opendir(fd_path(place, self)) : NULL;
    enum occupancy found = directory ? OCCUPANCY_FREE : OCCUPANCY_TAKEN;
    for (const struct dirent *entry; found != OCCUPANCY_TAKEN && (entry = readdir(directory));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            found = folder_scan_is_scratch(entry->d_name) ? OCCUPANCY_LITTER : OCCUPANCY_TAKEN;
    return found;
}

static int open_directory(const char *top, const char *path, bool makes)
{
    CLEANUP(fd_close) int at = open_without_links(AT_FDCWD, top);
    struct span rest = span_of(path);
    for (struct span segment; at >= 0 && span_next(&rest, '/', &segment);) {
        CLEANUP(string_free) char *name = span_dup(segment);
        CLEANUP(fd_close) int parent = at;
        if (makes)
            mkdirat(parent, name, 0777);
        at = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return TAKE_FD(at);
}

static int open_parent(const char *top, const char *path, bool makes)
{
    CLEANUP(string_free) char *parent = path_parent(path);
    return open_directory(top, parent, makes);
}

int placing_make_directory(const char *top, const char *path, struct error *err)
{
    CLEANUP(fd_close) int made = open_directory(top, path, true);
    if (made < 0 && errno == ENOTDIR)
        return error_set(err, ERR_CONFLICT, "a file is in the way of %s/%s", top, path);
    return made < 0 ? error_errno(err, "cannot create %s/%s", top, path) : 0;
}

void placing_remove_directory(const char *top, const char *path)
{
    CLEANUP(fd_close) int parent = open_parent(top, path, false);
    unlinkat(parent, path_name(path), AT_REMOVEDIR);
}

void placing_sweep(const char *top, const char *path)
{
    if (placing_look(top, path) != OCCUPANCY_LITTER)
        return;
    struct error it_is_then_in_the_way;
    char self[FD_PATH_BYTES];
    CLEANUP(fd_close) int directory = open_directory(top, path, false);
    CLEANUP(strings_done) struct strings names = {0};
    (void)!directory_list(fd_path(directory, self), &names, &it_is_then_in_the_way);
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *litter = path_join(self, names.items[i]);
        if (folder_scan_is_scratch(names.items[i]))
            (void)!tree_remove(litter, &it_is_then_in_the_way);
    }
}

int placing_tidy(const struct inheritor *inheritor, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(inheritor->origins->bounds.root, DRAFTS_NEARBY);
    return inheritor_main(inheritor) ? tree_remove(path, err) : 0;
}

static bool share_a_mount(const char *one, const char *other)
{
    struct statx first;
    struct statx second;
    return statx(AT_FDCWD, one, 0, STATX_MNT_ID, &first) == 0 &&
           statx(AT_FDCWD, other, 0, STATX_MNT_ID, &second) == 0 &&
           first.stx_mnt_id == second.stx_mnt_id && first.stx_dev_minor == second.stx_dev_minor;
}

/* A directory from which one rename reaches into `top`, and in which git sees nothing. */
struct drafts {
    char *path;
    int fd;
};

static int drafts_open(const struct inheritor *inheritor, const char *top, struct drafts *out,
                       struct error *err)
{
    out->path = share_a_mount(inheritor->directory, top) ? path_join(inheritor->directory, "drafts")
                                                         : path_join(top, DRAFTS_NEARBY);
    if (tree_remove(out->path, err) < 0)
        return -1;
    if (mkdir(out->path, 0700) < 0 || (out->fd = open_without_links(AT_FDCWD, out->path)) < 0)
        return error_errno(err, "cannot create %s", out->path);
    CLEANUP(fd_close)
    int rules = openat(out->fd, IGNORE_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd_write_all(rules, span_of("*\n"), err) < 0 ? error_wrap(err, "%s", out->path) : 0;
}

static void drafts_done(struct drafts *drafts)
{
    struct error the_next_copy_tries_again;
    if (drafts->fd >= 0)
        (void)!tree_remove(drafts->path, &the_next_copy_tries_again);
    fd_close(&drafts->fd);
    string_free(&drafts->path);
}

int placing_clear(const struct inheritor *inheritor, const char *top, const char *path,
                  struct error *err)
{
    CLEANUP(drafts_done) struct drafts drafts = {.fd = -1};
    if (drafts_open(inheritor, top, &drafts, err) < 0)
        return -1;
    CLEANUP(fd_close) int parent = open_parent(top, path, false);
    if (parent >= 0 && renameat(parent, path_name(path), drafts.fd, "old") < 0 && errno != ENOENT)
        return error_errno(err, "cannot replace %s/%s", top, path);
    return 0;
}

int placing_copy(struct inheritor *inheritor, const char *top, struct tree_copy copy, int source,
                 struct error *err)
{
    char self[FD_PATH_BYTES];
    CLEANUP(drafts_done) struct drafts drafts = {.fd = -1};
    if (drafts_open(inheritor, top, &drafts, err) < 0)
        return -1;
    CLEANUP(string_free) char *draft = path_join(fd_path(drafts.fd, self), "new");
    copy.reporter = &inheritor->reporter;
    if (tree_copy(&copy, source, draft, err) < 0)
        return -1;

    placing_remove_directory(top, copy.name);
    CLEANUP(fd_close) int parent = open_parent(top, copy.name, true);
    if (parent < 0 ||
        renameat2(drafts.fd, "new", parent, path_name(copy.name), RENAME_NOREPLACE) < 0)
        return error_errno(err, "cannot create %s/%s", top, copy.name);
    return 0;
}
