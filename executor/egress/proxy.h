/*
 * The upstream HTTP proxy that this process's own variables name. No message quotes its password.
 */
#pragma once

#include "base/error.h"
#include <stdbool.h>
#include <stdint.h>

/* The zero value is safe to pass to proxy_done. */
struct proxy {
    char *host;
    uint16_t port;
    char *credentials; /* "USER:PASSWORD" in base64, or NULL */
};

/* The URL of the proxy for "HOST:PORT", or NULL to connect directly. */
const char *proxy_choose(const char *resource);

/* Whether a list in the form of $no_proxy covers "HOST:PORT". */
bool proxy_exempts(const char *list, const char *resource);

/* From [http://][USER:PASSWORD@]HOST[:PORT][/]. */
MUST_USE int proxy_parse(const char *url, struct proxy *out, struct error *err);

/* Gives a socket that the proxy has connected to "HOST:PORT", or -1. Blocks. */
MUST_USE int proxy_tunnel(const char *url, const char *resource, struct error *err);

void proxy_done(struct proxy *proxy);
