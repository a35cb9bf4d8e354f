/* The parts of base/ that need no file. */
#include <errno.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/path.h"
#include "base/text.h"
#include "tests/unit/support.h"
#include "tokens/base64.h"

TEST(base64url_round_trips)
{
    static const char *const cases[][2] = {
        {"", ""},        {"f", "Zg"},        {"fo", "Zm8"},
        {"foo", "Zm9v"}, {"foob", "Zm9vYg"}, {"\xfb\xff", "-_8"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct buf text = {0};
        base64url_encode(&text, cases[i][0], strlen(cases[i][0]));
        expect_text(buf_take(&text), cases[i][1]);
        assert_true(base64url_decode(&text, span_of(cases[i][1])));
        expect_text(buf_take(&text), cases[i][0]);
    }
}

TEST(base64url_has_one_spelling)
{
    static const char *const wrong[] = {"Zg==",  "Zh",  "Zm9",   "A",
                                        "Zm9vA", "+/8", "Zm 9v", "Zm9\xf6"};
    for (size_t i = 0; i < COUNT(wrong); i++) {
        struct buf bytes = {0};
        buf_add_text(&bytes, "kept");
        assert_false(base64url_decode(&bytes, span_of(wrong[i])));
        expect_text(buf_take(&bytes), "kept");
    }
}

TEST(standard_base64_is_padded)
{
    struct buf bytes = {0};
    expect_text(base64_encode(span_of("\xfb\xff")), "+/8=");
    assert_false(base64_decode(&bytes, span_of("-_8=")));
    assert_true(base64_decode(&bytes, span_of("+/8=")));
    expect_text(buf_take(&bytes), "\xfb\xff");
}

TEST(a_map_owns_its_keys_and_lists_them_in_order)
{
    CLEANUP(map_done) struct map map = {0};
    char key[] = "b\xff";
    assert_true(map_add(&map, key));
    key[0] = 'z';
    assert_false(map_add(&map, "b\xff"));
    map_at(&map, "c")->number += 2;
    assert_int_equal(map_at(&map, "c")->number, 2);
    map_set_text(&map, "a", "first");
    map_set_text(&map, "a", "second");
    assert_string_equal(map_text(&map, "a"), "second");
    map_set_text(&map, "", "gone");
    map_remove(&map, "");
    map_remove(&map, "absent");
    assert_null(map_find(&map, ""));
    assert_int_equal(map.count, 3);
    CLEANUP(strings_done) struct strings keys = {0};
    map_keys(&map, &keys);
    expect_text(strings_join(&keys, " "), "a b\xff c");
}

TEST(buffers_grow_and_stay_terminated)
{
    CLEANUP(buf_done) struct buf buf = {0};
    assert_string_equal(buf_text(&buf), "");
    for (int i = 0; i < 1000; i++)
        buf_printf(&buf, "%03d", i);
    buf_consume(&buf, 2991);
    assert_string_equal(buf_text(&buf), "997998999");
    buf_truncate(&buf, 3);
    assert_string_equal(buf_text(&buf), "997");
    buf_consume(&buf, 4);
    assert_int_equal(buf.len, 0);
    assert_true(span_equals(span_trim(span_of("\t a b\r\n")), "a b"));
}

TEST(lists_sort_and_end_in_null)
{
    CLEANUP(strings_done) struct strings list = list_of("c,a,,b,a,c");
    assert_null(list.items[list.count]);
    strings_sort_unique(&list);
    assert_null(list.items[list.count]);
    assert_true(strings_sorted_contain(&list, "b"));
    assert_false(strings_sorted_contain(&list, "d"));
    for (size_t i = 0; i < 5; i++)
        strings_add(&list, "z");
    expect_text(strings_join(&list, "+"), "+a+b+c+z+z+z+z+z");
}

TEST(paths_normalize)
{
    static const char *const cases[][2] = {
        {"", "."},          {"a//b/./", "a/b"}, {"a/..", "."}, {"a/../../b", "../b"},
        {"../..", "../.."}, {"/../a", "/a"},    {"//", "/"},   {"a/.../b", "a/.../b"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_text(path_normalize(cases[i][0]), cases[i][1]);
    expect_text(path_join("/", "a"), "/a");
    expect_text(path_parent("/a"), "/");
    expect_text(path_parent("a"), ".");
    assert_string_equal(path_below("/a", "/a/b"), "b");
    assert_string_equal(path_below("/", "/a"), "a");
    assert_null(path_below("/a", "/ab"));
}

TEST(a_time_is_read_as_programs_write_it_and_must_exist)
{
    static const char *const same[] = {
        "2026-12-01T09:30:00Z",   "2026-12-01T09:30:00.000Z",
        "2026-12-01t09:30:00z",   "2026-12-01 10:30:00.123456+01:00",
        "2026-12-01T04:30-05:00", "2026-12-01T09:30:00,999999999+00:00",
    };
    static const char *const wrong[] = {
        "2026-02-31", "2026-02-29",           "2026-04-31T09:30:00Z", "2026-13-01",
        "01-12-26",   "2026-12-01T09:30:00.", "2026-12-01T25:00",     "2026-12-01.5",
    };
    struct error err;
    int64_t unix_s = 0;
    for (size_t i = 0; i < COUNT(same); i++) {
        SUCCEEDS(time_parse(same[i], &unix_s, &err));
        assert_int_equal(unix_s, 1796117400);
    }
    SUCCEEDS(time_parse("2028-02-29", &unix_s, &err));
    for (size_t i = 0; i < COUNT(wrong); i++)
        FAILS(time_parse(wrong[i], &unix_s, &err), ERR_USAGE, "is not a time");
}

TEST(durations_go_both_ways)
{
    static const struct {
        const char *text;
        int64_t ms;
    } cases[] = {{"90", 90000}, {"500ms", 500}, {"1.5h", 5400000}, {"1h30m", 5400000}};
    static const char *const wrong[] = {"", "0", "-1s", "1h30", "h", "1w", "1.s", "3651d", "1 s"};
    struct error err;
    int64_t ms = 0;
    for (size_t i = 0; i < COUNT(cases); i++) {
        SUCCEEDS(duration_parse(cases[i].text, &ms, &err));
        assert_int_equal(ms, cases[i].ms);
    }
    for (size_t i = 0; i < COUNT(wrong); i++)
        FAILS(duration_parse(wrong[i], &ms, &err), ERR_USAGE, "duration");
    struct buf text = {0};
    duration_format(&text, 7199);
    expect_text(buf_take(&text), "1h59m");
}

TEST(numbers_stop_at_their_maximum)
{
    int64_t number = 0;
    assert_true(text_to_number(span_of("9223372036854775807"), INT64_MAX, &number));
    assert_true(number == INT64_MAX);
    assert_false(text_to_number(span_of("9223372036854775808"), INT64_MAX, &number));
    assert_false(text_to_number(span_of("7"), 5, &number));
    assert_false(text_to_number(span_of("+1"), 5, &number));
    assert_false(text_to_number(span_of(""), 5, &number));
}

TEST(untrusted_text_is_made_harmless)
{
    static const char *const cases[][3] = {
        /* text, for a terminal, for a shell */
        {"a/b.c", "a/b.c", "a/b.c"},
        {"", "", "''"},
        {"it's é", "it's é", "'it'\\''s é'"},
        {"\x1b[2J\n", "\\x1b[2J\\x0a", "'\x1b[2J\n'"},
        {"\xc0\xaf", "\\xc0\\xaf", "'\xc0\xaf'"},
        {"\xe2\x80\x8f", "\\xe2\\x80\\x8f", "'\xe2\x80\x8f'"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct buf text = {0};
        text_escape(&text, span_of(cases[i][0]));
        expect_text(buf_take(&text), cases[i][1]);
        text_shell_quote(&text, cases[i][0]);
        expect_text(buf_take(&text), cases[i][2]);
    }
}

TEST(any_bytes_survive_json)
{
    static const char *const pieces[] = {"a",
                                         "\"",
                                         "\n",
                                         "é",
                                         "\xff",
                                         "\xf4",
                                         "\x80",
                                         "\xed\xa0\x80",
                                         "\xf4\x8f\xbf\xbf",
                                         "\xf4\x8f\xbc\x80"};
    struct dice dice = dice_new();
    for (size_t round = 0; round < 1000; round++) {
        struct error err;
        CLEANUP(buf_done) struct buf bytes = {0};
        for (size_t left = dice_roll(&dice, 6); left > 0; left--)
            buf_add_text(&bytes, PICK(&dice, pieces));
        CLEANUP(json_free) json_t *sent = json_pack("[o]", json_bytes(buf_text(&bytes)));
        CLEANUP(buf_done) struct buf wire = {0};
        CLEANUP(json_free) json_t *received = NULL;
        json_write(&wire, sent);
        SUCCEEDS(json_parse(buf_span(&wire), &received, &err));
        expect_text(json_to_bytes(json_array_get(received, 0)), buf_text(&bytes));
    }
}

TEST(json_is_strict)
{
    struct error err;
    json_t *unused = NULL;
    FAILS(json_parse(span_of("{\"a\":1,\n\"a\":2}"), &unused, &err), ERR_USAGE, "line 2");
    FAILS(json_parse(span_of("{} x"), &unused, &err), ERR_USAGE, "invalid JSON");
    FAILS(json_parse((struct span){"[1\0]", 4}, &unused, &err), ERR_USAGE, "NUL");

    CLEANUP(json_free) json_t *object = json_of("{'real':1.7e9,'whole':7,'nothing':null}");
    int64_t number = 3;
    FAILS(json_get_integer(object, "real", OPTIONAL, 0, 9, &number, &err), ERR_USAGE,
          "whole number");
    FAILS(json_get_integer(object, "whole", OPTIONAL, 0, 6, &number, &err), ERR_USAGE, "0 to 6");
    FAILS(json_get_integer(object, "nothing", REQUIRED, 0, 9, &number, &err), ERR_USAGE, "missing");
    SUCCEEDS(json_get_integer(object, "nothing", OPTIONAL, 0, 9, &number, &err));
    assert_int_equal(number, 3);
    FAILS(json_expect_keys(object, (const char *const[]){"real", "whole", NULL}, &err), ERR_USAGE,
          "unknown field \"nothing\"");
}

/* test_limits.py shows that this ends the program when memory runs out. */
TEST(jansson_allocates_as_we_do)
{
    json_malloc_t allocate = NULL;
    json_get_alloc_funcs(&allocate, NULL);
    assert_true(allocate == xmalloc);
}

TEST(errors_gain_context_and_keep_their_code)
{
    struct error err;
    errno = ENOENT;
    error_format_errno(&err, "cannot open %s", "x");
    FAILS(error_wrap(&err, "step %d", 2), ERR_SYSTEM, "step 2: cannot open x: No such file");
    CLEANUP(string_free) char *text = repeated("a", 3000);
    FAILS(error_set(&err, ERR_USAGE, "%s", text), ERR_USAGE, "a...");
    for (enum error_code code = ERR_INTERNAL; code <= ERR_UNSUPPORTED; code++)
        assert_int_equal(error_code_named(error_code_name(code)), code);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(base64url_round_trips),
        cmocka_unit_test(base64url_has_one_spelling),
        cmocka_unit_test(standard_base64_is_padded),
        cmocka_unit_test(a_map_owns_its_keys_and_lists_them_in_order),
        cmocka_unit_test(buffers_grow_and_stay_terminated),
        cmocka_unit_test(lists_sort_and_end_in_null),
        cmocka_unit_test(paths_normalize),
        cmocka_unit_test(durations_go_both_ways),
        cmocka_unit_test(a_time_is_read_as_programs_write_it_and_must_exist),
        cmocka_unit_test(numbers_stop_at_their_maximum),
        cmocka_unit_test(untrusted_text_is_made_harmless),
        cmocka_unit_test(any_bytes_survive_json),
        cmocka_unit_test(json_is_strict),
        cmocka_unit_test(jansson_allocates_as_we_do),
        cmocka_unit_test(errors_gain_context_and_keep_their_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
