/* The routes of a secret: their normal form, and containment against a search of a small world. */
#include "policy/pattern/compare.h"
#include "policy/pattern/pattern.h"
#include "policy/pattern/readings.h"
#include "policy/pattern/secret_match.h"
#include "policy/rules/request.h"
#include "tests/unit/support.h"

#define ROUNDS 400
#define MAX_OUTER 4

static char *normal_form(const char *text)
{
    struct error err;
    char *pattern = NULL;
    SUCCEEDS(pattern_normalize(ACTION_SECRET, text, &pattern, &err));
    return pattern;
}

TEST(a_route_has_one_normal_form)
{
    expect_text(normal_form(" api  GET  /%61/b%2fc%20d/ "), "api GET /a/b%2Fc%20d");
    expect_text(normal_form("a** * /**"), "a*");
    expect_text(normal_form("api GET /"), "api GET /");
}

TEST(stored_text_that_is_no_route_opens_and_matches_nothing)
{
    static const char *const texts[] = {"api GET", "api * x", "api/GET", "My_Key", "* *"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        struct error err;
        CLEANUP(strings_done) struct strings readings = {0};
        expect_text(normal_form(texts[i]), texts[i]);
        assert_false(secret_may_match(texts[i], "api GET /x") || secret_may_match(texts[i], "api"));
        FAILS(readings_add(ACTION_SECRET, NULL, EFFECT_DENY, texts[i], &readings, &err), ERR_USAGE,
              "forge GET /repos");
    }
}

static char *random_route(struct dice *dice, bool is_pattern)
{
    const char *const names[] = {"a", "ab", is_pattern ? "a*" : "q", is_pattern ? "*" : "a"};
    const char *const methods[] = {"GET", "GET", "PUT", "*"};
    const char *const globs[] = {"a", "b", "*", "**", "**", "a*", "*.c", "a%2F*"};
    const char *const segments[] = {"a", "b", "q", "a.c", "a%2Fb", "q%2Fq%2Fq", "a;b"};
    struct buf text = {0};
    buf_add_text(&text, PICK(dice, names));
    if (dice_roll(dice, 8) == 0)
        return buf_take(&text);
    buf_printf(&text, " %s /", PICK(dice, methods));
    for (size_t left = dice_roll(dice, 4); left > 0; left--)
        buf_printf(&text, "%s/", is_pattern ? PICK(dice, globs) : PICK(dice, segments));
    return buf_take(&text);
}

static bool is_excess(const struct strings *patterns, const char *resource)
{
    struct error err;
    CLEANUP(request_done) struct request request = {0};
    SUCCEEDS(request_make(ACTION_SECRET, resource, NULL, &request, &err));
    for (size_t i = 0; i < patterns->count; i++)
        if (secret_surely_matches(patterns->items[i], request.resource) != (i == 0))
            return false;
    return true;
}

TEST(containment_agrees_with_matching)
{
    struct dice dice = dice_new();
    size_t proofs = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        CLEANUP(strings_done) struct strings patterns = {0};
        for (size_t left = 2 + dice_roll(&dice, MAX_OUTER); left > 0; left--) {
            CLEANUP(string_free) char *text = random_route(&dice, true);
            strings_adopt(&patterns, normal_form(text));
        }
        CHECK(patterns.items, "there is no pattern");
        size_t budget = COMPARE_BUDGET;
        CLEANUP(buf_done) struct buf example = {0};
        CLEANUP(string_free) char *shown = strings_join(&patterns, " | ");
        enum finding finding = compare_excess(
            &(struct comparison){ACTION_SECRET, .budget = &budget}, patterns.items[0],
            (const char *const *)patterns.items + 1, patterns.count - 1, &example);
        proofs += finding == FINDING_NONE;
        CHECK(finding == FINDING_NONE || is_excess(&patterns, buf_text(&example)),
              "%s: \"%s\" is no example", shown, buf_text(&example));
        for (size_t i = 0; finding == FINDING_NONE && i < ROUNDS; i++) {
            CLEANUP(string_free) char *resource = random_route(&dice, false);
            CHECK(!is_excess(&patterns, resource), "%s: \"%s\" was missed", shown, resource);
        }
    }
    assert_true(proofs > ROUNDS / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_route_has_one_normal_form),
        cmocka_unit_test(stored_text_that_is_no_route_opens_and_matches_nothing),
        cmocka_unit_test(containment_agrees_with_matching),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
