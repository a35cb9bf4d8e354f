/* Where a server is: a Unix socket, or TCP on loopback. No name is ever looked up. */
#pragma once

#include <sys/socket.h>

#include "base/error.h"

struct address {
    char *url;        /* one spelling for each server: "unix:/ABSOLUTE" or "http://IP:PORT" */
    const char *path; /* inside `url`, or NULL for TCP */
    struct sockaddr_storage tcp;
};

/* Refuses, with ERR_USAGE, any URL to which a token would travel over a network in the clear. */
MUST_USE int address_parse(const char *url, struct address *out, struct error *err);

/* Gives a descriptor, or -1 with ERR_UNREACHABLE and the errno of connect(). */
MUST_USE int address_connect(const struct address *address, int timeout_ms, struct error *err);

void address_copy(const struct address *address, struct address *out);
void address_done(struct address *address);
