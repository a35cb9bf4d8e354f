/*
 * What a command needs of a session's sandbox, and whether one that is up can give it.
 *
 * Mounts are fixed at the start, so whatever would change one restarts the session: a right to a
 * path outside the worktree, a secret, a team or delegation; a granted file that was saved anew;
 * writ.json, git's identity or hooks; the caller's toolchains, umask, proxies or certificates. On
 * landlock a new secret file does so too, and without the file guard any change to the denied
 * files.
 */
#pragma once

#include "base/json.h"
#include "executor/backends/backend.h"
#include "executor/manifest/plan.h"
#include "executor/protocol/order.h"
#include "executor/workspace/inherit/overlay_mounts.h"
#include "project/project.h"

/* Borrowed. */
struct session_subject {
    const struct order *order;
    const char *worktree;
    const struct backend *backend;
    const struct project *project;
    const struct plan_setting *setting;
    const struct plan *plan;
    const struct overlay_mounts *overlay_mounts; /* NULL for a command */
    const struct strings *dependencies;          /* from provision_describe or provision_foresee */
};

/* The same call describes a session and each of its commands. */
MUST_USE json_t *session_needs(const struct session_subject *subject);

/* Fails if the command's flags are not the session's. */
MUST_USE int session_require_terms(const json_t *session, const json_t *command, const char *name,
                                   struct error *err);

/* Why the command needs a new sandbox, or NULL. */
MUST_USE char *session_find_lack(const json_t *session, const json_t *command);

/* What a new sandbox would have that is not worth ending a process for, or NULL. */
MUST_USE char *session_find_new_dependency(const json_t *session, const json_t *command);
