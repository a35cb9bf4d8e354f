/*
 * The HTTP API. A request is routed, authorized, handled, perhaps held for a while, and answered.
 */
#pragma once

#include "server/server.h"

struct http_handler api_handler(struct server *server);
