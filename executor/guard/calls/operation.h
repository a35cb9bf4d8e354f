/* A call on files as one value, whichever of the kernel's forms was used. */
#pragma once

#include "executor/guard/calls/call.h"

enum operation_kind {
    OPERATION_OPEN,
    OPERATION_LOOK, /* a launch or a stat, which only a trace hears of */
    OPERATION_MKDIR,
    OPERATION_MKNOD,
    OPERATION_SYMLINK, /* the first path is its text */
    OPERATION_BIND,
    OPERATION_UNLINK,
    OPERATION_RENAME,
    OPERATION_LINK,
    /* Landlock does not judge these on every kernel, so they never go to the kernel. */
    OPERATION_TRUNCATE,
    OPERATION_CHMOD,
    OPERATION_CHOWN,
    OPERATION_TIMES,
    OPERATION_SET_XATTR, /* the second path is its name */
    OPERATION_REMOVE_XATTR,
};

/* The paths are copies, so the caller can no longer change them. An empty one is its directory. */
struct operation {
    enum operation_kind kind;
    int directories[2];
    int flags;
    uint64_t values[3];
    uint64_t resolve;         /* of openat2 */
    struct timespec times[2]; /* if values[0] is set */
    char paths[2][PATH_MAX];
};

/* How the kernel's calls are trapped. */
struct operation_trap {
    int number;
    enum operation_kind kind;
    int flags_argument; /* of an open whose flags are in a register; else -1 */
};

/* False past the last. */
bool operation_trap_at(size_t index, struct operation_trap *out);

/* False if it is no call on files. Otherwise *result is 0, or what to answer at once. */
MUST_USE bool operation_read(const struct system_call *call, struct operation *out, int *result);
