/* Approvals that end by themselves: out of time, abandoned, or with a dead token. */
#pragma once

#include "server/server.h"
#include "server/state/approval.h"

bool approval_answerer_is_revoked(const struct approval *approval, const struct state *state);

/* Whether it is pending, and time and its token leave room for an answer. */
bool approval_awaits(const struct approval *approval, const struct server *server);

/* Closes *approval, as approval_close does, if it has lapsed. */
MUST_USE int approval_close_if_lapsed(const struct server *server, struct approval **approval,
                                      struct error *err);

/* For the writer's chore. `absent_ms` is how long that did not run, as when the machine slept. */
MUST_USE int approvals_review(struct server *server, int64_t absent_ms, struct error *err);

/* Whether it is open in the store, and should be closed. */
bool approval_has_lapsed(const struct approval *approval, const struct server *server);
