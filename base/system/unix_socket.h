/* Unix stream sockets at paths of any length or in pairs, and descriptors passed over them. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Each gives a descriptor, or -1. This replaces whatever socket is at `path`. */
MUST_USE int unix_socket_listen(const char *path, struct error *err);

/* Keeps errno, which is ENOENT or ECONNREFUSED when nothing listens. */
MUST_USE int unix_socket_connect(const char *path, struct error *err);

/* Whether the file is there and no process of this machine has the socket. */
bool unix_socket_is_abandoned(const char *path);

MUST_USE int unix_socket_pair(int *one_end, int *other_end, struct error *err);

#define PASSED_MAX_FDS 4

/* The zero value is empty. */
struct passed_fds {
    int fds[PASSED_MAX_FDS];
    size_t count;
    bool some_lost; /* more came than there was room for */
};

/* Sends all the bytes, and at most PASSED_MAX_FDS descriptors with the first. */
bool unix_socket_send(int socket, struct span bytes, const int *fds, size_t fd_count);

/* Receives exactly `len` bytes, and appends the descriptors that come, even if it then fails. */
MUST_USE bool unix_socket_receive(int socket, int flags, void *data, size_t len,
                                  struct passed_fds *passed);

void passed_fds_done(struct passed_fds *passed);
