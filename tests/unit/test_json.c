/* Our short cuts for reading and writing JSON, held to jansson. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/json_plain.h"
#include "base/json_write.h"
#include "tests/unit/support.h"

#define ROUNDS 200000

static const char sample[] =
    "{\"a\": [1, 20, true, false, null, {}, []],\n\"b\":{\"a\":\"x y\",\"c\":\"\"},"
    "\"e\":\"\\n\\t\\\"a\\\\\",\"n\":123456789012345678}";

static void plain_parsing_agrees_or_declines(void **state)
{
    (void)state;
    static const char bytes[] = "{}[]\",: \n\t\\abcn0129.e-+\x7f\x80\x01";
    struct dice dice = dice_new();
    size_t accepted = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        CLEANUP(buf_done) struct buf text = {0};
        for (const char *byte = sample; *byte; byte++) {
            size_t change = dice_roll(&dice, 150);
            if (change < 2)
                buf_add_char(&text, bytes[dice_roll(&dice, sizeof(bytes))]);
            if (change == 0 || change > 2)
                buf_add_char(&text, *byte);
        }
        CLEANUP(json_free) json_t *ours = json_parse_plain(buf_span(&text));
        CLEANUP(json_free)
        json_t *theirs =
            ours ? json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES, NULL) : NULL;
        if (ours && !json_equal(ours, theirs))
            fail_msg("%s", buf_text(&text));
        accepted += ours != NULL;
    }
    assert_in_range(accepted, ROUNDS / 10, ROUNDS / 2);
}

static void what_is_written_reads_back(void **state)
{
    (void)state;
    char every_byte[256] = "";
    for (size_t i = 0; i < 255; i++)
        every_byte[i] = (char)(i + 1);
    CLEANUP(json_free) json_t *value = json_loads(sample, 0, NULL);
    json_put(value, "\"\x1b\n", json_pack("[o, f, i]", json_bytes(every_byte), 0.25, -7));
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, value);
    CLEANUP(json_free) json_t *read = json_loadb(text.data, text.len, 0, NULL);
    assert_true(json_equal(read, value));
    assert_non_null(strstr(text.data, "\"\\\"\\u001b\\n\":["));
}

static void values_are_spelled_alike_without_a_tree(void **state)
{
    (void)state;
    CLEANUP(strings_done) struct strings texts = {0};
    for (int byte = 0; byte < 256; byte++) {
        strings_add(&texts, (char[]){'[', (char)byte, '\0'});
        strings_adopt(&texts, xasprintf("%*c%20s", byte % 40 + 1, byte, ""));
    }
    CLEANUP(json_free)
    json_t *tree = json_pack("{so sI sn sb s[{}]}", "texts", json_from_strings(&texts), "least",
                             (json_int_t)INT64_MIN, "none", "yes", true, "nested");
    CLEANUP(buf_done) struct buf expected = {0};
    json_write(&expected, tree);
    assert_non_null(strstr(expected.data, ":-9223372036854775808,"));

    CLEANUP(buf_done) struct buf text = {0};
    json_add_open(&text, NULL, '{');
    json_add_strings(&text, "texts", &texts);
    json_add_integer(&text, "least", INT64_MIN);
    json_add_text(&text, "none", NULL);
    json_add_bool(&text, "yes", true);
    json_add_open(&text, "nested", '[');
    json_add_value(&text, NULL, json_object());
    buf_add_text(&text, "]}");
    assert_string_equal(text.data, expected.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_parsing_agrees_or_declines),
        cmocka_unit_test(what_is_written_reads_back),
        cmocka_unit_test(values_are_spelled_alike_without_a_tree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
