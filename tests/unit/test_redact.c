#include "base/redact.h"
#include "tests/unit/support.h"

/* In halves, so that no scanner takes this file for a leak. */
#define TAIL "0123456789abcdefABCDEF"

static void expect_redaction(const char *previous, const char *text, const char *expected)
{
    CLEANUP(buf_done) struct buf out = {0};
    redact_text(&out, previous, text);
    assert_string_equal(buf_text(&out), expected);
}

static void known_shapes_go(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"echo eyJ" TAIL ".eyJ" TAIL "." TAIL " > t", "echo [redacted] > t"},
        {"get /?a=Bearer%20eyJ" TAIL ".eyJ" TAIL "." TAIL, "get /?a=Bearer%20[redacted]"},
        {"printf 'a\\neyJ" TAIL ".eyJ" TAIL "." TAIL "'", "printf 'a\\n[redacted]'"},
        {"A=sk-ant-" TAIL ";B='ghp_" TAIL "'", "A=[redacted];B='[redacted]'"},
        {"aws --id AKIA"
         "ABCDEFGHIJKLMNOP",
         "aws --id [redacted]"},
        {"git clone https://me:p%40ss@example.com/r",
         "git clone https://me:[redacted]@example.com/r"},
        {"git clone https://ghp_" TAIL ":x-oauth-basic@example.com/r",
         "git clone https://[redacted]:[redacted]@example.com/r"},
        {"KEY-----\neyJ" TAIL ".eyJ" TAIL "." TAIL, "KEY-----\n[redacted]"},
        {"curl -H 'Authorization: Bearer abc.def'", "curl -H 'Authorization: Bearer [redacted]'"},
        {"curl -H \"Authorization: token abc\"", "curl -H \"Authorization: token [redacted]\""},
        {"curl -H 'X-Api-Key: abc' x", "curl -H 'X-Api-Key: [redacted]' x"},
        {"PGPASSWORD='a!b' DB_TOKEN=c/d= psql", "PGPASSWORD='[redacted]' DB_TOKEN=[redacted] psql"},
        {"login --password abc --api-key=def", "login --password [redacted] --api-key=[redacted]"},
        {"get '/x?access_token=abc&y=1'", "get '/x?access_token=[redacted]&y=1'"},
        {"{\"password\": \"abc\"}", "{\"password\": \"[redacted]\"}"},
        {"PRIVATE KEY-----\n" TAIL "\n" TAIL "\n-----END",
         "PRIVATE KEY-----\n[redacted]\n[redacted]\n-----END"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_redaction(NULL, cases[i][0], cases[i][1]);
    expect_redaction("--password", "abc", "[redacted]");
}

static void the_rest_stays(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "",
        "writ run --token-file web.jwt --allow secret:api",
        "git checkout sk-learn-migration-notes-draft",
        "no right of token 0123456789abcdef01234567 allows it",
        "cat src/SurveyJournalEntryViewModel.java",
        "curl http://localhost:8080/a@b",
        "TOKEN=$(cat file) SECRET= make --token --force",
        "TOKEN=`reboot` caf\xc3\xa9 \xff",
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_redaction(NULL, cases[i], cases[i]);
    expect_redaction("token", "mint", "mint");
}

static void no_command_can_hide_in_a_secret(void **state)
{
    (void)state;
    expect_redaction(NULL, "echo \"TOKEN='a\"; rm -r x; echo \"'\"",
                     "echo \"TOKEN='[redacted]\"; rm -r x; echo \"'\"");
    expect_redaction(NULL, "TOKEN=a|sh&&b\nc", "TOKEN=[redacted]|sh&&b\nc");
    expect_redaction(NULL, "# KEY-----\nreboot\n", "# KEY-----\nreboot\n");
    expect_redaction("--token", "a; reboot", "[redacted]; reboot");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_shapes_go),
        cmocka_unit_test(the_rest_stays),
        cmocka_unit_test(no_command_can_hide_in_a_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
