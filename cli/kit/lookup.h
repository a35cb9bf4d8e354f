/* Finding tokens, runs, approvals and keys on the server, by what a person typed. */
#pragma once

#include "cli/kit/session.h"

enum collection { COLLECTION_TOKENS, COLLECTION_RUNS, COLLECTION_APPROVALS, COLLECTION_KEYS };

/* The list of token objects from every page. `actor` may be NULL. */
MUST_USE int lookup_tokens(struct session *session, const char *actor, bool dead_too, json_t **out,
                           struct error *err);

/* The list of live run objects. */
MUST_USE int lookup_runs(struct session *session, json_t **out, struct error *err);

/* Appends the pending approval objects from every page, or the standing ones. */
MUST_USE int lookup_approvals(struct session *session, bool standing, json_t *list,
                              struct error *err);

/*
 * POSTs `body` to /v1/COLLECTION/ID/ACTION, or GETs /v1/COLLECTION/ID if `action` is NULL.
 * `id` may be the first four or more characters of just one id.
 */
MUST_USE int lookup_call(struct session *session, enum collection collection, const char *id,
                         const char *action, const json_t *body, json_t **out, struct error *err);

/* Whether one of those runs is a session's own, which has no command. */
bool lookup_is_session(const json_t *run);
