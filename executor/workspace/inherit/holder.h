/*
 * The mount namespace that holds a worktree's overlays. A second mount of an overlay would break
 * the first, so all live runs share one namespace, and each gets copies of its mounts. It has no
 * process: each run keeps a descriptor of it, and a newcomer opens one of those.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/strings.h"

/* An overlay, and where a sandbox is to have it. */
struct graft {
    char *path;            /* inside the sandbox */
    char *place;           /* a directory of its own, beside `upper` on one file system */
    char *upper;           /* with no link in it */
    struct strings lowers; /* the top one first */
    bool read_only;
    bool is_cache; /* it lies in the private home, and not in the worktree */

    int mount; /* detached, once holder_mount has made it; else -1 */
    dev_t device;
    bool is_marked; /* this run has mounted it, and grafts_tidy is due */
};

/* The zero value is empty. */
struct grafts {
    struct graft *items;
    size_t count;
};

/* Appends one that has no lower directory yet. */
struct graft *grafts_add(struct grafts *grafts, const char *path, const char *place,
                         const char *upper);

bool grafts_any_mounted(const struct grafts *grafts);

/* Puts them on a sandbox's tree, given its root and its mount namespace. */
MUST_USE int grafts_attach(const struct grafts *grafts, int root, int mounts, struct error *err);

/* Removes what mounting has left on the disk. Due before the run leaves the roll. */
void grafts_tidy(struct grafts *grafts);

void grafts_done(struct grafts *grafts);

/*
 * Sets each graft's `mount`. One that the kernel refuses stays -1, as all do where there can be no
 * namespace. *holder is the namespace, or -1 to join or make one; the run keeps it open until it
 * has left the `roll`. Needs the lock on the worktree's inheritance.
 */
MUST_USE int holder_mount(int roll, int *holder, struct grafts *grafts, struct error *err);
