#include "tests/unit/support.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* $WRIT_TEST_ONLY names the tests to run, with * for any text. */
__attribute__((constructor)) static void choose_tests(void)
{
    cmocka_set_test_filter(getenv("WRIT_TEST_ONLY"));
}

void expect_text(char *owned, const char *expected)
{
    assert_string_equal(owned ? owned : "(none)", expected ? expected : "(none)");
    free(owned);
}

struct strings list_of(const char *text)
{
    struct strings list = {0};
    struct span rest = span_of(text ? text : "");
    for (struct span item; span_next(&rest, ',', &item);)
        strings_add_span(&list, item);
    return list;
}

json_t *json_of(const char *text)
{
    CLEANUP(string_free) char *quoted = xstrdup(text);
    for (char *quote = quoted; (quote = strchr(quote, '\''));)
        *quote = '"';
    struct error err;
    json_t *value = NULL;
    SUCCEEDS(json_parse(span_of(quoted), &value, &err));
    return value;
}

char *repeated(const char *piece, size_t count)
{
    struct buf text = {0};
    while (count-- > 0)
        buf_add_text(&text, piece);
    return buf_take(&text);
}

int scratch_enter(void **state)
{
    *state = xstrdup("/tmp/writ-unit-XXXXXX");
    return mkdtemp(*state) ? chdir(*state) : -1;
}

int scratch_leave(void **state)
{
    struct error err;
    CLEANUP(string_free) char *directory = *state;
    return tree_remove(directory, &err);
}

struct dice dice_new(void)
{
    int64_t seed = 1;
    const char *chosen = getenv("WRIT_TEST_SEED");
    CHECK(!chosen || text_to_number(span_of(chosen), INT64_MAX, &seed), "the seed is not a number");
    return (struct dice){(uint64_t)seed};
}

size_t dice_roll(struct dice *dice, size_t sides)
{
    dice->state = dice->state * UINT64_C(6364136223846793005) + 1;
    return (size_t)(dice->state >> 33) % sides;
}
