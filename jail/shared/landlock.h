/*
 * Landlock: a second wall behind the mounts, and the only one against the host's named sockets.
 *
 * Linux 5.19 is enough. Before 6.2 Landlock does not see truncation, so the guard judges each one,
 * refuses O_TRUNC on a file opened only for reading, and fails openat2 as an older kernel would.
 * With no guard, a file that is given as input then arrives through a pipe. Before 6.12 the pid and
 * network namespaces bound signals and abstract sockets, and a command can signal init, which ends
 * its own run. The rights to ports are not used. The right to control a device is not needed, since
 * a sandbox can open only the devices that it may control.
 */
#pragma once

#include "base/error.h"
#include "base/system/landlock_abi.h"

enum landlock_access {
    LANDLOCK_LIST,
    LANDLOCK_READ,
    LANDLOCK_DEVICE, /* open and use what exists */
    LANDLOCK_PROC,   /* the same, and list it */
    LANDLOCK_WRITE,
    LANDLOCK_SHARE, /* write, and connect to sockets that listen outside the sandbox */
    LANDLOCK_PRUNE, /* remove files and empty directories */
};

/* The kernel's ABI. One that is missing or too old is ERR_UNSUPPORTED. */
MUST_USE int landlock_probe(int *abi, struct error *err);

/* What to do about that. */
extern const char landlock_remedy[];

/* A ruleset that denies everything which this kernel can deny. */
MUST_USE int landlock_open(int *rules, struct error *err);

/* The same for a sandbox in the host's network, where abstract sockets need denying too. */
MUST_USE int landlock_open_on_host(int *rules, struct error *err);

/* Allows the file, or the directory and all below it. */
MUST_USE int landlock_allow(int rules, int fd, enum landlock_access access, struct error *err);

/* The same by a path with no link in it. One that is missing is skipped. */
MUST_USE int landlock_allow_path(int rules, const char *path, enum landlock_access access,
                                 struct error *err);

/* Lets /dev/stdout and its like reopen the files at 0 to 2, in the modes that they have. */
MUST_USE int landlock_allow_streams(int rules, struct error *err);

MUST_USE int landlock_enforce(int rules, struct error *err);
