/* Reading and writing agents' settings, and taking the credentials out of them. */
#include "agents/scrub.h"
#include "agents/settings.h"
#include "base/formats/toml.h"
#include "tests/unit/support.h"

static void expect_json(json_t *value, const char *expected)
{
    CLEANUP(json_free) json_t *wanted = json_of(expected);
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, value);
    CHECK(json_equal(value, wanted), "%s, where %s was expected", buf_text(&text), expected);
}

TEST(toml_is_read_and_survives_being_written)
{
    static const char *const examples[][2] = {
        {"# c\n\na = 1_000 # c\nb.\"c.d\" = -1.5e3\n'e'=true",
         "{'a':1000,'b':{'c.d':-1500.0},'e':true}"},
        {"a = [0xff, 0o17, 0b11, +2,\n # c\n [ ],\n]", "{'a':[255,15,3,2,[]]}"},
        {"a = \"\\t\\u00e9\\\\\\\"\"\nb = 'C:\\x'\nc = \"\"",
         "{'a':'\\té\\\\\\\"','b':'C:\\\\x','c':''}"},
        {"a = \"\"\"\nx \\\n   y\n\"z\"\"\"\"\nb = '''\\\n'''",
         "{'a':'x y\\n\\\"z\\\"','b':'\\\\\\n'}"},
        {"[a.b]\nc = {d = 1, e.f = {}}\n[ a ]\ng = 2",
         "{'a':{'b':{'c':{'d':1,'e':{'f':{}}}},'g':2}}"},
        {"[[r]]\na = 1\n[r.s]\nb = 2\n[[r]]\n[\"/p\"]", "{'r':[{'a':1,'s':{'b':2}},{}],'/p':{}}"},
        {"a = 2027-01-03 02:00:00Z\nb = -inf", "{'a':'2027-01-03 02:00:00Z','b':'-inf'}"},
    };
    for (size_t i = 0; i < COUNT(examples); i++) {
        struct error err;
        CLEANUP(json_free) json_t *read = NULL;
        CLEANUP(json_free) json_t *again = NULL;
        CLEANUP(buf_done) struct buf written = {0};
        SUCCEEDS(toml_parse(examples[i][0], &read, &err));
        expect_json(read, examples[i][1]);
        settings_format("config.toml", read, &written);
        SUCCEEDS(toml_parse(buf_text(&written), &again, &err));
        expect_json(again, examples[i][1]);
    }
}

TEST(wrong_toml_is_refused_with_its_place)
{
    CLEANUP(string_free) char *brackets = repeated("[", 100000);
    CLEANUP(string_free) char *deep = xconcat("a = ", brackets);
    const char *const examples[][2] = {
        {"\na = b", "line 2, column 5"},
        {"a = 1\na = 2", "twice"},
        {"a = \"x\nb\"", "not closed"},
        {"a = \"C:\\Users\"", "backslash"},
        {"a = [1 2]", "comma"},
        {"a = 1 b = 2", "end of the line"},
        {"a = 1\n[a]", "no table"},
        {"[a]\n[[a]]", "no list"},
        {"[a", "bracket"},
        {"= 1", "a key"},
        {"a = 9223372036854775808", "a value"},
        {deep, "too deeply"},
        {"[a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a]\nb.b.b.b.b.b.b.b.b.b.b.b.b.b = 1",
         "too deeply"},
    };
    for (size_t i = 0; i < COUNT(examples); i++) {
        struct error err;
        json_t *read = NULL;
        FAILS(toml_parse(examples[i][0], &read, &err), ERR_USAGE, examples[i][1]);
    }
}

TEST(settings_lose_credentials_and_keep_the_rest)
{
    /* No second text means that nothing is removed. */
    static const char *const examples[][2] = {
        {"{'model':'claude-sonnet-4-5-20250929','max_tokens':9,'includeCoAuthoredBy':false}"},
        {"{'keybinds':{'leader':'ctrl+x'},'permission':{'read':{'*.env':'deny','*.key':'ask'}}}"},
        {"{'permissions':{'deny':['Bash(export TOKEN=*)'],'allow':['Bash(writ ask *)']}}"},
        {"{'mcp':{'a':{'command':['npx','@scope/server-filesystem'],'environment':{}}}}"},
        {"{'a':{'apiKey':'x','http_headers':{'A':'x'},'b':1},'clientSecret':'x'}", "{'a':{'b':1}}"},
        {"{'a':['postgres://me:x@db','ok','9f86d081884c7d659a2feaa0c55ad015']}", "{'a':['ok']}"},
        {"{'a':'123e4567-e89b-12d3-a456-426614174000','b':'PGPASSWORD=x psql'}", "{}"},
        {"{'m':{'a':{'url':'https://example.com/?k=x'},'b':{'url':'https://example.com/'}}}",
         "{'m':{'b':{'url':'https://example.com/'}}}"},
        {"{'m':{'a':{'command':'x','oauth':{'id':'x'}},'b':{'command':'writ','args':['mcp']}}}",
         "{'m':{}}"},
        {"{'h':[{'command':'\\\"/opt/a b/writ\\\" hook claude'},{'command':'rewrite x'}]}",
         "{'h':[{'command':'rewrite x'}]}"},
    };
    for (size_t i = 0; i < COUNT(examples); i++) {
        CLEANUP(json_free) json_t *settings = json_of(examples[i][0]);
        CLEANUP(strings_done) struct strings removed = {0};
        scrub_settings(settings, &removed);
        expect_json(settings, examples[i][examples[i][1] != NULL]);
        assert_int_equal(removed.count > 0, examples[i][1] != NULL);
    }
}

TEST(code_is_told_from_credentials)
{
    for (const char *const *text =
             LIST("token = read_token()", "curl -H \"Authorization: Bearer $TOKEN\"",
                  "API_TOKEN=$(pass show x)", "convertUtf8ToBase64String(x)",
                  "if token == 'eof':", "# ----------------------------------------",
                  "ssh://git@example.com/a", "pi = 3.14159265358979323846", "XMLHttpRequestUpload");
         *text; text++)
        CHECK(!scrub_finds_credential(*text), "%s", *text);
    for (const char *const *text =
             LIST("password = \"hunter2\"", "export SLACK_TOKEN=abc", "{\"api_key\": \"abc\"}",
                  "https://me:pw@example.com", "u=azgd3rj8qk2m7xw1vb5nc9hy4tp6le");
         *text; text++)
        CHECK(scrub_finds_credential(*text), "%s", *text);
}

TEST(nearly_every_random_key_is_found)
{
    static const char *const alphabets[] = {
        "0123456789abcdef", "0123456789abcdefghijklmnopqrstuvwxyz",
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"};
    struct dice dice = dice_new();
    size_t missed = 0;
    for (size_t i = 0; i < 3000; i++) {
        const char *alphabet = alphabets[i % COUNT(alphabets)];
        char key[33] = "";
        for (size_t j = 0; j + 1 < sizeof(key); j++)
            key[j] = alphabet[dice_roll(&dice, strlen(alphabet))];
        missed += !scrub_finds_credential(key);
    }
    CHECK(missed < 45, "%zu of 3000 were missed", missed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(toml_is_read_and_survives_being_written),
        cmocka_unit_test(wrong_toml_is_refused_with_its_place),
        cmocka_unit_test(settings_lose_credentials_and_keep_the_rest),
        cmocka_unit_test(code_is_told_from_credentials),
        cmocka_unit_test(nearly_every_random_key_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
