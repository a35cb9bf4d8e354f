/* Whose files lie where in a sandbox, and so who may change them. */
#pragma once

#include "executor/guard/calls/location.h"
#include "executor/manifest/manifest.h"

enum place_kind {
    PLACE_HOLLOW,  /* a frame, which holds nothing but mounts */
    PLACE_CLOSED,  /* read-only */
    PLACE_KERNEL,  /* the command's own, where Landlock lets it write */
    PLACE_PRIVATE, /* the command's own, where the guard must write for it */
    PLACE_CACHE,   /* the same, and an overlay */
    PLACE_LAYER,   /* the worktree's private layer */
    PLACE_OVERLAY, /* a folder of the worktree's that the host does not see */
    PLACE_HOST,    /* the user's files, at their real paths */
};

struct place {
    enum place_kind kind;
    char *path;
    char *source;      /* what must be mounted at `path`, or NULL */
    uint64_t mount_id; /* once that has been seen, or 0 */
};

/* An overlay is known by its device, since any run can rename it or take it away. */
struct overlaid {
    dev_t device;
    enum place_kind kind;
};

/* A later place lies over an earlier one. The zero value has none. */
struct places {
    struct place *items;
    size_t count;
    struct overlaid *overlays;
    size_t overlay_count;
    struct place stand_ins[PLACE_HOST]; /* by kind, for what is in none */
    bool in_place;                      /* nothing is mounted, so /dev and /proc are the host's */
};

void places_add(struct places *places, enum place_kind kind, const char *path, const char *source);

/* Adds those of the mounts. Any whose source is below `layer`, if that is not NULL, is of it. */
void places_add_mounts(struct places *places, const struct manifest *manifest, const char *layer);

/* Those of the first `count` that are below `path` were carried over a new one, and come last. */
void places_raise(struct places *places, size_t count, const char *path);

/* By its path alone. */
struct place *places_at(struct places *places, const char *path);

/*
 * Sets the location's place. Another run can rename a directory above a mount, and a location that
 * turns out to lie in another mount than its path says is closed.
 */
void places_find(struct places *places, const struct location_view *view,
                 struct location *location);

/* Whether `file`, which was opened at the location, lies in a place that is not the user's. */
bool places_is_own(struct places *places, const struct location_view *view,
                   struct location *location, int file);

/* Whether something is at or below the path that must keep its name. The private layer need not. */
bool places_pin(const struct places *places, const char *path);

/* Follows a rename in the private layer's places, or for a NULL `to` drops those at `from`. */
void places_move(struct places *places, const char *from, const char *to);

void places_done(struct places *places);

/* A mount goes with its mount point, which `git clean` on the host removes. */
void places_drop_fallen_layers(struct places *places, const struct location_view *view);
