/* Keeps other sites' pages from using a browser to reach the server. */
#pragma once

#include "server/http/http.h"

/*
 * On loopback TCP without TLS, fails with ERR_DENIED if the Host is not a name of loopback, as
 * after DNS rebinding, or if a browser says that another origin's page made the request.
 */
MUST_USE int origin_check(const struct exchange *exchange, struct error *err);
