#include "server/api/origin.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "server/http/listener.h"

#define SCHEME "http://"

/* With any port, since a tunnel may have changed it. */
static bool names_loopback(const char *host)
{
    bool has_port = strchr(host, ':') && !text_ends_with(host, "]");
    CLEANUP(string_free) char *completed = has_port ? NULL : xasprintf("%s:80", host);
    struct listen_address address;
    struct error ignored;
    return listen_address_parse(has_port ? host : completed, &address, &ignored) == 0 &&
           listen_address_is_loopback(&address);
}

static bool header_is(const struct exchange *exchange, const char *name, const char *value)
{
    const char *given = http_header(exchange, name);
    return given && strcmp(given, value) == 0;
}

/* A page may link to the console, and do no more. */
static bool is_from_elsewhere(const struct exchange *exchange, const char *host)
{
    const char *origin = http_header(exchange, "Origin");
    if (origin)
        return !text_starts_with(origin, SCHEME) || strcmp(origin + strlen(SCHEME), host) != 0;
    const char *site = http_header(exchange, "Sec-Fetch-Site");
    return site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0 &&
           !(header_is(exchange, "Sec-Fetch-Dest", "document") &&
             strcmp(http_method(exchange), "GET") == 0 &&
             text_starts_with(http_path(exchange), "/console/"));
}

int origin_check(const struct exchange *exchange, struct error *err)
{
    if (http_transport(exchange) != HTTP_TCP)
        return 0;
    const char *host = http_header(exchange, "Host");
    if (host && !names_loopback(host))
        return error_set(err, ERR_DENIED,
                         "this port does not serve the host \"%.100s\"; use 127.0.0.1, localhost "
                         "or [::1]",
                         host);
    if (is_from_elsewhere(exchange, host ? host : ""))
        return error_set(err, ERR_DENIED, "a page of another origin may not call this server");
    return 0;
}
