/* The decisions and parsers of egress. Nothing here opens a socket. */
#include "executor/egress/proxy.h"
#include "executor/egress/reach.h"
#include "executor/egress/wire/dns.h"
#include "executor/egress/wire/sni_check.h"
#include "tests/unit/family.h"

#define NAME "files.example.com"
#define BYTES(literal) ((struct span){literal, sizeof(literal) - 1})
#define MUTATIONS 20000

static struct endpoint at(const char *address)
{
    struct endpoint endpoint;
    CHECK(endpoint_parse(address, 80, &endpoint), "%s is no address", address);
    return endpoint;
}

TEST(addresses_have_classes)
{
    static const char *const members[] = {
        [ADDRESS_LOOPBACK] = "127.0.0.1,127.255.255.255,0.0.0.0,0.1.2.3,::1,::,::ffff:127.0.0.1,"
                             "64:ff9b::7f00:1,2002:7f00:1::",
        [ADDRESS_LINK_LOCAL] = "169.254.0.0,169.254.255.255,fe80::1,febf::1,::ffff:169.254.1.1,"
                               "64:ff9b::a9fe:101",
        [ADDRESS_PRIVATE] = "10.0.0.0,10.255.255.255,172.16.0.0,172.31.255.255,192.168.0.1,"
                            "100.64.0.0,100.127.255.255,168.63.129.16,fc00::1,fdff::1,fec0::1,"
                            "2002:c0a8:1::1",
        [ADDRESS_RESERVED] =
            "224.0.0.1,240.0.0.1,255.255.255.255,192.0.0.192,ff02::1,::2,::10.0.0.1,"
            "2001::1,64:ff9b:1::1,100::1",
        [ADDRESS_PUBLIC] =
            "1.0.0.0,9.255.255.255,11.0.0.0,100.63.255.255,100.128.0.0,126.255.255.255,"
            "128.0.0.0,169.253.255.255,169.255.0.0,172.15.255.255,172.32.0.0,"
            "192.169.0.0,223.255.255.255,2001:db8::1,64:ff9b::cb00:7101",
    };
    for (enum address_class kind = 0; kind < COUNT(members); kind++) {
        CLEANUP(strings_done) struct strings addresses = list_of(members[kind]);
        for (size_t i = 0; i < addresses.count; i++) {
            struct endpoint endpoint = at(addresses.items[i]);
            CHECK(endpoint_class(&endpoint) == kind, "%s is %s", addresses.items[i],
                  address_class_name(endpoint_class(&endpoint)));
        }
    }
}

static struct grant *grant_for(const char *parent_allows, struct wish wish)
{
    CLEANUP(family_free) struct family *family = family_new(NULL);
    if (parent_allows)
        family_add(family, "lead", (struct wish){.allow = parent_allows});
    family_add(family, "worker", wish);
    CLEANUP(json_free) json_t *json = grant_to_json(&family->chain, family->policy);
    struct grant *grant = NULL;
    struct error err;
    SUCCEEDS(grant_from_json(json, &grant, &err));
    return grant;
}

TEST(an_address_that_is_not_public_must_be_named_by_every_token)
{
    static const struct {
        const char *parent;
        struct wish wish;
        const char *address;
        enum effect by_name;
        enum effect by_itself;
    } cases[] = {
        {NULL, {.allow = "net:" NAME}, "203.0.113.1", EFFECT_ALLOW, EFFECT_DENY},
        {NULL, {.allow = "net:*"}, "203.0.113.1", EFFECT_ALLOW, EFFECT_ALLOW},
        {NULL,
         {.allow = "net:*", .deny = "net:203.0.113.1"},
         "203.0.113.1",
         EFFECT_DENY,
         EFFECT_DENY},
        {NULL, {.allow = "net:*"}, "10.0.0.1", EFFECT_DENY, EFFECT_DENY},
        {NULL, {.allow = "net:*:80"}, "127.0.0.1", EFFECT_DENY, EFFECT_DENY},
        {NULL, {.allow = "net:*"}, "169.254.1.1", EFFECT_DENY, EFFECT_DENY},
        {NULL, {.unlisted = "ask"}, "fd00::1", EFFECT_DENY, EFFECT_DENY},
        {NULL, {.allow = "net:10.0.0.1"}, "::ffff:10.0.0.1", EFFECT_ALLOW, EFFECT_ALLOW},
        {NULL, {.allow = "net:10.0.0.1:81"}, "10.0.0.1", EFFECT_DENY, EFFECT_DENY},
        {NULL, {.allow = "net:[fd00::1]:80"}, "fd00::1", EFFECT_ALLOW, EFFECT_ALLOW},
        {NULL, {.ask = "net:10.0.0.1"}, "10.0.0.1", EFFECT_ASK, EFFECT_ASK},
        {NULL, {.allow = "net:localhost:80"}, "::1", EFFECT_ALLOW, EFFECT_ALLOW},
        {NULL, {.allow = "net:localhost:80"}, "127.0.0.2", EFFECT_DENY, EFFECT_DENY},
        {NULL,
         {.allow = "net:localhost", .deny = "net:127.0.0.1:80"},
         "127.0.0.1",
         EFFECT_DENY,
         EFFECT_DENY},
        {NULL,
         {.allow = "net:127.0.0.1", .deny = "net:localhost"},
         "127.0.0.1",
         EFFECT_DENY,
         EFFECT_DENY},
        {"net:*", {.allow = "net:10.0.0.1"}, "10.0.0.1", EFFECT_DENY, EFFECT_DENY},
        {"net:10.0.0.1", {.allow = "net:10.0.0.1:80"}, "10.0.0.1", EFFECT_ALLOW, EFFECT_ALLOW},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(grant_free) struct grant *grant = grant_for(cases[i].parent, cases[i].wish);
        struct endpoint endpoint = at(cases[i].address);
        struct error why;
        CHECK(reach_address(grant, &endpoint, true, &why) == cases[i].by_name, "case %zu", i);
        CHECK(reach_address(grant, &endpoint, false, &why) == cases[i].by_itself, "case %zu", i);
    }
}

TEST(only_the_granted_addresses_of_a_name_are_kept)
{
    CLEANUP(grant_free)
    struct grant *grant = grant_for(NULL, (struct wish){.allow = "net:*", .ask = "net:10.0.0.2"});
    struct error why;
    struct addresses mixed = {{at("127.0.0.1"), at("10.0.0.2"), at("203.0.113.1"), at("10.0.0.1")},
                              4};
    assert_int_equal(reach_sift(grant, &mixed, &why), EFFECT_ALLOW);
    assert_int_equal(mixed.count, 1);
    expect_text(endpoint_text(&mixed.items[0]), "203.0.113.1:80");

    struct addresses asking = {{at("10.0.0.1"), at("10.0.0.2")}, 2};
    assert_int_equal(reach_sift(grant, &asking, &why), EFFECT_ASK);
    expect_text(endpoint_text(&asking.items[0]), "10.0.0.2:80");

    struct addresses inward = {{at("::1"), at("10.0.0.1")}, 2};
    assert_int_equal(reach_sift(grant, &inward, &why), EFFECT_DENY);
    assert_int_equal(inward.count, 0);
    assert_non_null(strstr(why.message, "writ token grant worker net:10.0.0.1:80"));
}

TEST(a_name_resolves_if_any_of_its_ports_may_be_reached)
{
    static const struct {
        const char *parent;
        struct wish wish;
        enum effect effect;
    } cases[] = {
        {NULL, {.allow = "net:other.example.com"}, EFFECT_DENY},
        {NULL, {.allow = "net:*.example.com:443"}, EFFECT_ALLOW},
        {NULL, {.allow = "net:" NAME, .deny = "net:*:22"}, EFFECT_ALLOW},
        {NULL, {.allow = "net:" NAME ":22", .deny = "net:*:22"}, EFFECT_DENY},
        {NULL, {.ask = "net:" NAME ":22"}, EFFECT_ASK},
        {"net:*:443", {.allow = "net:" NAME}, EFFECT_ALLOW},
        {"net:*:443", {.allow = "net:" NAME ":80"}, EFFECT_DENY},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(grant_free) struct grant *grant = grant_for(cases[i].parent, cases[i].wish);
        struct error why;
        CHECK(reach_name(grant, NAME, &why) == cases[i].effect, "case %zu", i);
    }
}

#define QUESTION "\5Files\7example\3com\0\0\1\0\1"
#define QUERY "id\1\0\0\1\0\0\0\0\0\1" QUESTION "an option"

static void expect_reply(const struct dns_query *query, const struct endpoint *address,
                         struct span expected)
{
    CLEANUP(buf_done) struct buf reply = {0};
    dns_reply(query, address, &reply);
    assert_int_equal(reply.len, expected.len);
    assert_memory_equal(reply.data, expected.data, expected.len);
}

TEST(a_query_is_answered_in_its_own_spelling)
{
    CLEANUP(dns_query_done) struct dns_query query = {0};
    assert_true(dns_parse(BYTES(QUERY), &query));
    assert_string_equal(query.name, NAME);
    struct endpoint address = at("198.18.0.1");
    expect_reply(
        &query, &address,
        BYTES("id\x85\x80\0\1\0\1\0\0\0\0" QUESTION "\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\xc6\x12\0\1"));
    expect_reply(&query, NULL, BYTES("id\x85\x83\0\1\0\0\0\0\0\0" QUESTION));
    query.wants_ipv4 = false;
    expect_reply(&query, &address, BYTES("id\x85\x80\0\1\0\0\0\0\0\0" QUESTION));

    struct dns_query other = {0};
    assert_false(dns_parse(BYTES("id\x81\0\0\1\0\0\0\0\0\0" QUESTION), &other));
    assert_false(dns_parse(BYTES("id\1\0\0\1\0\0\0\0\0\0\xc0\x0c\0\1\0\1"), &other));
    assert_true(dns_parse(BYTES("id\1\0\0\1\0\0\0\0\0\0\4a:80\0\0\1\0\1"), &other));
    assert_null(other.name);
}

static void add_counted(struct buf *out, size_t width, struct span bytes)
{
    while (width-- > 0)
        buf_add_char(out, (char)(bytes.len >> 8 * width));
    buf_add(out, bytes.data, bytes.len);
}

/* With an extension for each of the names, in records of `record_len` bytes. */
static struct buf hello_for(const char *names, size_t record_len)
{
    CLEANUP(strings_done) struct strings servers = list_of(names);
    CLEANUP(buf_done) struct buf extensions = {0};
    buf_add(&extensions, "\0\x17\0\0", 4);
    for (size_t i = 0; i < servers.count; i++) {
        char len = (char)strlen(servers.items[i]);
        buf_add(&extensions, (char[]){0, 0, 0, (char)(len + 5), 0, (char)(len + 3), 0}, 7);
        add_counted(&extensions, 2, span_of(servers.items[i]));
    }
    CLEANUP(buf_done) struct buf body = {0};
    buf_add(&body, (char[35]){3, 3}, 35);
    buf_add(&body, "\0\2\x13\1\1\0", 6);
    add_counted(&body, 2, buf_span(&extensions));
    CLEANUP(buf_done) struct buf handshake = {0};
    buf_add_char(&handshake, 1);
    add_counted(&handshake, 3, buf_span(&body));

    struct buf records = {0};
    for (size_t done = 0; done < handshake.len; done += record_len) {
        size_t left = handshake.len - done;
        buf_add_text(&records, "\x16\3\1");
        add_counted(&records, 2,
                    (struct span){handshake.data + done, left < record_len ? left : record_len});
    }
    return records;
}

/* No beginning of a greeting that is refused may pass. */
static void expect_greeting(struct span bytes, enum sni_check expected)
{
    struct error why;
    CHECK(sni_check_judge(bytes, false, NAME, &why) == expected, "%s", bytes.data);
    while (expected == SNI_CHECK_REFUSED && bytes.len-- > 0)
        CHECK(sni_check_judge(bytes, false, NAME, &why) != SNI_CHECK_PASSED, "%zu bytes",
              bytes.len);
}

TEST(a_tls_server_name_must_be_the_host)
{
    static const struct {
        const char *names;
        enum sni_check greeting;
    } cases[] = {
        {NAME, SNI_CHECK_PASSED},          {"FILES.example.com.", SNI_CHECK_PASSED},
        {NULL, SNI_CHECK_PASSED},          {"other.example.com", SNI_CHECK_REFUSED},
        {NAME ".test", SNI_CHECK_REFUSED}, {NAME ",other.example.com", SNI_CHECK_REFUSED},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        for (size_t record_len = 1; record_len < 500; record_len *= 7) {
            CLEANUP(buf_done) struct buf hello = hello_for(cases[i].names, record_len);
            expect_greeting(buf_span(&hello), cases[i].greeting);
        }
    }
    const struct span overlooked[] = {BYTES(""), BYTES("\x16\3\0\0\0"),
                                      BYTES("\x15\2\0\0\2\1\x5a")};
    for (size_t i = 0; i < 2 * COUNT(overlooked); i++) {
        CLEANUP(buf_done) struct buf hello = hello_for("other.example.com", 100);
        CLEANUP(buf_done) struct buf all = {0};
        hello.data[1] = (char)(3 - i % 2);
        buf_add(&all, overlooked[i / 2].data, overlooked[i / 2].len);
        buf_add(&all, hello.data, hello.len);
        expect_greeting(buf_span(&all), SNI_CHECK_REFUSED);
    }
    expect_greeting(BYTES("\x15\3\1\0\2\1\0"), SNI_CHECK_REFUSED);
    expect_greeting(BYTES("\x16\3\1\0\5\1\0\0\1x"), SNI_CHECK_REFUSED);
}

TEST(an_http_request_must_be_for_the_host_and_other_protocols_pass)
{
    static const struct {
        const char *text;
        enum sni_check greeting;
    } cases[] = {
        {"GET / HTTP/1.1\r\nHost: " NAME ":8080\r\n\r\nHost: body\r\n", SNI_CHECK_PASSED},
        {"GET http://" NAME "/a HTTP/1.0\n\n", SNI_CHECK_PASSED},
        {"GET /?to=http://a.test/ HTTP/1.0\n\n", SNI_CHECK_PASSED},
        {"GET / HTTP/1.1\r\nHost: " NAME "\r\n", SNI_CHECK_INCOMPLETE},
        {"POST / HTTP/1.1\r\nHost: " NAME "\r\nhOST :a.test\r\n\r\n", SNI_CHECK_REFUSED},
        {"GET http://" NAME "@a.test/ HTTP/1.1\r\n\r\n", SNI_CHECK_REFUSED},
        {"CONNECT a.test:443 HTTP/1.1\r\n\r\n", SNI_CHECK_REFUSED},
        {"GET key\r\n", SNI_CHECK_PASSED},
        {"\r\nPROPFIND / HTTP/1.1\r\nHost: " NAME "\r\n\r\n", SNI_CHECK_PASSED},
        {"\r\nPROPFIND / HTTP/1.1\r\nHost: a.test\r\n\r\n", SNI_CHECK_REFUSED},
        {"get  http://a.test/\thttp/1.1\r\n\r\n", SNI_CHECK_REFUSED},
        {"GET http://a.test/\r\n", SNI_CHECK_REFUSED},
        {"GET / HTTP/1.1\r\nA: b\r\n \r\nHost: a.test\r\n\r\n", SNI_CHECK_REFUSED},
        {"GET / HTTP/1.1\r\nA: b\rHost: a.test\r\n\r\n", SNI_CHECK_REFUSED},
        {"GET / HTTP/1.1\rHost: a.test\r\n\r\n", SNI_CHECK_REFUSED},
        {"PING", SNI_CHECK_UNDECIDED},
        {"SSH-2.0-a b\r\n", SNI_CHECK_PASSED},
        {"{\"id\": 1}", SNI_CHECK_PASSED},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_greeting(span_of(cases[i].text), cases[i].greeting);
    expect_greeting(BYTES("\x16\3\0\0\0\1"), SNI_CHECK_PASSED);

    struct error why;
    assert_int_equal(sni_check_judge(span_of("GET / HTTP/1.1\nHost: a.test"), true, NAME, &why),
                     SNI_CHECK_REFUSED);
    assert_int_equal(sni_check_judge(span_of("G"), true, NAME, &why), SNI_CHECK_PASSED);
    CLEANUP(string_free) char *endless = repeated("GET ", SNI_CHECK_MAX_BYTES / 4);
    assert_int_equal(sni_check_judge(span_of(endless), false, NAME, &why), SNI_CHECK_REFUSED);
}

/* Each input has an allocation of its own size, so that the sanitizers see a read past it. */
TEST(damaged_input_always_gets_an_answer)
{
    struct dice dice = dice_new();
    CLEANUP(buf_done) struct buf hello = hello_for(NAME, 40);
    const struct span seeds[] = {buf_span(&hello), BYTES(QUERY),
                                 BYTES("GET http://" NAME "/ HTTP/1.1\r\nHost: " NAME "\r\n\r\n")};
    for (int round = 0; round < MUTATIONS; round++) {
        struct span input = PICK(&dice, seeds);
        input.len -= dice_roll(&dice, 2) * dice_roll(&dice, input.len);
        CLEANUP(string_free) char *copy = memcpy(xcalloc(input.len, 1), input.data, input.len);
        for (size_t left = dice_roll(&dice, 4); left > 0; left--)
            copy[dice_roll(&dice, input.len)] = (char)dice_roll(&dice, 256);
        input.data = copy;

        struct error why;
        assert_int_not_equal(sni_check_judge(input, true, NAME, &why), SNI_CHECK_INCOMPLETE);
        CLEANUP(dns_query_done) struct dns_query query = {0};
        assert_true(!dns_parse(input, &query) || query.asked.len <= input.len);
    }
}

TEST(proxy_variables_are_read_as_other_tools_read_them)
{
    assert_true(proxy_exempts("a.test, example.com", NAME ":443"));
    assert_true(proxy_exempts("*.example.com:443", NAME ":443"));
    assert_true(proxy_exempts("*", "203.0.113.1:80"));
    assert_true(proxy_exempts("203.0.113.1", "203.0.113.1:80"));
    assert_false(proxy_exempts("ample.com,example.com:80,,.", NAME ":443"));
    const char *ranges =
        "10.0.0.0/8, 172.16.0.0/12,fd00::/8,2001:db8::1,192.0.2.0/33,192.0.2.0/x,/";
    const char *const direct[] = {"10.9.8.7:5432", "172.31.0.1:80", "[fd12::1]:80",
                                  "[2001:db8::1]:80"};
    const char *const proxied[] = {"11.0.0.1:80", "172.32.0.1:80", "[2001:db8::2]:80",
                                   "192.0.2.0:80"};
    for (size_t i = 0; i < COUNT(direct); i++) {
        assert_true(proxy_exempts(ranges, direct[i]));
        assert_false(proxy_exempts(ranges, proxied[i]));
    }
    assert_false(proxy_exempts("0.0.0.0/0", NAME ":443"));
    assert_false(proxy_exempts("::/0", "10.0.0.1:80"));

    struct error err;
    CLEANUP(proxy_done) struct proxy proxy = {0};
    SUCCEEDS(proxy_parse("HTTP://me:p%40ss@[::1]:3128/", &proxy, &err));
    assert_string_equal(proxy.host, "::1");
    assert_int_equal(proxy.port, 3128);
    assert_string_equal(proxy.credentials, "bWU6cEBzcw==");
    proxy_done(&proxy);
    SUCCEEDS(proxy_parse("proxy.example.com", &proxy, &err));
    assert_int_equal(proxy.port, 80);
    FAILS(proxy_parse("socks5://me:secret@a.test", &proxy, &err), ERR_USAGE, "must be http://");
    assert_null(strstr(err.message, "secret"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_have_classes),
        cmocka_unit_test(an_address_that_is_not_public_must_be_named_by_every_token),
        cmocka_unit_test(only_the_granted_addresses_of_a_name_are_kept),
        cmocka_unit_test(a_name_resolves_if_any_of_its_ports_may_be_reached),
        cmocka_unit_test(a_query_is_answered_in_its_own_spelling),
        cmocka_unit_test(a_tls_server_name_must_be_the_host),
        cmocka_unit_test(an_http_request_must_be_for_the_host_and_other_protocols_pass),
        cmocka_unit_test(damaged_input_always_gets_an_answer),
        cmocka_unit_test(proxy_variables_are_read_as_other_tools_read_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
