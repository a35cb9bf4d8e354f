#include "executor/egress/redirect.h"

#include <errno.h>
#include <netinet/ip.h>
#include <stddef.h>
#include <string.h>

/* The kernel's come after the C library's, whose names they would otherwise define again. */
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter_ipv4.h>
#include <linux/rtnetlink.h>

#include "base/buf.h"
#include "base/file.h"
#include "executor/egress/inside.h"

#define NAME "writ" /* of the table and its chain */
#define LOOPBACK_DEVICE 1

static void put(struct buf *out, int type, const void *value, size_t len)
{
    struct nlattr header = {(uint16_t)(sizeof(header) + len), (uint16_t)type};
    buf_add(out, &header, sizeof(header));
    buf_add(out, value, len);
    buf_add(out, "\0\0\0", -len % NLA_ALIGNTO);
}

static void put_text(struct buf *out, int type, const char *text)
{
    put(out, type, text, strlen(text) + 1);
}

static void put_number(struct buf *out, int type, uint32_t number)
{
    put(out, type, &(uint32_t){htonl(number)}, sizeof(number));
}

/* Empties `members`. */
static void put_nested(struct buf *out, int type, struct buf *members)
{
    put(out, type | NLA_F_NESTED, members->data, members->len);
    buf_truncate(members, 0);
}

static void put_value(struct buf *out, int type, const void *value, size_t len)
{
    CLEANUP(buf_done) struct buf data = {0};
    put(&data, NFTA_DATA_VALUE, value, len);
    put_nested(out, type, &data);
}

/* Empties `members`. */
static void put_expression(struct buf *out, const char *name, struct buf *members)
{
    CLEANUP(buf_done) struct buf expression = {0};
    put_text(&expression, NFTA_EXPR_NAME, name);
    put_nested(&expression, NFTA_EXPR_DATA, members);
    put_nested(out, NFTA_LIST_ELEM, &expression);
}

/* Of one byte in the IP header. */
static void put_test(struct buf *out, uint32_t offset, enum nft_cmp_ops comparison, uint8_t byte)
{
    CLEANUP(buf_done) struct buf members = {0};
    put_number(&members, NFTA_PAYLOAD_DREG, NFT_REG_1);
    put_number(&members, NFTA_PAYLOAD_BASE, NFT_PAYLOAD_NETWORK_HEADER);
    put_number(&members, NFTA_PAYLOAD_OFFSET, offset);
    put_number(&members, NFTA_PAYLOAD_LEN, sizeof(byte));
    put_expression(out, "payload", &members);
    put_number(&members, NFTA_CMP_SREG, NFT_REG_1);
    put_number(&members, NFTA_CMP_OP, comparison);
    put_value(&members, NFTA_CMP_DATA, &byte, sizeof(byte));
    put_expression(out, "cmp", &members);
}

/* ip protocol tcp ip daddr != 127.0.0.0/8 redirect to :PORT */
static void put_rule(struct buf *out, uint16_t port)
{
    CLEANUP(buf_done) struct buf expressions = {0};
    CLEANUP(buf_done) struct buf members = {0};
    put_test(&expressions, offsetof(struct iphdr, protocol), NFT_CMP_EQ, IPPROTO_TCP);
    put_test(&expressions, offsetof(struct iphdr, daddr), NFT_CMP_NEQ, IN_LOOPBACKNET);
    put_number(&members, NFTA_IMMEDIATE_DREG, NFT_REG_1);
    put_value(&members, NFTA_IMMEDIATE_DATA, &(uint16_t){htons(port)}, sizeof(port));
    put_expression(&expressions, "immediate", &members);
    put_number(&members, NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1);
    put_expression(&expressions, "redir", &members);

    put_text(out, NFTA_RULE_TABLE, NAME);
    put_text(out, NFTA_RULE_CHAIN, NAME);
    put_nested(out, NFTA_RULE_EXPRESSIONS, &expressions);
}

/* type nat hook output priority dstnat */
static void put_chain(struct buf *out)
{
    CLEANUP(buf_done) struct buf hook = {0};
    put_number(&hook, NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
    put_number(&hook, NFTA_HOOK_PRIORITY, (uint32_t)NF_IP_PRI_NAT_DST);
    put_text(out, NFTA_CHAIN_TABLE, NAME);
    put_text(out, NFTA_CHAIN_NAME, NAME);
    put_text(out, NFTA_CHAIN_TYPE, "nat");
    put_nested(out, NFTA_CHAIN_HOOK, &hook);
}

/* Empties `members`. */
static void add_message(struct buf *out, int type, int flags, struct span head, struct buf *members)
{
    struct nlmsghdr header = {(uint32_t)(sizeof(header) + head.len + members->len), (uint16_t)type,
                              .nlmsg_flags = (uint16_t)(NLM_F_REQUEST | flags)};
    buf_add(out, &header, sizeof(header));
    buf_add(out, head.data, head.len);
    buf_add(out, members->data, members->len);
    buf_truncate(members, 0);
}

/* The kernel has replied when send returns: with the first failure, or else the one receipt. */
static bool request(int network, int protocol, const struct buf *messages)
{
    struct {
        struct nlmsghdr header;
        struct nlmsgerr body;
    } reply;
    CLEANUP(fd_close) int kernel = inside_netlink(network, protocol);
    if (kernel < 0 || send(kernel, messages->data, messages->len, 0) < 0 ||
        recv(kernel, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
        return false;
    errno = -reply.body.error;
    return errno == 0;
}

static bool add_rule(int network, uint16_t port)
{
    const int tables = NFNL_SUBSYS_NFTABLES << 8;
    struct nfgenmsg family = {NFPROTO_IPV4, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)};
    struct span head = {(const char *)&family, sizeof(family)};
    CLEANUP(buf_done) struct buf batch = {0};
    CLEANUP(buf_done) struct buf members = {0};
    add_message(&batch, NFNL_MSG_BATCH_BEGIN, 0, head, &members);
    put_text(&members, NFTA_TABLE_NAME, NAME);
    add_message(&batch, tables | NFT_MSG_NEWTABLE, NLM_F_CREATE, head, &members);
    put_chain(&members);
    add_message(&batch, tables | NFT_MSG_NEWCHAIN, NLM_F_CREATE, head, &members);
    put_rule(&members, port);
    add_message(&batch, tables | NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_ACK, head, &members);
    add_message(&batch, NFNL_MSG_BATCH_END, 0, head, &members);
    return request(network, NETLINK_NETFILTER, &batch);
}

/* local default dev lo src 127.0.0.1. It is local so that a datagram is refused at once. */
static bool add_route(int network)
{
    struct rtmsg route = {AF_INET, .rtm_table = RT_TABLE_MAIN, RTPROT_STATIC, RT_SCOPE_HOST,
                          RTN_LOCAL};
    CLEANUP(buf_done) struct buf message = {0};
    CLEANUP(buf_done) struct buf members = {0};
    put(&members, RTA_OIF, &(uint32_t){LOOPBACK_DEVICE}, sizeof(uint32_t));
    put_number(&members, RTA_PREFSRC, INADDR_LOOPBACK);
    add_message(&message, RTM_NEWROUTE, NLM_F_CREATE | NLM_F_ACK,
                (struct span){(const char *)&route, sizeof(route)}, &members);
    return request(network, NETLINK_ROUTE, &message);
}

int redirect_install(int network, uint16_t port, struct error *err)
{
    if (add_rule(network, port) && add_route(network))
        return 0;
    return error_set(err, ERR_UNSUPPORTED,
                     "no seccomp listener can be had here, and nftables cannot redirect "
                     "connections in its place: %s\n  run: sudo modprobe -a nft_chain_nat "
                     "nft_redir; or in WSL2, set networkingMode=nat in .wslconfig",
                     strerror(errno));
}
