#include "executor/egress/wire/dns.h"

#include <arpa/nameser.h>
#include <string.h>

#include "base/alloc.h"
#include "executor/egress/wire/bytes.h"
#include "policy/pattern/host.h"

#define FLAGS_AT 2
#define REPLY_OR_OPCODE 0xf8
#define RECURSION_DESIRED 0x01
#define AUTHORITATIVE_REPLY 0x84
#define RECURSION_AVAILABLE 0x80

static char *normal_name(struct span dotted)
{
    CLEANUP(buf_done) struct buf name = {0};
    struct error ignored;
    if (memchr(dotted.data, ':', dotted.len) || memchr(dotted.data, '\0', dotted.len) ||
        host_normalize(dotted, &name, &ignored) < 0)
        return NULL;
    return buf_take(&name);
}

bool dns_parse(struct span packet, struct dns_query *out)
{
    struct span rest = packet;
    struct span header;
    if (!bytes_take(&rest, NS_HFIXEDSZ, &header) || header.data[FLAGS_AT] & REPLY_OR_OPCODE ||
        memcmp(header.data + 4, "\0\1", 2) != 0)
        return false;

    CLEANUP(buf_done) struct buf dotted = {0};
    for (struct span label = header; label.len > 0;) {
        if (!bytes_take_counted(&rest, 1, &label) || label.len > NS_MAXLABEL)
            return false;
        buf_add(&dotted, label.data, label.len);
        buf_add_text(&dotted, label.len > 0 ? "." : "");
    }
    size_t type = 0;
    size_t class = 0;
    if (!bytes_take_number(&rest, 2, &type) || !bytes_take_number(&rest, 2, &class))
        return false;
    *out = (struct dns_query){
        .asked = {packet.data, packet.len - rest.len},
        .name = class == ns_c_in ? normal_name(buf_span(&dotted)) : NULL,
        .wants_ipv4 = type == ns_t_a,
    };
    return true;
}

void dns_reply(const struct dns_query *query, const struct endpoint *address, struct buf *out)
{
    const uint8_t *asked = (const uint8_t *)query->asked.data;
    bool answers = address && query->wants_ipv4;
    const uint8_t header[NS_HFIXEDSZ] = {
        asked[0],
        asked[1],
        AUTHORITATIVE_REPLY | (asked[FLAGS_AT] & RECURSION_DESIRED),
        RECURSION_AVAILABLE | (address ? ns_r_noerror : ns_r_nxdomain),
        [5] = 1,
        [7] = answers,
    };
    buf_add(out, header, sizeof(header));
    buf_add(out, asked + NS_HFIXEDSZ, query->asked.len - NS_HFIXEDSZ);
    if (!answers)
        return;

    /* A pointer to the question's name, the type and class, a life of 60 s, and the length. */
    static const uint8_t record[] = {
        NS_CMPRSFLGS, NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in, 0, 0, 0, 60, 0, NS_INADDRSZ};
    buf_add(out, record, sizeof(record));
    buf_add(out, &address->address.s6_addr32[3], NS_INADDRSZ);
}

void dns_query_done(struct dns_query *query)
{
    string_free(&query->name);
}
