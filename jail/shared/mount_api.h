/*
 * The kernel's mount calls, by descriptor. No path is resolved through a link, since the command
 * controls some of the directories. Each call gives -1 and sets errno on failure.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

/* An O_PATH descriptor. If the last segment is a link, it is the link's own. */
MUST_USE int open_without_links(int directory, const char *path);

/* A new, detached file system. `options` has names and values in turn, then NULL. A flag's value is
 * "". */
MUST_USE int mount_new(const char *type, const char *const options[], uint64_t attributes);

/* A detached copy of what is at `fd`, with all the mounts below it. */
MUST_USE int mount_clone(int fd, uint64_t attributes);

/* Puts a detached mount on top of whatever is at `target`. */
MUST_USE int mount_attach(int mount, int target);

/* Makes one mount read-only, and leaves those below it alone. */
MUST_USE int mount_seal(int mount);

/* Bounds the size of the tmpfs whose root is `mount`, and the number of its files. */
MUST_USE int mount_resize(int mount, int64_t bytes);

/* Debuggers write to /proc/PID/mem; but to root, /proc also holds the kernel's settings. */
bool mount_proc_may_be_writable(void);

bool fd_is_directory(int fd);
bool fds_are_same_file(int one, int other);

/* A text that tells the file from every other on this kernel. */
struct stat;
MUST_USE char *file_identity(const struct stat *status);

/* Makes the absolute `path` below `root` a link with this text. What is in the way is renamed. */
MUST_USE int mount_link_make(int root, const char *path, const char *text);

/* Opens the directory or file at the absolute `path` below `root`, making what is missing. */
MUST_USE int mount_point_make(int root, const char *path, bool directory);
