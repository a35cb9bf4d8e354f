/* What the files of this folder share. Nothing outside it includes this. */
#pragma once

#include <microhttpd.h>
#include <stdatomic.h>

#include "base/strings.h"
#include "server/http/http.h"
#include "server/http/worker.h"

struct http {
    struct http_handler handler;
    struct connections connections;
    const struct certificate *certificate; /* or NULL */
    pthread_mutex_t listening;             /* held to add to these two lists */
    int *listener_fds;
    size_t listener_count;
    struct http_worker **workers;
    size_t worker_count;
    atomic_bool stopping;
    atomic_size_t parked;     /* suspended, which the library must not be stopped with */
    atomic_size_t bulk_bytes; /* of all exchanges */
    atomic_size_t unsent;     /* deferred, and not yet written to the client */
    atomic_size_t held[HTTP_HOLD_VITAL + 1];
};

struct exchange {
    struct http *http;
    struct http_worker *worker;
    struct MHD_Connection *socket;
    struct http_connection *connection;
    const char *method; /* NULL until the head is complete */
    const char *path;
    char *query; /* as it was sent, from the "?" on, or NULL */
    struct buf body;
    size_t body_limit;
    size_t received;
    size_t bulk_bytes; /* what is kept of a body beyond the size of an ordinary one */
    size_t bulk_limit;
    bool dropped;        /* the body is not kept */
    atomic_size_t *held; /* the count that it is in, or NULL */
    bool deferred;
    unsigned status;
    struct strings headers; /* of the reply: a name, its value, and so on */
    struct MHD_Response *response;
    struct stream *stream; /* or NULL */
};

/* Suspends the connection, from one of the library's calls. False when the server is stopping. */
MUST_USE bool exchange_park(struct exchange *exchange);

/* From any thread. The exchange may be gone once this returns. */
void exchange_resume(struct exchange *exchange);

/* Takes `response`. */
void exchange_respond(struct exchange *exchange, unsigned status, struct MHD_Response *response);

/* Gives back the memory of its body. */
void exchange_drop_body(struct exchange *exchange);

void exchange_free(struct exchange *exchange);

enum http_transport transport_of(struct MHD_Connection *socket);

/* The connection has finished with the stream. */
void stream_leave(struct stream *stream);
