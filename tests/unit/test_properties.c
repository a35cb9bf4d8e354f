/* Seeded properties of containment, overlap, the index and whole chains. */
#include "policy/pattern/compare.h"
#include "policy/pattern/match.h"
#include "policy/pattern/pattern.h"
#include "tests/unit/family.h"

#define ROUNDS 2000
#define PROBES 60

/* Text is a head, then a few parts with the joint between them, then a tail. */
struct grammar {
    const char *heads;
    const char *parts;
    const char *tails;
};

static const struct language {
    enum action action;
    const char *joint;
    struct grammar patterns;
    struct grammar resources;
} languages[] = {
    {ACTION_READ,
     "/",
     {",,,,/,~/,/h/,/**/", "a,b,h,*,**,**,a*,*b,?,?*,a?,.*,\\*", ",,/**"},
     {",,,/,~/,/h/", "a,b,h,ab,aa,c,.a,*", ","}},
    {ACTION_COMMIT, "/", {",,,/**/", "a,b,*,**,a*,*b,??", ","}, {",", "a,b,ab,c,~", ","}},
    {ACTION_EXEC, " ", {",", "a,b,*,*,a*,*b", ",, *"}, {",", "a,b,ab,c,a(", ","}},
    {ACTION_BRANCH, "/", {",", "a,b,*,**,a*,*b", ","}, {",", "a,b,ab,c", ","}},
    {ACTION_NET, ".", {",*.,*.", "a,b", ",,:1,:11"}, {",", "a,b,ab", ",:1,:11,:2"}},
};

static void add_one_of(struct buf *out, struct dice *dice, const char *choices)
{
    struct span list[16];
    size_t count = 0;
    for (struct span rest = span_of(choices); span_next(&rest, ',', &list[count]);)
        assert_true(++count < COUNT(list));
    CHECK(count > 0, "nothing to choose from");
    struct span choice = list[dice_roll(dice, count)];
    buf_add(out, choice.data, choice.len);
}

static char *generate(struct dice *dice, const struct grammar *grammar, const char *joint,
                      size_t max_parts)
{
    struct buf text = {0};
    add_one_of(&text, dice, grammar->heads);
    for (size_t left = 1 + dice_roll(dice, max_parts); left > 0; left--) {
        add_one_of(&text, dice, grammar->parts);
        buf_add_text(&text, left > 1 ? joint : "");
    }
    add_one_of(&text, dice, grammar->tails);
    return buf_take(&text);
}

static char *random_pattern(struct dice *dice, const struct language *language)
{
    static const char *const whole_hosts[] = {"*", "*:1", "[::1]", "[::1]:1"};
    struct error err;
    CLEANUP(string_free)
    char *text = language->action == ACTION_NET && dice_roll(dice, 4) == 0
                     ? xstrdup(PICK(dice, whole_hosts))
                     : generate(dice, &language->patterns, language->joint, 3);
    char *pattern = NULL;
    SUCCEEDS(pattern_normalize(language->action, text, &pattern, &err));
    return pattern;
}

static char *random_resource(struct dice *dice, const struct language *language)
{
    return generate(dice, &language->resources, language->joint, 4);
}

static bool any_matches(const struct comparison *comparison, char *const *patterns, size_t count,
                        const char *resource, const char *root)
{
    struct error err;
    CLEANUP(request_done) struct request request = {0};
    SUCCEEDS(request_make(comparison->action, resource, &(struct anchors){root, comparison->home},
                          &request, &err));
    for (size_t i = 0; i < count; i++)
        if (match_request(patterns[i], &request))
            return true;
    return false;
}

static bool meets(const struct comparison *comparison, enum goal goal,
                  const struct strings *patterns, const char *resource, const char *root)
{
    return any_matches(comparison, patterns->items, 1, resource, root) &&
           any_matches(comparison, patterns->items + 1, patterns->count - 1, resource, root) ==
               (goal == GOAL_SHARED);
}

static enum finding check_comparison(struct dice *dice, const struct language *language,
                                     enum goal goal)
{
    size_t budget = COMPARE_BUDGET;
    struct comparison comparison = {language->action, dice_roll(dice, 2) ? "/h" : NULL, &budget};
    CLEANUP(strings_done) struct strings patterns = {0};
    strings_adopt(&patterns, random_pattern(dice, language));
    for (size_t left = goal == GOAL_SHARED ? 1 : 1 + dice_roll(dice, 4); left > 0; left--)
        strings_adopt(&patterns, random_pattern(dice, language));
    CLEANUP(string_free) char *shown = strings_join(&patterns, " | ");

    CLEANUP(buf_done) struct buf example = {0};
    const char *const *items = (const char *const *)patterns.items;
    enum finding finding =
        goal == GOAL_SHARED
            ? compare_overlap(&comparison, items[0], items[1], &example)
            : compare_excess(&comparison, items[0], items + 1, patterns.count - 1, &example);
    CHECK(finding != FINDING_UNKNOWN, "no answer for %s", shown);
    CHECK(finding == FINDING_NONE || meets(&comparison, goal, &patterns, buf_text(&example), NULL),
          "\"%s\" is no example for %s", buf_text(&example), shown);
    for (size_t i = 0; finding == FINDING_NONE && i < PROBES; i++) {
        /* Containment must hold wherever the worktree is. Overlap is within one spelling. */
        const char *root = goal == GOAL_FIRST_ALONE && i % 2 ? "/h/a" : NULL;
        CLEANUP(string_free) char *resource = random_resource(dice, language);
        CHECK(!meets(&comparison, goal, &patterns, resource, root), "missed \"%s\" for %s",
              resource, shown);
    }
    return finding;
}

static void check_goal(enum goal goal)
{
    struct dice dice = dice_new();
    for (size_t i = 0; i < COUNT(languages); i++) {
        size_t proofs = 0;
        for (size_t round = 0; round < ROUNDS; round++)
            proofs += check_comparison(&dice, &languages[i], goal) == FINDING_NONE;
        assert_in_range(proofs, ROUNDS / 20, ROUNDS - ROUNDS / 20);
    }
}

TEST(containment_is_exact)
{
    check_goal(GOAL_FIRST_ALONE);
}

TEST(overlap_is_exact)
{
    check_goal(GOAL_SHARED);
}

static char *random_rights(struct dice *dice, const struct language *language, size_t max_count)
{
    CLEANUP(strings_done) struct strings rights = {0};
    for (size_t left = dice_roll(dice, max_count + 1); left > 0; left--) {
        bool write = language->action == ACTION_READ && dice_roll(dice, 2);
        CLEANUP(string_free) char *pattern = random_pattern(dice, language);
        strings_adopt(
            &rights,
            xasprintf("%s:%s", write ? "write" : action_name(language->action, NULL), pattern));
    }
    return strings_join(&rights, ",");
}

static enum effect decide(const struct chain *chain, const struct policy *policy,
                          const struct request *request)
{
    struct decision decision;
    chain_decide(chain, policy, request, &decision);
    return decision.effect;
}

static struct request random_request(struct dice *dice, const struct language *language)
{
    struct error err;
    struct request request = {0};
    bool write = language->action == ACTION_READ && dice_roll(dice, 2);
    CLEANUP(string_free) char *resource = random_resource(dice, language);
    SUCCEEDS(request_make(write ? ACTION_WRITE : language->action, resource,
                          &(struct anchors){"/h/a", "/h"}, &request, &err));
    return request;
}

/* What a token lets through on its own word, were no ancestor there to hold it back. */
static bool offers(const struct family *family, size_t link, const struct request *request)
{
    struct chain alone = {.links = {family->chain.links[link]}, .count = 1};
    return decide(&alone, family->policy, request) != EFFECT_DENY;
}

TEST(a_minted_token_offers_no_more_than_its_parent)
{
    struct dice dice = dice_new();
    size_t offered = 0;
    for (size_t round = 0; round < ROUNDS / 10; round++) {
        const struct language *language = &PICK(&dice, languages);
        CLEANUP(family_free) struct family *family = family_new(NULL);
        family->chain.home = "/h";
        for (size_t attempt = 0; attempt < 12; attempt++) {
            struct error err;
            CLEANUP(string_free) char *only = random_rights(&dice, language, attempt ? 1 : 6);
            CLEANUP(string_free) char *ask = random_rights(&dice, language, dice_roll(&dice, 2));
            struct wish wish = {.allow = "delegate:*", .only = only, .ask = ask};
            CHECK(family_mint(family, "web", wish, &err) == 0 || err.code == ERR_DENIED, "%s",
                  err.message);
        }
        for (size_t i = 0; i < PROBES; i++) {
            CLEANUP(request_done) struct request request = random_request(&dice, language);
            for (size_t link = 0; link + 1 < family->chain.count; link++) {
                bool child = offers(family, link, &request);
                CHECK(!child || offers(family, link + 1, &request), "round %zu: %s", round,
                      request.resource);
                offered += child;
            }
        }
    }
    assert_true(offered > ROUNDS);
}

static void add_as_rules(json_t *rules, const struct rights *rights, const char *actor)
{
    for (size_t i = 0; i < rights->count; i++)
        json_array_append_new(rules, json_pack("{ss ss ss ss}", "effect",
                                               effect_name(rights->items[i].effect), "actor", actor,
                                               "action", action_name(rights->items[i].action, NULL),
                                               "resource", rights->items[i].pattern));
}

/* A token's rights are tried one by one, and a policy's rules are found through the index. */
TEST(the_index_finds_what_a_scan_finds)
{
    static const char *const matching[] = {"*", "web", "w*", "*b", "web*"};
    static const char *const foreign[] = {"we", "web2", "w*x", "api"};
    static const char *const everything = "exec:*,write:/**,commit:**,branch:*,net:*";
    struct dice dice = dice_new();
    for (size_t round = 0; round < ROUNDS / 10; round++) {
        const struct language *language = &PICK(&dice, languages);
        CLEANUP(string_free) char *allow = random_rights(&dice, language, 12);
        CLEANUP(string_free) char *ask = random_rights(&dice, language, 3);
        CLEANUP(string_free) char *deny = random_rights(&dice, language, 3);
        CLEANUP(family_free) struct family *scanned = family_new(NULL);
        CLEANUP(family_free) struct family *indexed = family_new(NULL);
        family_add(scanned, "web", (struct wish){.allow = allow, .ask = ask, .deny = deny});
        family_add(indexed, "web", (struct wish){.allow = everything});

        struct error err;
        json_t *rules = json_array();
        CLEANUP(json_free) json_t *document = json_pack("{so}", "rules", rules);
        add_as_rules(rules, &scanned->rights[0], PICK(&dice, matching));
        add_as_rules(rules, &indexed->rights[0], PICK(&dice, foreign));
        policy_free(&indexed->policy);
        SUCCEEDS(policy_from_json(document, &indexed->policy, &err));
        for (size_t i = 0; i < PROBES; i++) {
            CLEANUP(request_done) struct request request = random_request(&dice, language);
            CHECK(decide(&scanned->chain, scanned->policy, &request) ==
                      decide(&indexed->chain, indexed->policy, &request),
                  "%s under allow %s, ask %s, deny %s", request.resource, allow, ask, deny);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(containment_is_exact),
        cmocka_unit_test(overlap_is_exact),
        cmocka_unit_test(a_minted_token_offers_no_more_than_its_parent),
        cmocka_unit_test(the_index_finds_what_a_scan_finds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
