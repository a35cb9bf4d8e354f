/* Files and descriptors. Every descriptor is close-on-exec, and -1 means none. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/strings.h"

/* Keeps errno. */
void fd_close(int *fd);
void dir_close(DIR **directory);

/* In a child: makes fds[N] descriptor N, to be inherited, and closes all others. Spoils `fds`. */
MUST_USE bool fds_arrange(int fds[], int count);

/* In a child: closes every descriptor above the standard three but those that are `kept`. */
void fds_close_except(const int *kept, size_t count);

/* Appends everything up to the end of input; more than `max_bytes` is ERR_TOO_LARGE. */
MUST_USE int fd_read_all(int fd, size_t max_bytes, struct buf *out, struct error *err);
MUST_USE int fd_write_all(int fd, struct span data, struct error *err);

/* Copies the rest of a file, sharing its blocks where the file system can. -1 sets errno. */
MUST_USE int fd_copy(int from, int to);

/* A path that leads to the very file at `fd`, in `out`. */
#define FD_PATH_BYTES 32
const char *fd_path(int fd, char out[FD_PATH_BYTES]);

/* Copies the rest of a file, and syncs the copy. */
MUST_USE int fd_copy_all(int from, int to, struct error *err);

/* Appends the file's contents. A missing file is ERR_NOT_FOUND. */
MUST_USE int file_read(const char *path, size_t max_bytes, struct buf *out, struct error *err);

enum durability {
    FILE_DURABLE, /* on disk when the call returns */
    FILE_CACHED,  /* survives the process, but perhaps not the machine */
};

/* Replaces the file in one step, with mode 0600: readers see the old contents or the new. */
MUST_USE int file_replace(const char *path, struct span data, enum durability durability,
                          struct error *err);

/* Makes the file's name durable. */
MUST_USE int file_sync_parent(const char *path, struct error *err);

/* Waits for a lock on the file, which it creates if need be. Closing *fd releases it. */
MUST_USE int file_lock(const char *path, int *fd, struct error *err);

/* Gives a descriptor that can be read, synced and locked, or -1. */
MUST_USE int directory_open(const char *path, struct error *err);

/* Makes the directory and any missing parents, with mode 0700. */
MUST_USE int directory_make(const char *path, struct error *err);

/* Appends the names in the directory. A missing one is empty. */
MUST_USE int directory_list(const char *path, struct strings *out, struct error *err);

/* Removes a file or a tree of any depth, read-only directories included, and follows no link. */
MUST_USE int tree_remove(const char *path, struct error *err);

/* The text of the symbolic link, or NULL. The caller owns it. */
MUST_USE char *link_read(const char *directory, const char *name);

/* Makes or replaces a symbolic link in one step. -1 sets errno. */
MUST_USE int link_replace(const char *directory, const char *name, const char *text);

/* Whether the last name in an absolute path leads to the same file in the other letter case. */
bool file_ignores_case(const char *path);

/* realpath(). A missing file is ERR_NOT_FOUND. */
MUST_USE int file_real_path(const char *path, char **out, struct error *err);

/* From the current directory. It need not exist, and its own links stay. */
MUST_USE int file_absolute_path(const char *path, char **out, struct error *err);
