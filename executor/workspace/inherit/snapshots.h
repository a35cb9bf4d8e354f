/*
 * What the worktrees of one repository share, in $WRIT_HOME/shared/ID/. A snapshot is a directory
 * with a `tree` that never changes and the file `about`. A link that is named after a folder's
 * path, or after a setup's key, leads to the one that new worktrees get.
 */
#pragma once

#include "base/json.h"
#include "executor/workspace/inherit/tree_copy.h"

#define SNAPSHOTS_DIRECTORY "shared"
#define SNAPSHOTS_LOCK "lock"

/* The zero value is none. */
struct snapshot {
    char *directory;
    char *tree;
    json_t *about;
};

/* The repository's directory, which need not exist. */
MUST_USE char *snapshots_of(const char *writ_home, const char *repo);

/* Whoever makes a snapshot, takes one into use or removes one holds this. */
MUST_USE int snapshots_lock(const char *store, const struct reporter *reporter, int *lock,
                            struct error *err);

/* False if there is none under that key, or none that is sure to have survived a crash. */
bool snapshot_find(const char *store, const char *key, struct snapshot *out);

/* By the name of its directory, whether or not new worktrees still get it. */
bool snapshot_open(const char *store, const char *name, struct snapshot *out);

/* Makes an empty one, with no `tree` yet. `writ gc` removes one that is never published. */
MUST_USE int snapshot_begin(const char *store, struct snapshot *out, struct error *err);

MUST_USE int snapshot_publish(const char *store, const char *key, const struct snapshot *snapshot,
                              struct error *err);

/* Gives one of the folder that copy->scan has seen at `source`, and copies only if it must. */
MUST_USE int snapshot_of_folder(const char *store, const struct tree_copy *copy, int source,
                                struct snapshot *out, struct error *err);

/* Before it is removed, so that nobody finds what a removal that was cut short has left. */
void snapshot_withdraw(const char *directory);

void snapshot_done(struct snapshot *snapshot);
