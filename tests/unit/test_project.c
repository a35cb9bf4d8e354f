/* Reading writ.json, and its trust. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "project/trust.h"
#include "tests/unit/support.h"

#define EXAMPLE                                                                        \
    "{\"setup\": {\"command\": \"npm ci\", \"allow\": [\"net:example.com\"],\n"        \
    "  \"inputs\": [\"./package-lock.json\", \"**/package.json\"]}, // a comment\n"    \
    " \"check\": \"npm test\", \"share\": [\"target/\"], \"env\": {\"A\": \"b=c\"},\n" \
    " \"allow\": [\"net:localhost:5432\"], \"ask\": \"exec:git push *\",\n"            \
    " \"deny\": [\"read:customers/**\"],}\n"

static void expect_list(const struct strings *list, const char *expected)
{
    expect_text(strings_join(list, ","), expected);
}

TEST(every_field_is_read)
{
    struct error err;
    CLEANUP(project_done) struct project project = {0};
    SUCCEEDS(project_parse("writ.json", span_of("\xef\xbb\xbf" EXAMPLE), &project, &err));
    assert_string_equal(project.setup.command, "npm ci");
    expect_list(&project.setup.allow, "net:example.com");
    expect_list(&project.setup.inputs, "package-lock.json,**/package.json");
    assert_string_equal(project.check, "npm test");
    expect_list(&project.share, "target");
    expect_list(&project.env, "A=b=c");
    expect_list(&project.allow, "net:localhost:5432");
    expect_list(&project.ask, "exec:git push *");
    expect_list(&project.deny, "read:customers/**");

    assert_true(project_paths_match(&project.setup.inputs, "web/package.json"));
    assert_true(project_paths_match(&project.share, "target/debug"));
    assert_false(project_paths_match(&project.share, "web/target"));
    assert_false(project_paths_match(&project.setup.inputs, "web/.git/package.json"));
}

TEST(a_fault_has_its_place_and_cause)
{
    static const char *const cases[][2] = {
        {"{\n \"alow\": []}", "line 2, column 2: unknown field \"alow\" (did you mean \"allow\"?)"},
        {"{\"deny\": [],\n \"deny\": []}", "line 2, column 7: duplicate object key"},
        {"{\"check\": 1}", "line 1, column 2: \"check\" must be a string"},
        {"{\"check\": \" \"}", "line 1, column 2: \"check\" is empty"},
        {"{\"setup\": \"make\"}", "line 1, column 2: \"setup\" must be an object"},
        {"{\"setup\": {}}", "line 1, column 11: \"command\" is missing"},
        {"{\"deny\": [\"read:a\",\n \"reed:b\"]}", "line 2, column 2: right \"reed:b\""},
        {"{\"share\": [\"a\", \"a/../..\"]}", "column 17: \"a/../..\": a path cannot hold \"..\""},
        {"{\"share\": \"/etc\"}", "is relative to the repository's root"},
        {"{\"share\": \"~/.ssh\"}", "is relative to the repository's root"},
        {"{\"share\": \".\"}", "too much of the checkout"},
        {"{\"share\": \"sub/.GIT/hooks\"}", "cannot name .git"},
        {"{\"share\": \"{a,b}\"}", "braces are no wildcard"},
        {"{\"env\": {\"A\": \"\", \"HOME\": \"/\"}}", "column 19: Writ sets HOME itself"},
        {"{\"env\": {\"WRIT_URL\": \"\"}}", "Writ sets WRIT_URL itself"},
        {"{\"env\": {\"A=B\": \"\"}}", "is not a variable's name"},
        {"{\"env\": {\"PORT\": 80}}", "column 10: \"PORT\" must be a string"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error err;
        CLEANUP(project_done) struct project project = {0};
        FAILS(project_parse("writ.json", span_of(cases[i][0]), &project, &err), ERR_USAGE,
              cases[i][1]);
    }
}

static void expect_trust(const char *checkout, enum project_trust trust)
{
    struct error err;
    CLEANUP(project_done) struct project project = {0};
    SUCCEEDS(project_load(checkout, "home", &project, &err));
    assert_int_equal(project.trust, trust);
    assert_int_equal(project_needs_trust(&project), trust == PROJECT_TRUSTED);
    assert_int_equal(project.withholds, trust == PROJECT_UNTRUSTED || trust == PROJECT_CHANGED);
    expect_list(&project.deny, trust == PROJECT_ABSENT ? "" : "read:customers/**");
}

TEST(trust_is_for_one_content_in_one_checkout)
{
    struct error err;
    SUCCEEDS(mkdir("one", 0700) | mkdir("other", 0700));
    expect_trust("one", PROJECT_ABSENT);
    SUCCEEDS(file_replace("one/writ.json", span_of(EXAMPLE), FILE_CACHED, &err));
    SUCCEEDS(file_replace("other/writ.json", span_of(EXAMPLE), FILE_CACHED, &err));
    expect_trust("one", PROJECT_UNTRUSTED);
    SUCCEEDS(trust_give("one", "home", span_of(EXAMPLE), &err));
    expect_trust("one", PROJECT_TRUSTED);
    expect_trust("other", PROJECT_UNTRUSTED);
    SUCCEEDS(file_replace("one/writ.json", span_of(EXAMPLE " "), FILE_CACHED, &err));
    expect_trust("one", PROJECT_CHANGED);
    SUCCEEDS(trust_withdraw("one", "home", &err));
    expect_trust("one", PROJECT_UNTRUSTED);
    FAILS(trust_withdraw("one", "home", &err), ERR_NOT_FOUND, "is trusted for one");
}

TEST(only_a_regular_file_of_bounded_size_is_read)
{
    struct error err;
    CLEANUP(project_done) struct project project = {0};
    SUCCEEDS(file_replace("target.json", span_of("{}"), FILE_CACHED, &err));
    SUCCEEDS(symlink("target.json", "writ.json"));
    FAILS(project_load(".", "home", &project, &err), ERR_USAGE, "is a symbolic link");
    SUCCEEDS(unlink("writ.json") | mkfifo("writ.json", 0600));
    FAILS(project_load(".", "home", &project, &err), ERR_USAGE, "is not a regular file");
    CLEANUP(string_free) char *blanks = repeated(" ", PROJECT_MAX_BYTES + 1);
    SUCCEEDS(file_replace("writ.json", span_of(blanks), FILE_CACHED, &err));
    FAILS(project_load(".", "home", &project, &err), ERR_TOO_LARGE, "limit of 65536 bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_is_read),
        cmocka_unit_test(a_fault_has_its_place_and_cause),
        cmocka_unit_test(trust_is_for_one_content_in_one_checkout),
        cmocka_unit_test(only_a_regular_file_of_bounded_size_is_read),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
