/* A server's URL. Nothing here connects. */
#include "client/address.h"
#include "tests/unit/support.h"

TEST(only_loopback_goes_without_tls)
{
    static const char *const taken[][2] = {
        {"http://LOCALHOST:80/", "http://127.0.0.1:80"},
        {"http://127.1.2.3:80", "http://127.1.2.3:80"},
        {"http://[::1]:80", "http://[::1]:80"},
        {"https://example.com", "https://example.com:443"},
    };
    static const char *const refused[] = {"http://example.com:80", "http://192.0.2.1:80",
                                          "http://127.0.0.1.example.com:80",
                                          "http://[2001:db8::1]:80"};
    struct error err;
    for (size_t i = 0; i < COUNT(taken); i++) {
        CLEANUP(address_done) struct address address = {0};
        SUCCEEDS(address_parse(taken[i][0], &address, &err));
        assert_string_equal(address.url, taken[i][1]);
    }
    for (size_t i = 0; i < COUNT(refused); i++) {
        CLEANUP(address_done) struct address address = {0};
        FAILS(address_parse(refused[i], &address, &err), ERR_USAGE, "only on loopback");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_loopback_goes_without_tls)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
