/* What admins run on a policy: lint, edits, expected decisions and explanations. */
#include "policy/decide/explanation.h"
#include "policy/tools/edit.h"
#include "policy/tools/expectations.h"
#include "policy/tools/lint.h"
#include "tests/unit/family.h"

#define RULE(effect, actor, action, resource, more)                                        \
    "{'effect':'" effect "','actor':" actor ",'action':'" action "','resource':'" resource \
    "'" more "}"
#define TESTS(members) "{'tests':[{" members ",'expect':'allow'}]}"

static void expect_finding(const struct policy *policy, const char *words)
{
    CLEANUP(json_free) json_t *result = lint_policy(policy, LINT_STEPS);
    const json_t *findings = json_object_get(result, "findings");
    const char *message = json_peek_text(json_array_get(findings, 0), "message");
    CHECK(json_array_size(findings) == (words != NULL) && (!words || strstr(message, words)),
          "%zu findings, and the first is \"%s\"", json_array_size(findings), message);
}

TEST(lint_judges_a_set_by_all_its_members)
{
#define HOSTS(second)                                           \
    "{'sets':{'hosts':['a.example.com','" second                \
    "']},'rules':[" RULE("deny", "'*'", "net", "*.example.com", \
                         "") "," RULE("allow", "'*'", "net", "@hosts", "") "]}"
    static const char *const cases[][2] = {
        {HOSTS("b.example.com"), "allow net:@hosts is shadowed"},
        {HOSTS("b.example.org"), NULL},
        {"{'sets':{'none':[]},'rules':[" RULE("deny", "'@none'", "net", "*", "") "]}",
         "its sets of actors are empty"},
        /* The set leaves out find's dangerous options, which the second rule allows. */
        {"{'rules':[" RULE("allow", "'*'", "exec", "@safe", "") "," RULE("allow", "'*'", "exec",
                                                                         "find . -delete", "") "]}",
         NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(family_free) struct family *family = family_new(cases[i][0]);
        expect_finding(family->policy, cases[i][1]);
    }
}

#define DENY_NET(hosts) "{'effect':'deny','actor':'*','action':'net','resource':" hosts "}"

TEST(a_difference_leaves_out_what_an_unchanged_rule_still_says)
{
    CLEANUP(json_free)
    json_t *from = json_of(
        "{'rules':[" DENY_NET("'a'") "," DENY_NET("['a','b','z']") "," DENY_NET("'z'") "]}");
    CLEANUP(json_free)
    json_t *to = json_of("{'rules':[" DENY_NET("'a'") "," DENY_NET("'c'") "," DENY_NET(
        "'z'") "," DENY_NET("'z'") "]}");
    CLEANUP(json_free) json_t *changes = edit_difference(from, to);
    assert_int_equal(json_array_size(changes), 2);
    assert_string_equal(json_peek_text(json_array_get(changes, 0), "text"), "deny net:b to *");
    assert_string_equal(json_peek_text(json_array_get(changes, 0), "change"), "removed");
    assert_string_equal(json_peek_text(json_array_get(changes, 1), "text"), "deny net:c to *");
    assert_int_equal(json_integer_value(json_object_get(json_array_get(changes, 1), "rule")), 2);
}

TEST(lint_knows_which_files_and_repositories_a_rule_spares)
{
#define PAIR(first, second)                                                                     \
    "{'rules':[" RULE("deny", "'*'", "read", "a", first) "," RULE("deny", "'*'", "read", "a/b", \
                                                                  second) "]}"
    static const char *const cases[][2] = {
        {PAIR("", ",'repo':'/a'"), "read:a/b is redundant"},
        {PAIR(",'repo':'/a'", ""), NULL},
        {PAIR(",'repo':['/a','/b']", ",'repo':'/a/'"), "read:a/b is redundant"},
        {PAIR(",'repo':'/a'", ",'except_repo':'/b'"), NULL},
        {PAIR(",'except_repo':'/a'", ",'repo':'/b'"), "read:a/b is redundant"},
        {PAIR(",'except_repo':'/a'", ",'repo':'/a'"), NULL},
        {PAIR(",'except_repo':'/a'", ",'except_repo':['/a','/b']"), "read:a/b is redundant"},
        {PAIR(",'except_repo':'/a'", ",'except_repo':'/b'"), NULL},
        {PAIR("", ",'files':'personal'"), "read:a/b is redundant"},
        {PAIR(",'files':'personal'", ""), NULL},
        {"{'rules':[" RULE("deny", "'*'", "write", "@obeyed-files",
                           "") "," RULE("deny", "'*'", "write", ".vscode", "") "]}",
         NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(family_free) struct family *family = family_new(cases[i][0]);
        expect_finding(family->policy, cases[i][1]);
    }
}

TEST(lint_keeps_a_deny_that_alone_sees_through_options)
{
#define BESIDE_FORCE(first)                                                             \
    "{'rules':[" RULE("deny", "'*'", "exec", first, "") "," RULE("deny", "'*'", "exec", \
                                                                 "git push --force *", "") "]}"
    static const char *const cases[][2] = {
        {BESIDE_FORCE("git push *"), "is redundant"},
        {BESIDE_FORCE("*--force*"), NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(family_free) struct family *family = family_new(cases[i][0]);
        expect_finding(family->policy, cases[i][1]);
    }
}

TEST(the_managed_policy_is_named_by_lint_and_by_refusals)
{
    CLEANUP(family_free)
    struct family *managed = family_new("{'rules':[" RULE("deny", "'*'", "net", "*", "") "]}");
    CLEANUP(family_free)
    struct family *family = family_new("{'rules':[" RULE("allow", "'*'", "net", "*", "") "]}");
    expect_finding(family->policy, NULL);
    policy_set_managed(family->policy, managed->policy);
    expect_finding(family->policy, "rule 1 of the managed policy says deny net:*");

    family_add(family, "web", (struct wish){.allow = "tool:*"});
    assert_string_equal(family_decide(family, "tool:Skill").rule, "no rule of the managed policy");
}

TEST(a_rule_is_found_and_removed_in_any_spelling_and_keeps_its_exceptions)
{
    struct error err;
    CLEANUP(json_free)
    json_t *rules = json_of("[" RULE("deny", "'*'", "net", "*", "") "," RULE(
        "deny", "['a*','b*']", "read", "./src/**", ",'except':['a1','b1']") "]");
    CLEANUP(json_free) json_t *unwanted = json_of(RULE("deny", "'a*'", "read", "src", ""));
    assert_int_equal(edit_find(rules, json_array_get(rules, 1)), 2);
    assert_int_equal(edit_find(rules, unwanted), 0);

    CLEANUP(written_rule_done) struct written_rule clause = {0};
    SUCCEEDS(written_rule_from_json(unwanted, &clause, &err));
    assert_true(edit_remove(rules, &clause));
    assert_false(edit_remove(rules, &clause));

    CLEANUP(written_rule_done) struct written_rule left = {0};
    struct buf text = {0};
    SUCCEEDS(written_rule_from_json(json_array_get(rules, 1), &left, &err));
    edit_describe(&left, &text);
    expect_text(buf_take(&text), "deny read:./src/** to b* except a1, b1");
}

TEST(an_expected_commit_also_needs_write)
{
    struct error err;
    CLEANUP(family_free) struct family *family = family_new(NULL);
    CLEANUP(json_free)
    json_t *tests = json_of(TESTS("'action':'commit','resource':['src/a','.vscode/tasks.json']"));
    CLEANUP(json_free) json_t *result = NULL;
    SUCCEEDS(expectations_run(tests, family->policy, &result, &err));
    assert_int_equal(json_integer_value(json_object_get(result, "passed")), 1);
    const json_t *failure = json_array_get(json_object_get(result, "failures"), 0);
    assert_non_null(strstr(json_peek_text(failure, "reason"), "denies write:**/.vscode"));
}

TEST(wrong_expectations_name_their_fault)
{
    static const char *const cases[][2] = {
        {"{'home':1,'tests':[]}", "\"home\""},
        {"{'home':'me','tests':[]}", "an absolute path"},
        {TESTS("'actor':'a b','action':'net','resource':'a'"), "not an actor's name"},
        {TESTS("'action':'run','resource':'a'"), "test 1: unknown action"},
        {TESTS("'action':'net','resource':['a','*']"), "test 1: "},
    };
    CLEANUP(family_free) struct family *family = family_new(NULL);
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error err;
        json_t *result = NULL;
        CLEANUP(json_free) json_t *tests = json_of(cases[i][0]);
        FAILS(expectations_run(tests, family->policy, &result, &err), ERR_USAGE, cases[i][1]);
    }
}

TEST(allowed_parts_do_not_crowd_a_refusal_out_of_an_explanation)
{
    CLEANUP(family_free) struct family *family = family_new(NULL);
    family_add(family, "web", (struct wish){.allow = "exec:make"});
    CLEANUP(json_free) json_t *parts = json_array();
    struct explanation explanation = {.parts = parts};
    family->chain.explanation = &explanation;

    struct error err;
    CLEANUP(string_free) char *allowed = repeated("make; ", EXPLANATION_MAX_PARTS + 3);
    CLEANUP(string_free) char *line = xasprintf("%scurl", allowed);
    FAILS(chain_require(&family->chain, family->policy, ACTION_EXEC, line, &err), ERR_DENIED,
          "curl");
    assert_int_equal(explanation.omitted, 3);
    assert_string_equal(json_peek_text(json_array_get(parts, EXPLANATION_MAX_PARTS), "resource"),
                        "curl");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lint_judges_a_set_by_all_its_members),
        cmocka_unit_test(a_difference_leaves_out_what_an_unchanged_rule_still_says),
        cmocka_unit_test(lint_knows_which_files_and_repositories_a_rule_spares),
        cmocka_unit_test(lint_keeps_a_deny_that_alone_sees_through_options),
        cmocka_unit_test(the_managed_policy_is_named_by_lint_and_by_refusals),
        cmocka_unit_test(a_rule_is_found_and_removed_in_any_spelling_and_keeps_its_exceptions),
        cmocka_unit_test(an_expected_commit_also_needs_write),
        cmocka_unit_test(wrong_expectations_name_their_fault),
        cmocka_unit_test(allowed_parts_do_not_crowd_a_refusal_out_of_an_explanation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
