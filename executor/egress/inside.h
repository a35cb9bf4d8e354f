/*
 * Sockets in a sandbox's network, made from outside. Each call gives a descriptor, or -1 and errno.
 */
#pragma once

#include "executor/egress/wire/endpoint.h"

/* `network` is the namespace. The socket is bound to `local` unless that is NULL, on any port. */
MUST_USE int inside_socket(int network, int family, int type, const struct endpoint *local);

MUST_USE int inside_netlink(int network, int protocol);

/* A connection to the port on the sandbox's loopback, by either family. */
MUST_USE int inside_connect(int network, uint16_t port);

/* The address that a socket is bound to. */
MUST_USE bool inside_local_end(int socket, struct endpoint *out);

/* Whether something in the sandbox holds the TCP port. */
bool inside_serves(int network, uint16_t port);

/*
 * Connects a socket of the command's, which was meant for `wanted`, to a new one of ours, and gives
 * ours. *result is what connect() made of it, for the command: 0 or an errno.
 */
MUST_USE int inside_pair(int network, int theirs, const struct endpoint *wanted, int *result);
