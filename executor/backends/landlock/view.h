/*
 * A manifest restated for a command that sees the host's files where they are. What the manifest
 * moves is reached at its source: through a variable, through a link in a private directory, or
 * because the warden opens it in place of another file.
 */
#pragma once

#include "base/error.h"
#include "executor/manifest/manifest.h"
#include "policy/decide/path_rules.h"

#define VIEW_SHARED_MEMORY "/dev/shm"

/* The zero value is safe to pass to view_done. */
struct view {
    const struct manifest *inside; /* borrowed */
    const char *spool;             /* borrowed */
    struct manifest host;          /* no mount in it is moved, or covered by a later one */
    enum access *floors;           /* for each of those, the least access anywhere below it */
    struct manifest covers;        /* what reads as its `source` */
};

/* Changes nothing on the host. A deny that could not be held is ERR_UNSUPPORTED. */
MUST_USE int view_plan(const struct manifest *inside, const char *spool, struct view *out,
                       struct error *err);

/* Makes the private directories, the links and the restated signposts. */
MUST_USE int view_furnish(struct view *view, struct error *err);

/* Where on the host the manifest's absolute and normal `path` is. */
MUST_USE char *view_locate(const struct view *view, const char *path);

/* These take the host's real paths. */
enum access view_access(const struct manifest *host, const char *path);
enum access view_floor(const struct manifest *host, const char *path);

/* Whether the access is allowed, but cannot be put to Landlock because of a deny nearby. */
bool view_needs_warden(const struct view *view, const char *path, enum access access);

/* Whether rights hang on this path or on one below it, so that it must keep its name. */
bool view_is_pinned(const struct view *view, const char *path);

void view_done(struct view *view);
