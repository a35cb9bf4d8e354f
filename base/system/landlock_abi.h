/* Landlock's system calls, which are newer than most systems' headers. Failures set errno. */
#pragma once

#include <stdint.h>

enum {
    FS_EXECUTE = 1 << 0,
    FS_WRITE_FILE = 1 << 1,
    FS_READ_FILE = 1 << 2,
    FS_READ_DIR = 1 << 3,
    FS_REMOVE_DIR = 1 << 4,
    FS_REMOVE_FILE = 1 << 5,
    FS_MAKE_FILE = 1 << 8,
    FS_MAKE_SOCKET = 1 << 9,
    FS_TRUNCATE = 1 << 14,
    FS_IOCTL_DEV = 1 << 15,
    FS_RESOLVE_UNIX = 1 << 16,
    FS_ALL = (1 << 17) - 1,

    SCOPE_ABSTRACT_SOCKET = 1 << 0,
    SCOPE_SIGNAL = 1 << 1,
};

/* The first ABI that judges the emptying of a file. */
#define LANDLOCK_ABI_TRUNCATE 3

/* The first ABI that keeps signals and abstract sockets within a sandbox. */
#define LANDLOCK_ABI_SCOPES 6

/* The first ABI that keeps a process from the named sockets in a directory that it can read. */
#define LANDLOCK_ABI_SOCKETS 9

/* The kernel's ABI, or -1. */
int landlock_abi(void);

/* A ruleset that denies every right on files, and the `scopes`, as far as this kernel can. */
int landlock_ruleset_new(uint64_t scopes);

/* Allows the file, or the directory and all below it. Rights that do not apply are left out. */
int landlock_ruleset_add(int rules, int fd, uint64_t rights);

/* Binds this thread, and the threads and processes that it starts. */
int landlock_ruleset_enforce(int rules);
