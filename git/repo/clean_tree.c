#include "git/repo/clean_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"

struct index_comparison {
    const struct tracked *tracked;
    struct ignore *ignore;
    int root;
    struct buf path; /* from the root */
    size_t unchanged_count;
    struct strings directories; /* yet to be read, each with its slash */
};

static bool entry_is_clean(struct index_comparison *comparison, int directory, const char *name)
{
    const char *path = buf_text(&comparison->path);
    struct statx status;
    if (statx(directory, name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &status) < 0)
        return false;
    const struct tracked_file *file = tracked_find(comparison->tracked, path);
    if (file) {
        comparison->unchanged_count++;
        return tracked_is_unchanged(comparison->tracked, file, comparison->root, &status);
    }
    if (!S_ISDIR(status.stx_mode) || !tracked_has_below(comparison->tracked, path))
        return ignore_matches(comparison->ignore, path, S_ISDIR(status.stx_mode));
    strings_adopt(&comparison->directories, xconcat(path, "/"));
    return true;
}

static bool directory_is_clean(struct index_comparison *comparison, const char *prefix)
{
    int fd = openat(comparison->root, prefix[0] ? prefix : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(dir_close) DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        fd_close(&fd);
        return false;
    }
    for (const struct dirent *entry; errno = 0, (entry = readdir(directory));) {
        const char *name = entry->d_name;
        if (!strcmp(name, ".") || !strcmp(name, "..") || (!prefix[0] && !strcmp(name, ".git")))
            continue;
        buf_truncate(&comparison->path, 0);
        buf_add_text(&comparison->path, prefix);
        buf_add_text(&comparison->path, name);
        if (!entry_is_clean(comparison, dirfd(directory), name))
            return false;
    }
    return errno == 0;
}

bool tree_is_clean(const struct tracked *tracked, struct ignore *ignore)
{
    CLEANUP(fd_close) int root = open(ignore->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct index_comparison comparison = {tracked, ignore, .root = root};
    strings_add(&comparison.directories, "");
    bool is_clean = !tracked->is_partial;
    for (size_t i = 0; is_clean && i < comparison.directories.count; i++)
        is_clean = directory_is_clean(&comparison, comparison.directories.items[i]);
    buf_done(&comparison.path);
    strings_done(&comparison.directories);
    return is_clean && !ignore->lacks_rules && comparison.unchanged_count == tracked->count;
}
