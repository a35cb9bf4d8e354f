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
struct overlay_mount {
    char *path;            /* inside the sandbox */
    char *place;           /* a directory of its own, beside `upper` on one file system */
    char *upper;           /* with no link in it */
    struct strings lowers; /* the top one first */
    bool read_only;
    bool is_cache; /* it lies in the private home, and not in the worktree */

    int mount; /* detached, once overlay_namespace_mount has made it; else -1 */
    dev_t device;
    bool is_marked; /* this run has mounted it, and overlay_mounts_tidy is due */
};

/* The zero value is empty. */
struct overlay_mounts {
    struct overlay_mount *items;
    size_t count;
};

/* Appends one that has no lower directory yet. */
struct overlay_mount *overlay_mounts_add(struct overlay_mounts *overlay_mounts, const char *path,
                                         const char *place, const char *upper);

bool overlay_mounts_any_mounted(const struct overlay_mounts *overlay_mounts);

/* Puts them on a sandbox's tree, given its root and its mount namespace. */
MUST_USE int overlay_mounts_attach(const struct overlay_mounts *overlay_mounts, int root,
                                   int mounts, struct error *err);

/* Removes what mounting has left on the disk. Due before the run leaves the live runs. */
void overlay_mounts_tidy(struct overlay_mounts *overlay_mounts);

void overlay_mounts_done(struct overlay_mounts *overlay_mounts);

/*
 * Sets each overlay mount's `mount`. One that the kernel refuses stays -1, as all do where there
 * can be no namespace. *holder is the namespace, or -1 to join or make one; the run keeps it open
 * until it has left the `live_runs`. Needs the lock on the worktree's inheritance.
 */
MUST_USE int overlay_namespace_mount(int live_runs, int *holder,
                                     struct overlay_mounts *overlay_mounts, struct error *err);
