/* An HTTP/1.1 server on a pool of threads. It knows framing and limits, and nothing of the API. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/strings.h"
#include "server/http/certificate.h"

struct http;

/* One request and its reply. It lasts until http_reply. */
struct exchange;

#define HTTP_ORDINARY_BODY_BYTES ((size_t)64 << 10)

/* Called on pool threads, which must not block. */
struct http_handler {
    /* The largest body to keep, judged from the head alone. */
    size_t (*body_limit)(void *context, struct exchange *exchange);
    /* For a body that is more than ordinary: how much all such may hold with it. 0 drops it. */
    size_t (*bulk_limit)(void *context, struct exchange *exchange);
    /* Must call http_reply, or http_defer so that another thread can. */
    void (*handle)(void *context, struct exchange *exchange);
    /* Must call http_reply: the request was ambiguous or too large, or cannot be served. */
    void (*refuse)(struct exchange *exchange, const struct error *why);
    void *context;
};

/*
 * A connection that takes longer than `timeout_ms` over a request or a reply is closed. So is the
 * one that has taken longest so far, when a new one finds the server full.
 */
MUST_USE struct http *http_new(const struct http_handler *handler, int64_t timeout_ms);

/* Starts to serve a listening socket, and takes it. Only one may have a certificate, for TLS. */
MUST_USE int http_listen(struct http *http, int fd, const struct certificate *certificate,
                         struct error *err);

/* Closes the connections that are past their time. Call it now and then. */
void http_reap(struct http *http);

/* Makes http_defer fail, waits for each deferred exchange to get its reply, and closes. */
void http_free(struct http **http);

/* Borrowed. The path is as it was sent, with nothing decoded. */
const char *http_method(const struct exchange *exchange);
const char *http_path(const struct exchange *exchange);
const char *http_raw_query(const struct exchange *exchange); /* with its "?", or empty */
const char *http_header(const struct exchange *exchange, const char *name);
struct span http_body(const struct exchange *exchange);

/* Whether `bulk_limit` was 0, so that http_body is empty. */
bool http_body_is_dropped(const struct exchange *exchange);

/* Gives the body to the caller, so that it can outlast the exchange. */
MUST_USE struct buf http_take_body(struct exchange *exchange);

enum http_transport { HTTP_UNIX, HTTP_TCP, HTTP_TLS };
enum http_transport http_transport(const struct exchange *exchange);

/* Appends each header of the request: its name, and then its value. */
void http_headers(const struct exchange *exchange, struct strings *out);

/* Calls `visit` with each decoded query parameter. A bad escape or a NUL is ERR_USAGE. */
MUST_USE int http_query(const struct exchange *exchange,
                        int (*visit)(void *context, const char *name, const char *value,
                                     struct error *err),
                        void *context, struct error *err);

/* The client's IPv4 address or IPv6 /64, or "" on a Unix socket. The caller owns it. */
MUST_USE char *http_peer(const struct exchange *exchange);

/* A note that stays with the connection for its later requests. It starts as NULL. */
const char *http_label(const struct exchange *exchange);
void http_set_label(struct exchange *exchange, const char *label);

/* Parks the connection until some thread replies. False when the server is stopping. */
MUST_USE bool http_defer(struct exchange *exchange);

/*
 * Call it once for an exchange that may stay parked for long. Such connections cannot be closed to
 * make room, so ordinary ones may be an eighth of all, and with the vital ones seven eighths.
 */
enum http_hold { HTTP_HOLD_ORDINARY, HTTP_HOLD_VITAL };
MUST_USE int http_hold(struct exchange *exchange, enum http_hold kind, struct error *err);

/* Whether the client has closed its side, which a parked connection does not notice by itself. */
bool http_is_abandoned(const struct exchange *exchange);

/* For the reply that is to come, whatever it is. Both are copied. */
void http_add_header(struct exchange *exchange, const char *name, const char *value);

struct http_response {
    unsigned status;
    const char *content_type; /* or NULL */
    struct buf body;          /* taken */
};

void http_reply(struct exchange *exchange, struct http_response *response);

/* Replies with the handler's `refuse`. */
void http_refuse(struct exchange *exchange, const struct error *why);
