/* What a command may touch, as a plain value. Every backend takes this and nothing else. */
#pragma once

#include "base/strings.h"
#include "jail/shared/manifest.h"
#include "policy/mint/limits.h"

/* Writ's own mounts inside a sandbox are all below this. */
#define MANIFEST_RUNTIME "/run/writ"
#define MANIFEST_PROGRAMS MANIFEST_RUNTIME "/bin"

#define MANIFEST_MAX_MOUNTS 20000

enum mount_kind {
    MOUNT_HIDE,    /* covers what is there: a file cannot be opened, a directory is empty */
    MOUNT_READ,    /* `source`, with everything below it, read-only */
    MOUNT_WRITE,   /* the same, writable */
    MOUNT_SHARED,  /* the same, and the sockets in it can be reached, whoever listens */
    MOUNT_FRAME,   /* a read-only directory that holds only the later mounts below it */
    MOUNT_SCRATCH, /* an empty writable directory that ends with the run */
    MOUNT_LINK,    /* a symbolic link whose text is `source` */
    MOUNT_PIN,     /* the host's `path` cannot be renamed or removed */
    MOUNT_DEVICE,  /* the host's device at `path`, to be read, written and controlled */
};

struct mount {
    enum mount_kind kind;
    char *path;   /* inside; absolute and normal */
    char *source; /* on the host; absolute, with no link before its last segment */

    /*
     * Landlock gives no write in it, so that only the file guard can change it. Landlock's rights
     * reach down through mount points, so each writable mount above it must be guarded too.
     */
    bool guarded;
};

/* Whether connections are trapped (backends/trap.h), so that they can lead out of the sandbox. */
enum egress_need {
    EGRESS_NONE,
    EGRESS_WANTED,
    EGRESS_UNTRAPPED, /* required, but there can be no trap, so only its network must be ours to
                         enter */
    EGRESS_REQUIRED,
};

/* The sandbox starts as an empty frame with a private /proc and /dev. The zero value is valid. */
struct manifest {
    struct mount *mounts; /* in order; one whose source is gone is skipped, unless it is a cover */
    size_t mount_count;
    char *directory;            /* where the command starts */
    struct strings environment; /* NAME=VALUE */
    struct limits limits;       /* those that no control group holds */
    int64_t memory_bytes;       /* the token's --memory, whatever holds it; or 0 */
    struct strings cgroups;     /* directories of control groups to join */
    enum egress_need egress;
    char *egress_right; /* one that requires it, for a refusal to name */

    struct buf trap_filter; /* struct sock_filter, for the command's listener; empty for none */
    bool trap_required;     /* else the command also starts if no listener can be had */

    /* Set if it shows the host's sockets (host_sockets.h). */
    enum unix_sockets unix_sockets;

    /*
     * Small files with a path at the end of each line. A backend that cannot mount restates them.
     */
    struct strings signposts;
    char *spool; /* on the host and out of every command's reach, for a backend's files; or NULL */
};

/* A NULL `source` is `path`. Missing mount points are made only in frames and private places. */
void manifest_add(struct manifest *manifest, enum mount_kind kind, const char *path,
                  const char *source);

/* The same with the kind of `model`, and guarded if that is. */
void manifest_add_like(struct manifest *manifest, const struct mount *model, const char *path,
                       const char *source);

/* If the host's `path` is a symbolic link, adds one like it and says so. */
bool manifest_copy_link(struct manifest *manifest, const char *path);

/* Adds or replaces a variable. */
void manifest_set_variable(struct manifest *manifest, const char *name, const char *value);

/* The baseline's read-only directories. The list ends in NULL. */
extern const char *const manifest_system_directories[];

/* Whether the path is in one of them. */
bool manifest_is_system(const char *path);

/* Adds those directories and a private /tmp: the start of a manifest for a program of our own. */
void manifest_add_system(struct manifest *manifest);

/* The mount in which `path` lies, of the first `count`; NULL for the root. Pins do not count. */
const struct mount *manifest_find(const struct manifest *manifest, size_t count, const char *path);

/* At `path` or below it. */
bool manifest_has_mount_below(const struct manifest *manifest, const char *path);

/* The mount that this one lies in, or NULL. */
const struct mount *manifest_outer(const struct manifest *manifest, const struct mount *mount);

/* Whether it shows a file or directory of the host's. */
bool mount_is_bound(const struct mount *mount);

/* Whether it shows one under another path than its own. */
bool mount_is_moved(const struct mount *mount);

/* Whether something may be created at this mount's path: never in a directory of the user's. */
bool manifest_in_private_place(const struct manifest *manifest, const struct mount *mount);

/* Whether a later mount lies over the whole of this one. */
bool manifest_is_covered(const struct manifest *manifest, const struct mount *mount);

void manifest_done(struct manifest *manifest);
