/*
 * A process on the host that encrypts and decrypts for git in a sandbox, which calls `writ filter`.
 * All that it is sent is untrusted. One connection carries one file:
 *
 *   request: "clean" or "smudge", NUL, the filter, NUL, the path, NUL, the content
 *   reply:   "ok" or "failed", NUL, a message or nothing, NUL, the content
 */
#pragma once

#include "git/private/state.h"

/* A backend that cannot mount restates the variables. */
#define KEYED_SOCKET MANIFEST_RUNTIME "/git/filter.sock"
#define KEYED_SOCKET_VARIABLE "WRIT_FILTER_SOCKET"

struct keyed_service;

/* Appends the settings by which git inside uses the service for one filter. */
void keyed_format_config(struct buf *out, const char *filter);

/*
 * Starts it and adds its mounts, if the repository has such a filter. A NULL `reader` is the user,
 * who may read every file. `arriving` is a real commit that is being checked out, or NULL.
 * *out needs keyed_service_stop even after a failure.
 */
MUST_USE int keyed_service_start(const struct worktree *worktree,
                                 const struct worktree_reader *reader, const char *arriving,
                                 struct manifest *manifest, struct keyed_service **out,
                                 struct error *err);

void keyed_service_stop(struct keyed_service **service);
