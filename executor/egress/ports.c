#include "executor/egress/ports.h"

#include "base/file.h"
#include "base/text.h"
#include "executor/egress/reach.h"
#include "policy/pattern/host.h"

static bool is_open(const struct ports *ports, uint16_t inside)
{
    for (size_t i = 0; i < ports->count; i++)
        if (ports->items[i].inside == inside)
            return true;
    return false;
}

static int open_one(struct ports *ports, uint16_t inside, struct error *err)
{
    struct endpoint any_port = endpoint_localhost(AF_INET, 0);
    union socket_address address;
    socklen_t len = endpoint_to_socket(&any_port, AF_INET, &address);
    CLEANUP(fd_close) int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, &address.any, len) < 0 || listen(listener, SOMAXCONN) < 0 ||
        getsockname(listener, &address.any, &len) < 0)
        return error_errno(err, "cannot publish listen:%u", inside);
    ports->items[ports->count++] =
        (struct port){inside, ntohs(address.v4.sin_port), TAKE_FD(listener)};
    return 0;
}

int ports_open(struct ports *ports, const struct grant *grant, struct error *err)
{
    CLEANUP(strings_done) struct strings named = {0};
    grant_literals(grant, ACTION_LISTEN, &named);
    for (size_t i = 0; i < named.count; i++) {
        int64_t port = 0;
        if (!text_to_number(span_of(named.items[i]), PORT_MAX, &port) ||
            is_open(ports, (uint16_t)port) || !reach_publishes(grant, (uint16_t)port))
            continue;
        if (ports->count == PORTS_MAX)
            return error_set(err, ERR_TOO_LARGE, "a run may publish %d ports", PORTS_MAX);
        if (open_one(ports, (uint16_t)port, err) < 0)
            return -1;
    }
    return 0;
}

void ports_prune(struct ports *ports, const struct grant *grant)
{
    size_t kept = 0;
    for (size_t i = 0; i < ports->count; i++) {
        if (reach_publishes(grant, ports->items[i].inside))
            ports->items[kept++] = ports->items[i];
        else
            fd_close(&ports->items[i].listener);
    }
    ports->count = kept;
}

void ports_done(struct ports *ports)
{
    while (ports->count > 0)
        fd_close(&ports->items[--ports->count].listener);
}
