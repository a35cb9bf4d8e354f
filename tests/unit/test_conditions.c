/* A rule's `when`, and that what is missing never gives more. */
#include "policy/tools/lint.h"
#include "tests/unit/family.h"

#define WHEN(effect, when) \
    "{'effect':'" effect "','actor':'*','action':'write','resource':'a','when':'" when "'}"
#define ALWAYS(effect) "{'effect':'" effect "','actor':'*','action':'write','resource':'a'}"
#define RULES(list) "{'rules':[" list "]}"

TEST(comparisons_are_true_false_or_unknown)
{
    static const struct {
        const char *text;
        enum truth truth;
    } cases[] = {
        {"resource.properties.owner == subject.id", TRUTH_TRUE},
        {"resource.properties.owner!='ann'", TRUTH_FALSE},
        {"subject.id == \"ann and bob\"", TRUTH_FALSE},
        {"context.n == 7.0 and context.n <= 7 and context.n >= 7", TRUTH_TRUE},
        {"context.n > -1 and 8 > context.n and context.n < 7.5", TRUTH_TRUE},
        {"context.n < 7", TRUTH_FALSE},
        {"context.big == 9007199254740992", TRUTH_FALSE},
        {"context.deep.yes == true", TRUTH_TRUE},
        {"context.deep.yes == false", TRUTH_FALSE},
        {"'editor' in subject.properties.roles", TRUTH_TRUE},
        {"'editor' not in subject.properties.roles", TRUTH_FALSE},
        {"subject.id in ['bob', 'ann']", TRUTH_TRUE},
        {"subject.id not in ['bob']", TRUTH_TRUE},
        {"subject.id in context.empty", TRUTH_FALSE},
        {"context.gone == 1 and context.n == 1", TRUTH_FALSE},
        {"context.gone == 1 and context.n == 7", TRUTH_UNKNOWN},
        {"context.gone == context.lost", TRUTH_UNKNOWN},
        {"context.gone != 'x'", TRUTH_UNKNOWN},
        {"context.null != 'x'", TRUTH_UNKNOWN},
        {"context.null == context.null", TRUTH_UNKNOWN},
        {"context.gone not in context.empty", TRUTH_UNKNOWN},
        {"'x' not in context.gone", TRUTH_UNKNOWN},
        {"'x' not in subject.id", TRUTH_UNKNOWN},
        {"context.n != '7'", TRUTH_UNKNOWN},
        {"context.n not in ['7']", TRUTH_UNKNOWN},
        {"subject.id < 1", TRUTH_UNKNOWN},
        {"subject.properties.roles != 'editor'", TRUTH_UNKNOWN},
        {"context.n.deeper == 1", TRUTH_UNKNOWN},
    };
    CLEANUP(json_free)
    json_t *attributes = json_of("{'subject':{'id':'ann','properties':{'roles':['editor']}},"
                                 "'resource':{'properties':{'owner':'ann'}},"
                                 "'context':{'n':7,'big':9007199254740993,'null':null,'empty':[],"
                                 "'deep':{'yes':true}}}");
    CLEANUP(conditions_done) struct conditions owner = {0};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error err;
        const struct condition *condition = NULL;
        SUCCEEDS(conditions_add(&owner, cases[i].text, &condition, &err));
        CHECK(condition_test(condition, attributes) == cases[i].truth, "%s", cases[i].text);
        CHECK(condition_test(condition, NULL) == TRUTH_UNKNOWN, "%s", cases[i].text);
    }
}

TEST(a_wrong_condition_says_what_was_expected)
{
    static const char *const cases[][2] = {
        {"", "at the end"},
        {"resource.owner == subject.id", "resource.properties.NAME"},
        {"subject.id == ann", "'text' in quotes"},
        {"subject.id == 'ann", "'text' in quotes"},
        {"subject.id == null", "'text' in quotes"},
        {"context. == 1", "an attribute"},
        {"subject.id = 'ann'", "expected =="},
        {"subject.id", "expected =="},
        {"1 == 1", "an attribute on one side"},
        {"context.n < '3'", "a number beside"},
        {"context.n in 3", "a list after"},
        {"context.n == [3]", "a list after"},
        {"context.n in [3", "a comma or ]"},
        {"context.n in []", "a number, true"},
        {"context.n == 1 or context.n == 2", "write two rules"},
        {"context.n == 1 and ", "at the end"},
    };
    struct error err;
    const struct condition *condition = NULL;
    CLEANUP(conditions_done) struct conditions owner = {0};
    for (size_t i = 0; i < COUNT(cases); i++)
        FAILS(conditions_add(&owner, cases[i][0], &condition, &err), ERR_USAGE, cases[i][1]);
    CLEANUP(string_free) char *endless = repeated("context.n == 1 and ", 100);
    FAILS(conditions_add(&owner, endless, &condition, &err), ERR_TOO_LARGE, "1024");
}

static enum effect decide(const struct family *family, const char *attributes)
{
    struct error err;
    CLEANUP(request_done) struct request request = {0};
    SUCCEEDS(request_make(ACTION_WRITE, "a", NULL, &request, &err));
    CLEANUP(json_free) json_t *value = json_of(attributes);
    struct chain chain = family->chain;
    chain.attributes = value;
    struct decision decision;
    chain_decide(&chain, family->policy, &request, &decision);
    return decision.effect;
}

/* Every policy that some of these rules make. The family also checks the run's grant. */
TEST(without_an_attribute_a_decision_is_the_strictest_that_it_could_be)
{
    static const char *const rules[] = {
        ALWAYS("allow"),
        ALWAYS("ask"),
        WHEN("allow", "context.n == 1"),
        WHEN("ask", "context.n == 1"),
        WHEN("ask", "context.n != 1"),
        WHEN("deny", "context.n != 1"),
    };
    CLEANUP(family_free) struct family *family = family_new(NULL);
    family_add(family, "ann", (struct wish){.allow = "write:a"});
    bool seen[EFFECT_ALLOW + 1] = {0};
    for (unsigned chosen = 0; chosen < 1U << COUNT(rules); chosen++) {
        CLEANUP(strings_done) struct strings some = {0};
        for (size_t i = 0; i < COUNT(rules); i++)
            if (chosen >> i & 1)
                strings_add(&some, rules[i]);
        CLEANUP(string_free) char *list = strings_join(&some, ",");
        CLEANUP(string_free) char *policy = xasprintf(RULES("%s"), list);
        family_set_policy(family, policy);
        enum effect missing = decide(family, "{'context':{}}");
        enum effect one = decide(family, "{'context':{'n':1}}");
        CHECK(missing <= one && missing <= decide(family, "{'context':{'n':2}}"), "%s", policy);
        family_expect(family, "write:a", missing);
        seen[one] |= one > missing;
    }
    assert_true(seen[EFFECT_ASK] && seen[EFFECT_ALLOW]);
}

TEST(a_conditional_rule_gives_a_token_nothing)
{
    struct error err;
    CLEANUP(family_free)
    struct family *family =
        family_new(RULES(WHEN("allow", "context.n == 1") "," WHEN("ask", "context.n == 2")));
    FAILS(family_mint(family, "ann", (struct wish){.allow = "write:a"}, &err), ERR_DENIED, "more");
    FAILS(family_mint(family, "ann", (struct wish){.ask = "write:a"}, &err), ERR_DENIED, "more");
    SUCCEEDS(family_mint(family, "ann", (struct wish){0}, &err));
    expect_text(family_list(family, EFFECT_ALLOW, "write"), "");
    expect_text(family_list(family, EFFECT_ASK, "write"), "");

    CLEANUP(family_free) struct family *other = family_new(RULES(ALWAYS("allow")));
    SUCCEEDS(family_mint(other, "ann", (struct wish){.allow = "write:a"}, &err));
}

TEST(a_conditional_allow_does_not_keep_admin_in)
{
    struct error err;
    CLEANUP(family_free)
    struct family *family = family_new(RULES("{'effect':'allow','actor':'admin','action':'admin',"
                                             "'resource':'*','when':'context.n != 1'}"));
    FAILS(chain_check_admin(family->policy, &err), ERR_CONFLICT, "lock out");
}

TEST(lint_lets_a_conditional_rule_cover_only_its_like)
{
    static const struct {
        const char *policy;
        int flagged;
    } cases[] = {
        {RULES(WHEN("deny", "context.n == 1") "," ALWAYS("allow")), 0},
        {RULES(WHEN("allow", "context.n == 1") "," WHEN("allow", "context.n == 2")), 0},
        {RULES(WHEN("allow", "context.n == 1") "," WHEN("allow", "context.n == 1")), 2},
        {RULES(WHEN("allow", "context.n == 1") "," WHEN("deny", "context.n == 1")), 1},
        {RULES(WHEN("allow", "context.n == 1") "," ALWAYS("allow")), 1},
        {RULES(ALWAYS("deny") "," WHEN("allow", "context.n == 1")), 2},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(family_free) struct family *family = family_new(cases[i].policy);
        CLEANUP(json_free) json_t *report = lint_policy(family->policy, LINT_STEPS);
        const json_t *findings = json_object_get(report, "findings");
        assert_int_equal(json_array_size(findings), cases[i].flagged > 0);
        assert_int_equal(json_integer_value(json_object_get(json_array_get(findings, 0), "rule")),
                         cases[i].flagged);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(comparisons_are_true_false_or_unknown),
        cmocka_unit_test(a_wrong_condition_says_what_was_expected),
        cmocka_unit_test(without_an_attribute_a_decision_is_the_strictest_that_it_could_be),
        cmocka_unit_test(a_conditional_rule_gives_a_token_nothing),
        cmocka_unit_test(a_conditional_allow_does_not_keep_admin_in),
        cmocka_unit_test(lint_lets_a_conditional_rule_cover_only_its_like),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
