#include "executor/guard/outliner.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/manifest/tree_walk.h"
#include "jail/shared/mount_api.h"
#include "policy/pattern/glob.h"

#define MOUNT_TABLE "/proc/self/mounts"
#define ZFS_MAGIC 0x2fc12fc1
#define FIRST_TIDYING 64

/* Another machine's changes to a shared file system cause no events here. */
static bool is_local(const char *root)
{
    static const uint32_t local[] = {EXT4_SUPER_MAGIC,  XFS_SUPER_MAGIC,  TMPFS_MAGIC,
                                     BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC,
                                     ZFS_MAGIC};
    struct statfs system;
    if (statfs(root, &system) < 0)
        return false;
    for (size_t i = 0; i < COUNT(local); i++)
        if ((uint32_t)system.f_type == local[i])
            return true;
    return false;
}

static bool holds_mounts(const char *root)
{
    FILE *table = setmntent(MOUNT_TABLE, "re");
    if (!table)
        return true;
    bool holds = false;
    for (const struct mntent *mount; !holds && (mount = getmntent(table));)
        holds = path_below(root, mount->mnt_dir) && strcmp(root, mount->mnt_dir) != 0;
    endmntent(table);
    return holds;
}

bool outliner_prepare(struct outliner *outliner, const char *root)
{
    if (outliner->outline.root) {
        bool had_mounts = outliner->has_mounts;
        if (poll(&(struct pollfd){outliner->mount_table, POLLPRI, 0}, 1, 0) != 0)
            outliner->has_mounts = holds_mounts(root);
        return had_mounts && !outliner->has_mounts;
    }
    if (!is_local(root) || (outliner->mount_table = open(MOUNT_TABLE, O_RDONLY | O_CLOEXEC)) < 0)
        return false;
    outliner->outline.root = xstrdup(root);
    outliner->root_directory = open_without_links(AT_FDCWD, root);
    outliner->has_mounts = holds_mounts(root);
    return true;
}

void outliner_begin(struct outliner *outliner, const struct path_rules *rules)
{
    struct outline *outline = &outliner->outline;
    strings_done(&outline->paths);
    strings_done(&outline->sought);
    outliner->has_root = false;
    if (outline->root)
        path_rules_list_sought(rules, &outline->sought);
    strings_sort_unique(&outline->sought);
}

/* Removals are not watched. */
static void drop_what_is_gone(struct outliner *outliner)
{
    struct outline *outline = &outliner->outline;
    CLEANUP(strings_done) struct strings noted = outline->paths;
    outline->paths = (struct strings){0};
    strings_sort_unique(&noted);
    for (size_t i = 0; i < noted.count; i++) {
        struct stat status;
        CLEANUP(string_free) char *path = xconcat(outline->root, "/", noted.items[i]);
        if (lstat(path, &status) == 0 || (errno != ENOENT && errno != ENOTDIR))
            strings_add(&outline->paths, noted.items[i]);
    }
    outliner->tidy_at = 2 * outline->paths.count + FIRST_TIDYING;
}

static void add(struct outliner *outliner, const char *relative, const char *mark)
{
    strings_adopt(&outliner->outline.paths, xconcat(relative, mark));
    if (outliner->outline.paths.count >= outliner->tidy_at)
        drop_what_is_gone(outliner);
}

/* NULL while it is off, and for a path outside the worktree. */
static const char *locate(const struct outliner *outliner, const char *path)
{
    return outliner->outline.root ? path_below(outliner->outline.root, path) : NULL;
}

/* A walk hides a directory that it cannot look into, so it must meet that one. */
static bool can_be_walked(const char *path)
{
    size_t depth = 0;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        depth++;
    return depth < TREE_WALK_MAX_DEPTH && strlen(path) + NAME_MAX < PATH_MAX - 1 &&
           access(path, R_OK | X_OK) == 0;
}

void outliner_note_directory(struct outliner *outliner, const char *path, bool is_watched)
{
    const char *relative = locate(outliner, path);
    if (relative && !relative[0])
        outliner->has_root = is_watched;
    else if (relative && !(is_watched && can_be_walked(path)))
        add(outliner, relative, "/");
}

static bool is_sought(const struct outline *outline, const char *name)
{
    for (size_t i = 0; i < outline->sought.count; i++)
        if (glob_segment_matches(span_of(outline->sought.items[i]), span_of(name)))
            return true;
    return false;
}

void outliner_note_entry(struct outliner *outliner, const char *path, unsigned char type,
                         bool will_be_watched)
{
    struct stat status;
    const char *relative = locate(outliner, path);
    if (!relative)
        return;
    if (type == DT_UNKNOWN && lstat(path, &status) == 0)
        type = (unsigned char)IFTODT(status.st_mode);
    if (type == DT_UNKNOWN && errno == ENOENT)
        return;
    if (type == DT_DIR && !will_be_watched)
        add(outliner, relative, "/");
    else if ((type != DT_DIR && type != DT_REG) || is_sought(&outliner->outline, path_name(path)))
        add(outliner, relative, "");
}

/* Watches follow a directory that is moved away, and hear nothing of one that takes its place. */
static bool root_is_in_place(const struct outliner *outliner)
{
    CLEANUP(fd_close) int present = open_without_links(AT_FDCWD, outliner->outline.root);
    return fds_are_same_file(present, outliner->root_directory);
}

void outliner_answer(struct outliner *outliner, int socket)
{
    if (!outliner->has_root || outliner->has_mounts || !root_is_in_place(outliner))
        return;
    strings_sort_unique(&outliner->outline.paths);
    outline_send(&outliner->outline, socket);
}
