#include "executor/workspace/inherit/folder_scan.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/repo/stamp.h"
#include "jail/shared/mount_api.h"

/* Running a project's tests changes these, and that is no reason for a new snapshot. */
static const char *const scratch_names[] = {".cache",  ".vite",       ".vite-temp",
                                            ".vitest", "__pycache__", ".DS_Store"};

struct look {
    struct stamp stamp;
    size_t max_entries;
    struct strings queue;
    struct folder_scan scan;
};

/* Not the change time, which moves whenever another project links to a file of pnpm's store. */
static void add_status(struct look *look, const struct stat *status)
{
    const int64_t facts[] = {(int64_t)status->st_ino, status->st_mode, status->st_size,
                             status->st_mtime, status->st_mtim.tv_nsec};
    stamp_add(&look->stamp, (struct span){(const char *)facts, sizeof(facts)});
    if (S_ISDIR(status->st_mode))
        return;
    look->scan.bytes += status->st_size;
    look->scan.newest_s = MAX(look->scan.newest_s, status->st_mtime);
}

bool folder_scan_is_scratch(const char *name)
{
    for (size_t i = 0; i < COUNT(scratch_names); i++)
        if (strcmp(name, scratch_names[i]) == 0)
            return true;
    return false;
}

static void add_entry(struct look *look, int directory, const char *path, const char *name)
{
    struct stat status;
    if (folder_scan_is_scratch(name)) {
        look->scan.is_whole = false;
    } else if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        look->scan.entries++;
        stamp_add_text(&look->stamp, name);
        if (S_ISDIR(status.st_mode))
            strings_adopt(&look->queue, path_join(path, name));
        else
            add_status(look, &status);
    }
}

/* False if some of the directory was not seen. */
static bool add_entries(struct look *look, int top, const char *path)
{
    if (look->scan.entries >= look->max_entries)
        return false;
    char self[FD_PATH_BYTES];
    CLEANUP(fd_close) int place = open_without_links(top, path);
    CLEANUP(dir_close) DIR *directory = opendir(fd_path(place, self));
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        if (look->scan.entries >= look->max_entries)
            return false;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            add_entry(look, dirfd(directory), path, entry->d_name);
    }
    return directory != NULL;
}

/* In a conda environment, pip's work lies deeper than a quick look goes. */
static void add_site_packages(struct look *look, int top)
{
    char self[FD_PATH_BYTES];
    struct stat status;
    CLEANUP(string_free) char *pattern = path_join(fd_path(top, self), "lib/python*/site-packages");
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (lstat(found.gl_pathv[i], &status) == 0)
            add_status(look, &status);
    globfree(&found);
}

struct folder_scan folder_scan_take(int top, size_t max_entries)
{
    struct look look = {.scan.is_whole = true, .max_entries = max_entries};
    struct stat status = {0};
    stamp_start(&look.stamp);
    look.scan.is_directory = fstat(top, &status) == 0 && S_ISDIR(status.st_mode);
    if (look.scan.is_directory)
        strings_add(&look.queue, ".");
    else
        add_status(&look, &status);

    for (size_t i = 0; i < look.queue.count; i++) {
        stamp_add_text(&look.stamp, NULL);
        if (add_entries(&look, top, look.queue.items[i]))
            continue;
        look.scan.is_whole = false;
        if (fstatat(top, look.queue.items[i], &status, AT_SYMLINK_NOFOLLOW) == 0)
            add_status(&look, &status);
    }
    if (look.scan.entries >= max_entries)
        add_site_packages(&look, top);
    look.scan.stamp = stamp_finish(&look.stamp);
    strings_done(&look.queue);
    return look.scan;
}

int folder_scan_confirm(const struct folder_scan *scan, int top, const char *name,
                        struct error *err)
{
    CLEANUP(folder_scan_done) struct folder_scan now = folder_scan_take(top, FOLDER_SCAN_QUICK);
    if (scan->is_directory && strcmp(now.stamp, scan->stamp) != 0)
        return error_set(err, ERR_STALE,
                         "the main checkout's %s changed while it was being copied; try again "
                         "when the install or build there has ended",
                         name);
    return 0;
}

void folder_scan_done(struct folder_scan *scan)
{
    string_free(&scan->stamp);
}
