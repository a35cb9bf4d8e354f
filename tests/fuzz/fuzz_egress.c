/* What a sandbox says on its network, and what an upstream proxy is named as and answers. */
#include <arpa/nameser.h>

#include "base/file.h"
#include "base/text.h"
#include "executor/egress/dial.h"
#include "executor/egress/proxy.h"
#include "executor/egress/wire/dns.h"
#include "executor/egress/wire/sni_check.h"
#include "policy/pattern/host.h"
#include "tests/fuzz/fuzz.h"

#define NAME "files.example.com"

/* In place of dial.c, so that nothing is looked up or reached: the socket is the input's. */
static int proxy_socket = -1;

int dial_resolve(const char *host, uint16_t port, struct addresses *out, struct error *err)
{
    (void)host, (void)port, (void)out, (void)err;
    return 0;
}

int dial_any(const struct addresses *addresses, struct endpoint *reached)
{
    (void)addresses, (void)reached;
    return TAKE_FD(proxy_socket);
}

static bool is_normal_host(const char *text)
{
    struct error err;
    CLEANUP(buf_done) struct buf normal = {0};
    return host_normalize(span_of(text), &normal, &err) == 0 && same_text(normal.data, text);
}

static void fuzz_dns(const struct input *input)
{
    CLEANUP(dns_query_done) struct dns_query query = {0};
    if (!dns_parse(input->bytes, &query))
        return;
    HOLDS(!query.name || (is_normal_host(query.name) && !strchr(query.name, ':')));

    struct endpoint address = endpoint_localhost(AF_INET, 0);
    CLEANUP(buf_done) struct buf reply = {0};
    dns_reply(&query, query.name ? &address : NULL, &reply);
    HOLDS(memcmp(reply.data, input->bytes.data, 2) == 0);
    HOLDS(reply.len <= input->bytes.len + 2 + NS_RRFIXEDSZ + NS_INADDRSZ);
    CLEANUP(dns_query_done) struct dns_query echo = {0};
    HOLDS(!dns_parse(buf_span(&reply), &echo));
}

/* A pause, where the last byte says, gets nothing through that would be refused whole. */
static void fuzz_greeting(const struct input *input)
{
    struct error why = {0};
    struct span bytes = input->bytes;
    enum sni_check whole = sni_check_judge(bytes, true, NAME, &why);
    HOLDS(whole == SNI_CHECK_PASSED || (whole == SNI_CHECK_REFUSED && why.message[0]));
    if (bytes.len == 0 || whole == SNI_CHECK_PASSED)
        return;
    struct span start = {bytes.data, (unsigned char)bytes.data[bytes.len - 1] % bytes.len};
    HOLDS(sni_check_judge(start, false, NAME, &why) != SNI_CHECK_PASSED);
}

static void add_counted(struct buf *out, size_t width, struct span bytes)
{
    while (width-- > 0)
        buf_add_char(out, (char)(bytes.len >> 8 * width));
    buf_add(out, bytes.data, bytes.len);
}

/* The input is one extension of a hello. However the records fall, the name after it counts. */
static void fuzz_extensions(const struct input *input)
{
    static const char other[] = "\0\0\0\x16\0\x14\0\0\x11other.example.com";
    static const char start[38] = {3, 3};
    if (input->bytes.len > 4096)
        return;
    CLEANUP(buf_done) struct buf extensions = {0};
    CLEANUP(buf_done) struct buf hello = {0};
    CLEANUP(buf_done) struct buf handshake = {0};
    CLEANUP(buf_done) struct buf record = {0};
    buf_add(&extensions, "\0\x17", 2);
    add_counted(&extensions, 2, input->bytes);
    buf_add(&extensions, other, sizeof(other) - 1);
    buf_add(&hello, start, sizeof(start));
    add_counted(&hello, 2, buf_span(&extensions));
    buf_add_char(&handshake, 1);
    add_counted(&handshake, 3, buf_span(&hello));
    size_t piece_len = 1 + strlen(input->fields[0]);
    for (size_t at = 0; at < handshake.len; at += piece_len) {
        size_t len = handshake.len - at < piece_len ? handshake.len - at : piece_len;
        buf_add_text(&record, "\x16\3\1");
        add_counted(&record, 2, (struct span){handshake.data + at, len});
    }
    struct error why;
    HOLDS(sni_check_judge(buf_span(&record), false, NAME, &why) == SNI_CHECK_REFUSED);
    HOLDS(sni_check_judge(buf_span(&record), false, "other.example.com", &why) == SNI_CHECK_PASSED);
}

static void fuzz_proxy_variables(const struct input *input)
{
    struct error err = {0};
    CLEANUP(proxy_done) struct proxy proxy = {0};
    if (accepted(proxy_parse(input->fields[0], &proxy, &err), &err))
        HOLDS(proxy.host[0] && proxy.port > 0 &&
              (!proxy.credentials || !strpbrk(proxy.credentials, " \r\n")));
    CLEANUP(string_free) char *longer = xconcat(input->fields[1], ",example.com");
    HOLDS(proxy_exempts(longer, NAME ":443"));
}

static void fuzz_proxy_reply(const struct input *input)
{
    struct error err = {0};
    CLEANUP(fd_close) int peer = -1;
    proxy_socket = socket_holding(input->bytes, &peer);
    CLEANUP(fd_close) int tunnel = proxy_tunnel("me:word@proxy.example.com:80", NAME ":443", &err);
    if (accepted(tunnel < 0 ? -1 : 0, &err))
        HOLDS(text_starts_with(input->fields[0], "HTTP/") && strstr(input->fields[0], " 2"));
}

/* An address has one spelling, whether a rule names it or a connection goes to it. */
static void fuzz_address(const struct input *input)
{
    struct endpoint endpoint;
    if (endpoint_from_socket(input->bytes.data, input->bytes.len, &endpoint) ||
        endpoint_parse(input->fields[0], 80, &endpoint)) {
        CLEANUP(string_free) char *text = endpoint_text(&endpoint);
        HOLDS(endpoint.port == 0 || is_normal_host(text));
        HOLDS(address_class_name(endpoint_class(&endpoint)));
    }
}

const struct parser parsers[] = {
    {'d', fuzz_dns},
    {'g', fuzz_greeting},
    {'e', fuzz_extensions},
    {'v', fuzz_proxy_variables},
    {'p', fuzz_proxy_reply},
    {'a', fuzz_address},
    {0},
};
