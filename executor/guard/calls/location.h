/*
 * What a caller's path leads to. The guard follows the links itself, and then opens the directory
 * from the sandbox's root through none. So the path that is judged is the one that is changed.
 */
#pragma once

#include <sys/stat.h>

#include "base/strings.h"
#include "executor/guard/calls/call.h"

#define LOCATION_STATX (STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID)

/* The files as the command sees them. */
struct location_view {
    int root;
    /* May be NULL. Another path to look at for an absolute one, which the caller owns; or NULL. */
    char *(*relocate)(const void *context, const char *path, bool is_read);
    const void *context;
};

struct location {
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

#define LOCATION_INIT                              \
    {                                              \
        .parent = -1, .file = -1, .descriptor = -1 \
    }

struct location_request {
    int directory;    /* the caller's descriptor, or AT_FDCWD */
    const char *path; /* an empty one is the directory itself */
    bool follows;     /* a link in the last place */
    bool is_read;
    bool is_entry;    /* it is to be made, removed or renamed, so a final slash follows no link */
    uint64_t resolve; /* as for openat2 */
};

/* Gives 0, also if only the last name is missing, or an errno. *out starts as LOCATION_INIT. */
MUST_USE int location_find(const struct location_view *view, const struct system_call *call,
                           struct location_request request, struct location *out);

/* An O_PATH descriptor of a file that exists, or -1 and errno. */
MUST_USE int location_open(const struct location *location);

/* Appends the names in a directory. False if it cannot be listed. */
MUST_USE bool location_list(const struct location *location, struct strings *out);

bool location_is_empty(const struct location *location);

/* Wherever a /proc is mounted, it would show the guard what it keeps from the command. */
bool location_is_in_proc(const struct location *location);

static inline bool location_is_mount(const struct location *location)
{
    return location->exists && location->status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* Leaves it as LOCATION_INIT does. */
void location_done(struct location *location);
