/* Hosts and ports: "example.com", "*.example.com:443", "[::1]:80". No port means any port. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#define PORT_MAX 65535

/* Each appends the one spelling of a name or address, and fails with ERR_USAGE. */
MUST_USE int host_normalize(struct span text, struct buf *out, struct error *err);
MUST_USE int host_normalize_pattern(struct span text, struct buf *out, struct error *err);

/* From 1 to PORT_MAX, with no leading zero. */
MUST_USE int host_check_port(struct span text, struct error *err);

/* Splits what is in normal form. *port is empty if there is none. */
void host_split(struct span text, struct span *host, struct span *port);

/* Both in normal form. */
bool host_matches(const char *pattern, const char *resource);
