#include "executor/egress/listeners.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <string.h>
#include <sys/socket.h>

#include "executor/egress/inside.h"

int listeners_open(int network)
{
    return network < 0 ? socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)
                       : inside_netlink(network, NETLINK_SOCK_DIAG);
}

/* The kernel looks up one socket as it would for a connection, and replies before send returns. */
static bool finds_listener(int diagnostics, uint8_t family, const void *address, size_t len,
                           uint16_t port)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {.nlmsg_len = sizeof(request),
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = family,
         .sdiag_protocol = IPPROTO_TCP,
         .id = {.idiag_sport = htons(port),
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    memcpy(request.body.id.idiag_src, address, len);
    struct nlmsghdr reply;
    return send(diagnostics, &request, sizeof(request), MSG_DONTWAIT) > 0 &&
           recv(diagnostics, &reply, sizeof(reply), MSG_DONTWAIT) == sizeof(reply) &&
           reply.nlmsg_type == SOCK_DIAG_BY_FAMILY;
}

bool listeners_serve(int diagnostics, uint16_t port)
{
    uint32_t ipv4 = htonl(INADDR_LOOPBACK);
    return finds_listener(diagnostics, AF_INET, &ipv4, sizeof(ipv4), port) ||
           finds_listener(diagnostics, AF_INET6, &in6addr_loopback, sizeof(in6addr_loopback), port);
}
