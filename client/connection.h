/*
 * One connection to one server, and the HTTP/1.1 exchanges on it. Times are by clock_steady_ms().
 */
#pragma once

#include "client/client.h"
#include "client/tunnel.h"

/* Starts as {.fd = -1}. A call that fails, other than with a problem, leaves it closed. */
struct connection {
    int fd;
    const struct address *address; /* borrowed */
    struct tunnel tunnel;
    bool opening; /* `fd` becomes readable when that is over */
    bool reply_due;
    int64_t opened_by_ms;
};

/* Never waits for a network. Both set errno as address_connect does. */
MUST_USE int connection_begin(struct connection *connection, const struct address *address,
                              const char *authorities, int64_t deadline_ms, struct error *err);

/* Waits until it is open, or until the deadline that connection_begin was given. */
MUST_USE int connection_await(struct connection *connection, struct error *err);

/* True if connection_await would not wait. */
bool connection_has_settled(const struct connection *connection);

/* True if it can take a request. */
bool connection_is_idle(const struct connection *connection);

/* Refuses a request that cannot be written safely, before any server is troubled. */
MUST_USE int connection_check(const struct client_request *request, struct error *err);

/* For a request that connection_check has passed. */
MUST_USE int connection_send(struct connection *connection, const struct client_request *request,
                             int64_t deadline_ms, struct error *err);

/* Gives the body of a 2xx reply in *out. Any other fails, with its body in *problem. */
MUST_USE int connection_receive(struct connection *connection, int64_t deadline_ms, json_t **out,
                                json_t **problem, struct error *err);

/* Keeps errno. */
void connection_close(struct connection *connection);
