/*
 * Makes a worktree ready (docs/guide/workspaces.md): it gets the main checkout's dependency
 * folders or a setup's, and its private home gets the caches. The parts are in inherit/.
 *
 * A run calls begin, plans, calls settle until the plan stands, and leaves once its command is
 * dead.
 */
#pragma once

#include "executor/manifest/plan.h"
#include "executor/workspace/inherit/overlay_mounts.h"
#include "executor/workspace/inherit/reporter.h"
#include "executor/workspace/origins/origins.h"

struct provision;

/*
 * Takes what is new. Without `can_overlay`, that is by copying. `origins` is borrowed, and the
 * reporter until the plan stands. *out needs provision_free even after a failure.
 */
MUST_USE int provision_begin(struct origins *origins, bool can_overlay,
                             const struct reporter *reporter, struct provision **out,
                             struct error *err);

/* The paths that must lead to the worktree inside, since its dependencies name them. */
const struct strings *provision_aliases(const struct provision *provision);

/*
 * Mounts the overlays that the plan can have. One that would not behave as the plan says becomes
 * a copy. Then *has_changed is set, and the caller must plan again and call this once more.
 */
MUST_USE int provision_settle(struct provision *provision, struct plan *plan, bool *has_changed,
                              struct error *err);

/* After that: what to put on the sandbox's tree. */
const struct overlay_mounts *provision_overlay_mounts(const struct provision *provision);

/* Fails with ERR_DENIED if the judge of a new grant would hide something in a mounted overlay. */
MUST_USE int provision_keeps(const struct provision *provision, struct path_judge *judge,
                             struct error *err);

/* For a session: appends a sentence for each folder that it has an overlay of, or has put off. */
void provision_describe(const struct provision *provision, struct strings *out);

/* The same for a command, which takes nothing. A sentence that the session lacks is news. */
MUST_USE int provision_foresee(struct origins *origins, struct strings *out, struct error *err);

/* What need not delay the command. provision_leave does it at the latest. Accepts NULL. */
void provision_tidy(struct provision *provision);

/* The last run takes the mount points away. Accepts NULL. */
void provision_leave(struct provision *provision);

void provision_free(struct provision **provision);

/* The rest is for a worktree that is open, and not for a run. Notices go to standard error. */

/* Takes ahead of time what the first run would. */
MUST_USE int provision_ahead(struct worktree *worktree, const char *writ_home,
                             const struct backend *backend, struct error *err);

/* Before its first run: the worktree is to get nothing of the main checkout's. It has the caches.
 */
MUST_USE int provision_decline(struct worktree *worktree, const char *writ_home, struct error *err);

/*
 * Once no run is live in such a worktree: keeps what git ignores there, and its caches, as the
 * repository's result for `key`. The worktree is then only fit to be removed.
 */
MUST_USE int provision_store_result(struct worktree *worktree, const char *writ_home,
                                    const char *key, struct error *err);

bool provision_has_result(const char *writ_home, const char *repo, const char *key);

/*
 * From its next run on, the worktree has that result's dependency folders in place of its own. So
 * call this only when its key changes. ERR_NOT_FOUND if there is no such result.
 */
MUST_USE int provision_adopt_result(struct worktree *worktree, const char *writ_home,
                                    const char *key, struct error *err);
