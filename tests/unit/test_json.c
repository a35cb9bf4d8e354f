/* Our short cuts for reading and writing JSON, held to jansson. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/json_plain.h"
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_parsing_agrees_or_declines),
        cmocka_unit_test(what_is_written_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
