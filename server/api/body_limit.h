/* How large a request's body may be. */
#pragma once

#include "server/http/http.h"

/* For a struct http_handler whose context is the server. */
size_t body_limit_of_request(void *server, struct exchange *exchange);
size_t body_limit_of_all(void *server, struct exchange *exchange);
