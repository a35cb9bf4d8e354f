/* Unix stream sockets at paths of any length. Each call gives a descriptor, or -1. */
#pragma once

#include "base/error.h"

/* Replaces whatever socket is at `path`. */
MUST_USE int unix_socket_listen(const char *path, struct error *err);

/* Keeps errno, which is ENOENT or ECONNREFUSED when nothing listens. */
MUST_USE int unix_socket_connect(const char *path, struct error *err);

/* Whether the file is there and no process of this machine has the socket. */
bool unix_socket_is_abandoned(const char *path);
