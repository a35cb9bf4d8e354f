/* A loopback port for a browser, which cannot reach the server's socket. */
#pragma once

#include "server/server.h"

/*
 * Gives the URL of a plain listener on `port`, or on any if that is 0, and opens one if there is
 * none. It stays until the server stops. For the writer's thread.
 */
MUST_USE int port_open(struct server *server, uint16_t port, const char **url, struct error *err);
