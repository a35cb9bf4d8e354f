/* Reading a policy: its errors, its limits, and its way back to JSON. */
#include "policy/document/sets.h"
#include "tests/unit/family.h"

#define ADMIN "{'effect':'allow','actor':'admin','action':'admin','resource':'*'}"
#define SECOND(members) "{'rules':[" ADMIN ",{" members "}]}"

TEST(errors_name_the_rule_or_set)
{
    static const char *const cases[][2] = {
        {"[]", "object"},
        {"{}", "\"rules\" is missing"},
        {"{'rules':[],'rule':[]}", "unknown field \"rule\""},
        {"{'rules':[1]}", "rule 1"},
        {SECOND("'effect':'block','actor':'*','action':'exec','resource':'*'"),
         "rule 2: unknown effect"},
        {SECOND("'effect':'deny','actor':'*','action':'run','resource':'*'"),
         "rule 2: unknown action"},
        {SECOND("'effect':'deny','action':'exec','resource':'*'"), "rule 2: \"actor\" is missing"},
        {SECOND("'effect':'deny','actor':'*','action':[],'resource':'*'"), "empty list"},
        {SECOND("'effect':'deny','actor':'system','action':'exec','resource':'*'"), "server's own"},
        {SECOND("'effect':'deny','actor':'@who','action':'exec','resource':'*'"),
         "unknown set @who"},
        {SECOND("'effect':'deny','actor':'*','action':'exec','resource':'@what'"),
         "unknown set @what"},
        {SECOND("'effect':'deny','actor':'*','action':'net','resource':'@toolchains'"),
         "in the set"},
        {SECOND("'effect':'deny','actor':'@toolchains','action':'net','resource':'*'"),
         "actor's name"},
        {SECOND("'effect':'deny','actor':'*','action':'read','resource':'**.pem'"), "**/*.pem"},
        {SECOND("'effect':'deny','actor':'*','except':'@who','action':'exec','resource':'*'"),
         "unknown set @who"},
        {SECOND("'effect':'deny','actor':'*','except':'a b','action':'exec','resource':'*'"),
         "actor's name"},
        {SECOND("'effect':'deny','actor':'*','action':'read','resource':'a','files':'all'"),
         "can only be \"personal\""},
        {SECOND("'effect':'allow','actor':'*','action':'read','resource':'a','files':'personal'"),
         "not with an allow"},
        {SECOND("'effect':'ask','actor':'*','action':'commit','resource':'a','files':'personal'"),
         "give commit a rule of its own"},
        {SECOND("'effect':'deny','actor':'*','action':'read','resource':'a','repo':'~/a'"),
         "absolute path"},
        {SECOND("'effect':'deny','actor':'*','action':'read','resource':'a','except_repo':'/a/*'"),
         "absolute path"},
        {SECOND("'effect':'deny','actor':'*','action':'read','resource':'a','repo':[]"),
         "empty list"},
        {SECOND("'effect':'deny','actor':'*','action':'net','resource':'a','repo':'/a',"
                "'except_repo':'/b'"),
         "not both"},
        {"{'sets':{'a':['@b'],'b':['@a']},'rules':[]}", "contains itself"},
        {"{'sets':{'a':['@b']},'rules':[]}", "set @a: unknown set @b"},
        {"{'sets':{'a':[1]},'rules':[]}", "list of strings"},
        {"{'sets':{'@a':[]},'rules':[]}", "set's name"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error err;
        struct policy *policy = NULL;
        CLEANUP(json_free) json_t *document = json_of(cases[i][0]);
        FAILS(policy_from_json(document, &policy, &err), ERR_USAGE, cases[i][1]);
    }
}

TEST(admin_cannot_be_locked_out)
{
    static const char *const locking[] = {
        "{'rules':[]}",
        SECOND("'effect':'deny','actor':'*','action':'admin','resource':'policy'"),
        SECOND("'effect':'ask','actor':'a*','action':'admin','resource':'tokens'"),
    };
    struct error err;
    CLEANUP(family_free) struct family *family = family_new(NULL);
    SUCCEEDS(chain_check_admin(family->policy, &err));
    for (size_t i = 0; i < COUNT(locking); i++) {
        family_set_policy(family, locking[i]);
        FAILS(chain_check_admin(family->policy, &err), ERR_CONFLICT, "lock out");
    }
}

TEST(a_policy_comes_back_as_written)
{
    struct error err;
    CLEANUP(family_free)
    struct family *family = family_new("{'version':3,'sets':{'a':['./x/']},'rules':[" ADMIN "]}");
    policy_set_version(family->policy, 9);
    CLEANUP(json_free) json_t *shown = policy_to_json(family->policy);
    CLEANUP(json_free)
    json_t *expected = json_of("{'version':9,'sets':{'a':['./x/']},'rules':[" ADMIN "]}");
    assert_true(json_equal(shown, expected));

    CLEANUP(policy_free) struct policy *first = policy_default();
    CLEANUP(policy_free) struct policy *again = NULL;
    SUCCEEDS(policy_parse(policy_text(first), &again, &err));
    assert_string_equal(policy_text(again).data, policy_text(first).data);
}

TEST(the_largest_policy_decides_and_mints)
{
    struct error err;
    json_t *rules = json_array();
    CLEANUP(json_free) json_t *document = json_pack("{so}", "rules", rules);
    for (int i = 0; i < POLICY_MAX_RULES; i++)
        json_array_append_new(rules,
                              json_pack("{ss ss ss so}", "effect", "allow", "actor", "*", "action",
                                        "exec", "resource", json_sprintf("tool%d *", i)));
    CLEANUP(family_free) struct family *family = family_new(NULL);
    policy_free(&family->policy);
    SUCCEEDS(policy_from_json(document, &family->policy, &err));
    SUCCEEDS(family_mint(family, "web", (struct wish){.allow = "exec:tool7 x"}, &err));
    family_expect(family, "exec:tool99999 x", EFFECT_ALLOW);
    family_expect(family, "exec:tool100000 x", EFFECT_DENY);

    struct policy *larger = NULL;
    json_array_append(rules, json_array_get(rules, 0));
    FAILS(policy_from_json(document, &larger, &err), ERR_TOO_LARGE, "100000 rules");
}

TEST(sets_that_double_at_each_level_stay_small)
{
    struct error err;
    json_t *sets = json_pack("{s[s]}", "s30", "x");
    CLEANUP(json_free) json_t *document = json_pack("{so s[]}", "sets", sets, "rules");
    for (int i = 0; i < 30; i++) {
        CLEANUP(string_free) char *name = xasprintf("s%d", i);
        CLEANUP(string_free) char *inner = xasprintf("@s%d", i + 1);
        json_put(sets, name, json_pack("[ss]", inner, inner));
    }
    CLEANUP(policy_free) struct policy *policy = NULL;
    SUCCEEDS(policy_from_json(document, &policy, &err));
}

TEST(except_leaves_actors_out_of_one_rule)
{
    static const struct {
        const char *actor;
        enum effect effect;
    } cases[] = {
        {"web", EFFECT_ALLOW},  {"api", EFFECT_DENY},  {"api2", EFFECT_ALLOW},
        {"tmp-1", EFFECT_DENY}, {"tmp", EFFECT_ALLOW},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(family_free)
        struct family *family =
            family_new("{'sets':{'temps':['tmp-*']},'rules':["
                       "{'effect':'allow','actor':'*','action':'net','resource':'a.test'},"
                       "{'effect':'allow','actor':'*','except':['api','@temps'],'action':'net','"
                       "resource':'*'},"
                       "{'effect':'allow','actor':'*','action':'net','resource':'b.test'}]}");
        family_add(family, cases[i].actor, (struct wish){.allow = "net:*"});
        family_add(family, "child", (struct wish){.allow = "net:*"});
        family_expect(family, "net:a.test", EFFECT_ALLOW);
        family_expect(family, "net:b.test", EFFECT_ALLOW);
        family_expect(family, "net:c.test", cases[i].effect);
    }
}

static void expect_too_large(json_t *owned, const char *words)
{
    struct error err;
    struct policy *policy = NULL;
    CLEANUP(json_free) json_t *document = owned;
    FAILS(policy_from_json(document, &policy, &err), ERR_TOO_LARGE, words);
}

static json_t *numbered(size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_sprintf("n%zu", i));
    return list;
}

TEST(a_policy_has_named_limits)
{
    struct error err;
    struct policy *policy = NULL;
    CLEANUP(string_free) char *huge = xcalloc(POLICY_MAX_BYTES + 1, 1);
    FAILS(policy_parse((struct span){huge, POLICY_MAX_BYTES + 1}, &policy, &err), ERR_TOO_LARGE,
          "32 MiB");

    expect_too_large(json_pack("{s{so} s[{ss so ss ss}]}", "sets", "tools", numbered(1001), "rules",
                               "effect", "deny", "actor", numbered(1000), "action", "tool",
                               "resource", "@tools"),
                     "1000000 patterns");

    json_t *nested = json_pack("{s[]}", "s99");
    for (int i = 98; i >= 99 - SETS_MAX_DEPTH - 1; i--) {
        CLEANUP(string_free) char *name = xasprintf("s%d", i);
        json_put(nested, name, json_pack("[o]", json_sprintf("@s%d", i + 1)));
    }
    expect_too_large(json_pack("{so s[]}", "sets", nested, "rules"), "nest more than 32");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_name_the_rule_or_set),
        cmocka_unit_test(admin_cannot_be_locked_out),
        cmocka_unit_test(a_policy_comes_back_as_written),
        cmocka_unit_test(the_largest_policy_decides_and_mints),
        cmocka_unit_test(except_leaves_actors_out_of_one_rule),
        cmocka_unit_test(sets_that_double_at_each_level_stay_small),
        cmocka_unit_test(a_policy_has_named_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
