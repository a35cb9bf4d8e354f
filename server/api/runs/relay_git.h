/* What the broker asks of git's requests, beyond the right to the secret. */
#pragma once

#include "server/api/call.h"
#include "server/broker/git_http.h"

/* Answers a refused push in git's own protocol, where the user is shown the cause. */
extern const struct dialect relay_git_dialect;

/* For GIT_PUSH alone. Reads the push, and keeps it with the call. */
MUST_USE int relay_git_digest(struct call *call, struct error *err);

/*
 * On the writer's thread, for a secret that exists. It leaves the call waiting if a run's commits
 * may still be on their way to being published.
 */
MUST_USE int relay_git_judge(struct call *call, struct error *err);

/* Adds a push's updates to the detail of its audit record. */
void relay_git_describe(struct call *call, json_t *detail);

/* From name to URL: the git secrets that the bearer's own rights name. */
MUST_USE json_t *relay_git_remotes(const struct call *call);
