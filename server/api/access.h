/* Who is calling, and whether the route is open to them. Both read the state. */
#pragma once

#include "server/api/call.h"

/* Checks the credential itself. For a token, dead or alive, it sets `token` and `actor`. */
MUST_USE int access_identify(struct call *call, struct error *err);

/* Sets `now_s` and `bearer`. Called before each handler, as the token may have died meanwhile. */
MUST_USE int access_authorize(struct call *call, struct error *err);
