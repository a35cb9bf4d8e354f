/*
 * What a caller's path leads to. The guard follows the links itself, and then opens the directory
 * from the sandbox's root through none. So the path that is judged is the one that is changed.
 */
#pragma once

#include <sys/stat.h>

#include "base/strings.h"
#include "executor/guard/calls/call.h"

#define SPOT_STATX (STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID)

/* The files as the command sees them. */
struct spot_view {
    int root;
    /* May be NULL. Another path to look at for an absolute one, which the caller owns; or NULL. */
    char *(*relocate)(const void *context, const char *path, bool is_read);
    const void *context;
};

struct spot {
    int parent;       /* O_PATH, or -1 if the file has no name here */
    const char *name; /* in `path` */
    bool exists;
    struct statx status; /* if it exists */
    bool ends_in_slash;  /* so it must be a directory */
    bool ends_in_dot;    /* so it cannot be removed or renamed */
    bool moved;          /* the view has it elsewhere than the kernel would look */
    int file;            /* O_PATH, if it was reached by a descriptor; else -1 */
    int descriptor;      /* the caller's number for that, if it is its own; else -1 */
    struct place *place; /* for places_find to set */
    char path[PATH_MAX]; /* inside the sandbox; after ENOENT, the rest is as it was spelled */
};

#define SPOT_INIT                                  \
    {                                              \
        .parent = -1, .file = -1, .descriptor = -1 \
    }

struct spot_request {
    int directory;    /* the caller's descriptor, or AT_FDCWD */
    const char *path; /* an empty one is the directory itself */
    bool follows;     /* a link in the last place */
    bool is_read;
    bool is_entry;    /* it is to be made, removed or renamed, so a final slash follows no link */
    uint64_t resolve; /* as for openat2 */
};

/* Gives 0, also if only the last name is missing, or an errno. *out starts as SPOT_INIT. */
MUST_USE int spot_find(const struct spot_view *view, const struct call *call,
                       struct spot_request request, struct spot *out);

/* An O_PATH descriptor of a file that exists, or -1 and errno. */
MUST_USE int spot_open(const struct spot *spot);

/* Appends the names in a directory. False if it cannot be listed. */
MUST_USE bool spot_list(const struct spot *spot, struct strings *out);

bool spot_is_empty(const struct spot *spot);

/* Wherever a /proc is mounted, it would show the guard what it keeps from the command. */
bool spot_is_in_proc(const struct spot *spot);

static inline bool spot_is_mount(const struct spot *spot)
{
    return spot->exists && spot->status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* Leaves it as SPOT_INIT does. */
void spot_done(struct spot *spot);
