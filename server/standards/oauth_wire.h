/* OAuth's ways (RFC 6749): forms, client secrets, and its own form of errors. */
#pragma once

#include "server/api/call.h"

/* Sets `form` to the route's fields. Unknown and empty ones are dropped; a repeat is ERR_USAGE. */
MUST_USE int oauth_read_form(struct call *call, struct error *err);

/* Takes a client secret, from Basic authentication or the form, as the caller's token. */
MUST_USE int oauth_read_client(struct call *call, struct error *err);

/* Gives the failure in hand a more exact `error` than invalid_request, and gives -1. */
#define oauth_blame(call, name) (oauth_name_error(call, name), error_failure())
void oauth_name_error(struct call *call, const char *name);

/* Sends job.err. A credential at fault is 401 if it is the client's, and otherwise 400. */
void oauth_refuse(struct call *call, bool credential_is_clients);
