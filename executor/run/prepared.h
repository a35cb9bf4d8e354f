/* What the manifest stage has made for a run: how it follows a change of rights, and how it ends.
 */
#pragma once

#include "executor/egress/egress.h"
#include "executor/gateway/gateway.h"
#include "executor/gateway/inquiries.h"
#include "executor/guard/file_guard.h"
#include "executor/publisher/publisher.h"
#include "executor/session/client.h"
#include "executor/session/server.h"
#include "executor/workspace/layer/private_layer.h"
#include "executor/workspace/provision.h"

/* It starts as PREPARED_INIT, and needs prepared_done even after a failure. */
struct prepared {
    struct worktree *worktree;
    struct origins *origins;
    struct toolchains toolchains;
    struct plan_setting setting; /* borrows from the worktree and the earlier stages */
    struct provision *provision;
    struct plan plan;
    enum limiter limiter;
    struct strings cgroups;
    struct private_layer layer;
    int layer_lock;
    int home_lock;
    int join_listener;
    int network; /* of the run that this one joins, or -1 */
    struct inquiries *inquiries;

    /* Each is NULL for a run that has none. */
    struct file_guard *guard;
    struct egress *egress;
    struct gateway *gateway;
    struct publisher *publisher;
    struct session_server *session_server;
    struct session_client *session_client;
    char *session_place;
};

#define PREPARED_INIT                                                         \
    {                                                                         \
        .layer_lock = -1, .home_lock = -1, .join_listener = -1, .network = -1 \
    }

/* In words: what the present grant allows that only other mounts could give. Or NULL. */
MUST_USE char *prepared_find_gain(const struct prepared *prepared, const struct lease *lease);

/* After the grant has changed: fails if a path or variable in use is no longer allowed. */
MUST_USE int prepared_follow_grant(const struct prepared *prepared, const struct lease *lease,
                                   struct error *err);

/* Once the command is dead: adds the refusals that are still untold. */
void prepared_finish_files(const struct prepared *prepared, const struct lease *lease,
                           const struct caller *caller, struct denials *out);

/* For a command that leaves processes: before prepared_finish_files, and once they are dead. */
void prepared_begin_lingering(const struct prepared *prepared, const struct lease *lease,
                              const struct caller *caller);
void prepared_finish_lingering(const struct prepared *prepared, const struct lease *lease,
                               const struct caller *caller, struct denials *out);

/* Before such a command's report. It stays in the worktree. */
void prepared_settle_worktree(const struct prepared *prepared);

/* Before the report, so that the caller's next command finds the worktree idle and tidy. */
void prepared_leave_worktree(struct prepared *prepared);

/* Once the command is dead: lets nobody join the run, ask it or start one from it any more. */
void prepared_close_doors(struct prepared *prepared);

void prepared_done(struct prepared *prepared);
