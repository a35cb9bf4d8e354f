#include "executor/egress/entrances.h"

#include <errno.h>
#include <string.h>

/* The kernel's comes after the C library's, whose names it would otherwise define again. */
#include <linux/netfilter_ipv4.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "executor/egress/inside.h"
#include "executor/egress/redirect.h"
#include "policy/pattern/host.h"

int entrances_add(struct entrances *entrances, int network, struct endpoint address,
                  struct error *err)
{
    for (size_t i = 0; i < entrances->count; i++)
        if (endpoint_equals(&entrances->items[i].address, &address))
            return 0;
    if (entrances->count == ENTRANCES_MAX)
        return error_set(err, ERR_TOO_LARGE,
                         "without a seccomp listener, a run may reach %d ports of localhost",
                         ENTRANCES_MAX);
    CLEANUP(string_free) char *text = endpoint_text(&address);
    CLEANUP(fd_close)
    int listener =
        inside_socket(network, endpoint_family(&address), SOCK_STREAM | SOCK_NONBLOCK, &address);
    if (listener < 0 || listen(listener, SOMAXCONN) < 0 || !inside_local_end(listener, &address))
        return error_errno(err, "cannot listen on %s in the sandbox", text);
    entrances->items[entrances->count++] = (struct entrance){address, TAKE_FD(listener)};
    return 0;
}

bool entrance_parse(const char *pattern, struct endpoint *out)
{
    struct span host;
    struct span port;
    int64_t number = 0;
    host_split(span_of(pattern), &host, &port);
    if (port.len > 0 && !text_to_number(port, PORT_MAX, &number))
        return false;
    if (span_starts_with(host, "["))
        host = (struct span){host.data + 1, host.len - 2};
    CLEANUP(string_free) char *text = span_dup(host);
    return endpoint_parse(strcmp(text, "localhost") == 0 ? "127.0.0.1" : text, (uint16_t)number,
                          out) &&
           endpoint_class(out) == ADDRESS_LOOPBACK;
}

int entrances_add_granted(struct entrances *entrances, int network, const struct grant *grant,
                          struct error *err)
{
    const struct layer *bearer = &grant->layers[0];
    int result = 0;
    for (const struct rule *rule = bearer->rules; rule < bearer->rules + bearer->rule_count;
         rule++) {
        struct endpoint address;
        if (rule->action == ACTION_NET && rule->effect != EFFECT_DENY &&
            entrance_parse(rule->pattern, &address) && address.port != 0 &&
            entrances_add(entrances, network, address, err) < 0)
            result = -1;
    }
    return result;
}

int entrances_add_outside(struct entrances *entrances, int network, struct error *err)
{
    if (entrances_add(entrances, network, endpoint_localhost(AF_INET, 0), err) < 0)
        return -1;
    return redirect_install(network, entrances->items[entrances->count - 1].address.port, err);
}

int entrance_accept(const struct entrance *entrance, struct endpoint *wanted)
{
    int accepted = accept4(entrance->listener, NULL, NULL, SOCK_CLOEXEC);
    union socket_address first;
    socklen_t len = sizeof(first);
    if (getsockopt(accepted, SOL_IP, SO_ORIGINAL_DST, &first, &len) < 0 ||
        !endpoint_from_socket(&first, len, wanted))
        *wanted = entrance->address;
    return accepted;
}

void entrances_done(struct entrances *entrances)
{
    while (entrances->count > 0)
        fd_close(&entrances->items[--entrances->count].listener);
}
