/* Who is calling, and whether the route is open to them. All of it reads the state. */
#pragma once

#include "server/api/call.h"

/*
 * Checks the credential itself, with the DPoP proof that a bound token needs, and uses that proof
 * up. For a token, dead or alive, it sets `token` and `actor`.
 */
MUST_USE int access_identify(struct call *call, struct error *err);

/* Sets `now_s` and `bearer`. Called before each handler, as the token may have died meanwhile. */
MUST_USE int access_authorize(struct call *call, struct error *err);

/* Whether both would succeed, for a call that is then thrown away. It uses no proof up. */
bool access_is_likely(struct call *call);

/* Gives the id of a token of ours, dead or alive, that need not be the caller's. */
MUST_USE int access_name_token(const struct call *call, const char *text, char **id,
                               struct error *err);

/*
 * For a lease: fails unless the request proves the key to which the run's token is bound, if any.
 */
MUST_USE int access_require_run_key(struct call *call, const struct run *run, struct error *err);

/*
 * A sandbox uses a bound token without having its key. So that nothing it gets is of use outside,
 * this fails for it unless `key_id`, the binding of a token in the reply, is the same. A lease
 * has none.
 */
MUST_USE int access_keep_bound(const struct call *call, const char *key_id, struct error *err);
