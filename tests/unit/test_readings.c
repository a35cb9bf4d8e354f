/* What a written deny or ask stands for: braces, classes and Unicode forms. */
#include "policy/pattern/readings.h"
#include "policy/tools/lint.h"
#include "tests/unit/family.h"

#define NFC "\xc3\xa9"
#define NFD "e\xcc\x81"
#define ALLOW_ALL "{'effect':'allow','actor':'*','action':['read','net','exec'],'resource':'*'}"
#define DENY(action, resource) \
    "{'effect':'deny','actor':'*','action':'" action "','resource':'" resource "'}"

static int add(struct rights *rights, enum effect effect, const char *text, struct error *err)
{
    CLEANUP(strings_done) struct strings texts = {0};
    strings_add(&texts, text);
    return rights_add_all(rights, effect, &texts, err);
}

static char *readings_of(enum effect effect, const char *text)
{
    struct error err;
    CLEANUP(rights_done) struct rights rights = {0};
    SUCCEEDS(add(&rights, effect, text, &err));
    CLEANUP(strings_done) struct strings patterns = {0};
    for (size_t i = 0; i < rights.count; i++)
        strings_add(&patterns, rights.items[i].pattern);
    return strings_join(&patterns, "|");
}

TEST(a_deny_or_an_ask_has_the_literal_and_the_usual_reading)
{
    static const char *const cases[][2] = {
        {"read:**/*.{pem,key}", "**/*.{pem,key}|**/*.pem|**/*.key"},
        {"read:{a,b{c,d}}", "{a,b{c,d}}|a|bc|bd"},
        {"read:*.{a, b}", "*.{a, b}|*.a|*. b|*.b"},
        {"read:a{,.bak}", "a{,.bak}|a|a.bak"},
        {"read:{~,/etc}/a", "{~,/etc}/a|~/a|/etc/a"},
        {"read:v{08..10}", "v{08..10}|v08|v09|v10"},
        {"read:{a..c}", "{a..c}|a|b|c"},
        {"read:k[a-c_]", "k[a-c_]|k_|ka|kb|kc"},
        {"read:[*~]", "[*~]|\\*|\\~"},
        {"read:[id]/*.{a,b}", "[id]/*.{a,b}|[id]/*.a|d/*.a|i/*.a|[id]/*.b|d/*.b|i/*.b"},
        {"read:app/[...s]", "app/[...s]|app/s"},
        {"read:\\[id\\]/\\{a,b}", "[id]/{a,b}"},
        {"read:{a}/{b/[]/[c", "{a}/{b/[]/[c"},
        {"branch:{main,release}", "{main,release}|main|release"},
        {"branch:v[12]", "v1|v2"},
        {"net:{a,b}.example.com", "a.example.com|b.example.com"},
        {"net:[::1]:80", "[::1]:80"},
        {"listen:{80,443}", "80|443"},
        {"env:{AWS,GCP}_*", "AWS_*|GCP_*"},
        {"sandbox:{none,landlock}", "none|landlock"},
        {"exec:git {push,pull} *", "git {push,pull} *|git push *|git pull *"},
        {"exec:[ -f a ]", "[ -f a ]"},
        {"exec:find * -exec {} *", "find * -exec {} *"},
        {"read:caf" NFC, "caf" NFC "|caf" NFD},
        {"branch:caf" NFD, "caf" NFD "|caf" NFC},
        {"read:" NFC "/" NFC, NFC "/" NFC "|" NFC "/" NFD "|" NFD "/" NFC "|" NFD "/" NFD},
        {"read:[" NFC "]", "[" NFC "]|[" NFD "]|" NFC "|" NFD},
        {"read:\xff", "\xff"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        expect_text(readings_of(EFFECT_DENY, cases[i][0]), cases[i][1]);
        expect_text(readings_of(EFFECT_ASK, cases[i][0]), cases[i][1]);
    }
    expect_text(readings_of(EFFECT_ALLOW, "read:{a,b}[cd]" NFC), "{a,b}[cd]" NFC);
}

TEST(what_would_protect_less_than_it_says_is_refused)
{
    static const struct {
        const char *right;
        enum error_code code;
        const char *words;
    } cases[] = {
        {"read:[!a]", ERR_USAGE, "cannot leave characters out"},
        {"read:{a,**.pem}", ERR_USAGE, "read as \"**.pem\""},
        {"read:{a,}", ERR_USAGE, "is empty"},
        {"read:[a-z][a-z]", ERR_TOO_LARGE, "more than 256"},
        {"read:{1..999999999}", ERR_TOO_LARGE, "more than 256"},
        {"read:{1..99}[a-z]", ERR_TOO_LARGE, "limit of 2048"},
        {"read:[[[[[[[[[[[{{{{{{{{{{{[[[[[[[[[[[", ERR_TOO_LARGE, "opens more than 32"},
        {"exec:exec:git push *", ERR_USAGE, "\"resource\": \"git push *\""},
        {"read:write:a", ERR_USAGE, "write:a as a right"},
        {"net:net:example.com", ERR_USAGE, "net:example.com as a right"},
        {"db.query:db.query:a", ERR_USAGE, "db.query:a as a right"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error err;
        CLEANUP(rights_done) struct rights rights = {0};
        FAILS(add(&rights, EFFECT_DENY, cases[i].right, &err), cases[i].code, cases[i].words);
    }
    static const char *const real[][2] = {{"read:./read:a", "read:a"},
                                          {"net:net:80", "net:80"},
                                          {"delegate:team:web", "team:web"},
                                          {"db.query:read:users", "read:users"}};
    for (size_t i = 0; i < COUNT(real); i++)
        expect_text(readings_of(EFFECT_DENY, real[i][0]), real[i][1]);
}

TEST(a_long_path_keeps_both_whole_forms)
{
    struct error err;
    CLEANUP(string_free) char *composed = repeated(NFC "/", 20);
    CLEANUP(string_free) char *decomposed = repeated(NFD "/", 20);
    CLEANUP(strings_done) struct strings readings = {0};
    SUCCEEDS(readings_add(ACTION_READ, NULL, EFFECT_DENY, composed, &readings, &err));
    decomposed[strlen(decomposed) - 1] = '\0';
    assert_true(strings_contain(&readings, decomposed));
}

TEST(rules_and_sets_have_them_too)
{
    CLEANUP(family_free)
    struct family *family =
        family_new("{'sets':{'hosts':['{a,b}.com'],'files':['x[12]','y']},'rules':[" ALLOW_ALL
                   "," DENY("read", "*.{pem,key}") "," DENY("net", "@hosts") "]}");
    family_add(family, "web", (struct wish){.allow = "read:*,net:*", .deny = "read:@files"});
    static const char *const denied[] = {"read:a.key", "read:a.{pem,key}", "net:b.com",
                                         "read:x2",    "read:x[12]",       "read:y"};
    for (size_t i = 0; i < COUNT(denied); i++)
        family_expect(family, denied[i], EFFECT_DENY);
    family_expect(family, "read:x3", EFFECT_ALLOW);
    family_expect(family, "net:c.com", EFFECT_ALLOW);
}

TEST(an_allow_of_a_set_stays_literal)
{
    CLEANUP(family_free)
    struct family *family = family_new("{'sets':{'files':['x[12]']},'rules':[" ALLOW_ALL "]}");
    family_add(family, "web", (struct wish){.allow = "read:@files"});
    family_expect(family, "read:x[12]", EFFECT_ALLOW);
    family_expect(family, "read:x1", EFFECT_DENY);
}

TEST(a_stored_policy_loads_with_what_a_new_one_may_not_have)
{
    static const char *const stored[] = {
        "{'rules':[" DENY("exec", "exec:git push *") "]}",
        "{'rules':[" DENY("read", "[!a]") "]}",
        "{'rules':[" DENY("read", "[a-z][a-z]") "]}",
        "{'sets':{'a':['exec:rm *']},'rules':[" DENY("exec", "@a") "]}",
        "{'sets':{'a':['[!a]']},'rules':[" DENY("read", "@a") "]}",
    };
    for (size_t i = 0; i < COUNT(stored); i++) {
        struct error err;
        CLEANUP(json_free) json_t *document = json_of(stored[i]);
        CLEANUP(policy_free) struct policy *policy = NULL;
        CLEANUP(policy_free) struct policy *edited = NULL;
        assert_int_equal(policy_from_json(document, &policy, &err), -1);
        assert_int_equal(policy_from_edit(document, span_of("{\"rules\":[]}"), &policy, &err), -1);
        SUCCEEDS(policy_from_stored(document, &policy, &err));
        SUCCEEDS(policy_from_edit(document, policy_text(policy), &edited, &err));
        CLEANUP(json_free) json_t *result = lint_policy(policy, LINT_STEPS);
        const json_t *finding = json_array_get(json_object_get(result, "findings"), 0);
        assert_string_equal(json_peek_text(finding, "kind"), "miswritten");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deny_or_an_ask_has_the_literal_and_the_usual_reading),
        cmocka_unit_test(what_would_protect_less_than_it_says_is_refused),
        cmocka_unit_test(a_long_path_keeps_both_whole_forms),
        cmocka_unit_test(rules_and_sets_have_them_too),
        cmocka_unit_test(an_allow_of_a_set_stays_literal),
        cmocka_unit_test(a_stored_policy_loads_with_what_a_new_one_may_not_have),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
