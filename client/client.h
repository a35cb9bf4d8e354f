/*
 * The API client: HTTP/1.1 with keep-alive, to one server or to whichever of several is well.
 * One request at a time. A child process must not use its parent's client: it takes a clone.
 */
#pragma once

#include "base/json.h"
#include "client/destination.h"

struct client;
struct client_request;
struct connection;

/*
 * Gives the DPoP proof for a request that is about to go on the idle connection, if it needs one.
 */
typedef int client_prover(struct connection *connection, const struct client_request *request,
                          int64_t deadline_ms, char **out, struct error *err);

/* A client of the servers that destination_load chooses. It connects on first use. */
MUST_USE int client_open(client_prover *prove, struct client **out, struct error *err);

MUST_USE struct client *client_new(const struct destination *destination, client_prover *prove);

/* A client of the same server, with a connection of its own. */
MUST_USE struct client *client_clone(const struct client *client);

/* From now on it talks to `destination`, which it copies. */
void client_redirect(struct client *client, const struct destination *destination);

void client_free(struct client **client);

const struct destination *client_destination(const struct client *client);

/* The URL of each of its servers, parted by commas. */
const char *client_url(const struct client *client);

/* The one that it uses now. */
const struct address *client_server(const struct client *client);

/*
 * Connects now, unless there is a connection that can take a request, and sends nothing.
 * Leaves errno at ENOENT or ECONNREFUSED when nothing listens at its only server.
 */
MUST_USE int client_connect(struct client *client, struct error *err);

/*
 * client_connect for a caller that must not wait for a network. True if client_send will not.
 * Otherwise call it again when client_fd() is readable, or `timeout_ms` after the first call. If
 * client_fd() is -1 then the attempt has failed, and the next one goes to the next server.
 */
bool client_get_ready(struct client *client, int timeout_ms);

struct client_request {
    const char *method;
    const char *path;
    const char *bearer;          /* a token or a lease, or NULL */
    const json_t *body;          /* or NULL */
    const char *if_match;        /* or NULL */
    int timeout_ms;              /* for the whole exchange; 0 is 30 s */
    const char *idempotency_key; /* or NULL */
    const char *run_token;       /* beside a lease: the token whose key to prove, or NULL */
    const char *known_tables;    /* for a grant: the keys of the rule tables at hand, or NULL */
    void (*meanwhile)(void *context); /* or NULL; client_call runs it after each sending */
    void *context;
    const char *proof; /* the client sets this */
};

/*
 * Gives the body of a 2xx reply; `out` may be NULL. Any other reply is an error with the problem's
 * code and detail. No connection, a broken one and a timeout are ERR_UNREACHABLE.
 * After that error the request may or may not have taken effect. It goes to a second server only if
 * it is idempotent. A rate limit is waited out, if the timeout allows.
 */
MUST_USE int client_call(struct client *client, const struct client_request *request, json_t **out,
                         struct error *err);

/* client_call in two halves, so that a caller can poll client_fd() between them. Never repeats. */
MUST_USE int client_send(struct client *client, const struct client_request *request,
                         struct error *err);
MUST_USE int client_receive(struct client *client, json_t **out, struct error *err);

/* The problem document that answered the last request, or NULL. It lasts until the next one. */
const json_t *client_problem(const struct client *client);

/* The connection, or -1. */
int client_fd(const struct client *client);

/* Drops the connection, and with it any reply that is due. */
void client_disconnect(struct client *client);

/* The same, and turns to the next server. */
void client_move_on(struct client *client);
