/* Minting, as `token mint`, `run --as` and `swarm` share it. Only the server expands the fields. */
#pragma once

#include "cli/kit/session.h"

extern const struct flag mint_flags[];

/* The body of POST /v1/tokens that the mint flags among `arguments` spell. */
MUST_USE json_t *mint_request_from_flags(const struct arguments *arguments, const char *actor);

/* Adds `right` to the request's "allow", which is a list if it is there. */
void mint_request_allow(json_t *request, const char *action, const char *resource);

/* Adds the routes of this secret that an agent needs. */
void mint_request_allow_model(json_t *request, const char *secret);

/* Rounds up to whole seconds. */
void mint_request_set_ttl(json_t *request, int64_t ttl_ms);

/* Unless the request has a lifetime: the default one, or longer if a run of `timeout_ms` needs. */
void mint_request_cover(json_t *request, int64_t timeout_ms);

/*
 * Completes `request` with what only this side knows (home, repo, branch), sends it, and prints any
 * warnings.
 */
MUST_USE int mint_token(struct session *session, json_t *request, json_t **out, struct error *err);

/* Revokes a token that mint_token gave. If that fails, warns and gives false. */
bool mint_withdraw(struct session *session, const json_t *minted, const char *reason);
