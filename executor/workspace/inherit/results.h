/*
 * What a setup has produced, as a snapshot: its `tree` has all that git ignores in the setup's
 * worktree, and `home` has the caches of its private home.
 */
#pragma once

#include "executor/workspace/inherit/inheritor.h"
#include "executor/workspace/inherit/snapshots.h"

/*
 * The ending of a key whose result has only the build caches. It takes the place of no folder, and
 * of no other kind of result. No branch's name ends so.
 */
#define RESULT_BUILD_CACHES_ONLY ":build-caches"

MUST_USE int result_store(struct inheritor *inheritor, const char *key, struct error *err);

/* Fails with ERR_NOT_FOUND if the key has no result. Otherwise that is now due. */
MUST_USE int result_adopt(struct inheritor *inheritor, const char *key, struct error *err);

/* The one that the worktree has adopted, if it has. */
bool result_open(const struct inheritor *inheritor, struct snapshot *out);

/* Gives the worktree the files of the one that is due. */
MUST_USE int result_take(struct inheritor *inheritor, struct error *err);

/* Whether the result has a directory at this path from the home. If so the caller owns *out. */
bool result_find_cache(const struct snapshot *result, const char *path, char **out);
