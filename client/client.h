/*
 * The API client: HTTP/1.1 with keep-alive, on the server's socket or loopback TCP.
 * One request at a time. A child process must not use its parent's client: it takes a clone.
 */
#pragma once

#include "base/json.h"

struct client;

/* Chooses $WRIT_URL (http://HOST:PORT or unix:PATH), else the socket. It connects on first use. */
MUST_USE int client_open(struct client **out, struct error *err);

/* The same for a URL of the caller's choice. NULL names the socket in $WRIT_HOME. */
MUST_USE int client_open_at(const char *url, struct client **out, struct error *err);

/* A client of the same server, with a connection of its own. */
MUST_USE struct client *client_clone(const struct client *client);

void client_free(struct client **client);

/* One spelling for each server: "unix:/ABSOLUTE" or "http://IP:PORT". */
const char *client_url(const struct client *client);

/*
 * Connects now, unless there is a connection that can take a request, and sends nothing.
 * Leaves errno at ENOENT or ECONNREFUSED when nothing listens.
 */
MUST_USE int client_connect(struct client *client, struct error *err);

struct client_request {
    const char *method;
    const char *path;
    const char *bearer;   /* a token or a lease, or NULL */
    const json_t *body;   /* or NULL */
    const char *if_match; /* or NULL */
    int timeout_ms;       /* for the whole exchange; 0 is 30 s */
};

/*
 * Gives the body of a 2xx reply; `out` may be NULL. Any other reply is an error with the problem's
 * code and detail. No connection, a broken one and a timeout are ERR_UNREACHABLE.
 * A request is never sent twice, so after that error it may or may not have taken effect.
 */
MUST_USE int client_call(struct client *client, const struct client_request *request, json_t **out,
                         struct error *err);

/* client_call in two halves, so that a caller can poll client_fd() between them. */
MUST_USE int client_send(struct client *client, const struct client_request *request,
                         struct error *err);
MUST_USE int client_receive(struct client *client, json_t **out, struct error *err);

/* The problem document that answered the last request, or NULL. It lasts until the next one. */
const json_t *client_problem(const struct client *client);

/* The connection, or -1. */
int client_fd(const struct client *client);

/* Drops the connection, and with it any reply that is due. */
void client_disconnect(struct client *client);
