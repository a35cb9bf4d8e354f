/* A request's query and body: what they say. */
#pragma once

#include "server/api/call.h"

/* Whether reading it could take long enough for other requests to notice. */
bool input_is_large(const struct call *call);

/* Sets `query` and `body`. It needs no lock. */
MUST_USE int input_read(struct call *call, struct error *err);

/* Fails if the body was not kept, because the request's head named no caller. */
MUST_USE int input_require_kept(const struct call *call, struct error *err);
