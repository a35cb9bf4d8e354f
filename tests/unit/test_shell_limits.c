/* Lines that are huge, or no shell syntax at all. */
#include "policy/shell/syntax.h"
#include "tests/unit/lines.h"

TEST(huge_lines_are_judged_within_bounds)
{
    static const char *const pieces[] = {
        "$(",          "( ",    "{ ",   "\"${a:-",     "if ",        "a;",
        "a|",          "eval ", "env ", "strace sh ",  "xargs ",     "cd a;>b;",
        "find -exec ", "<<a ",  "a=1 ", "strace git ", "cat <<a\n$("};
    CLEANUP(family_free) struct family *strict = bearer_denying();
    CLEANUP(family_free)
    struct family *open = bearer_holding((struct wish){.allow = "exec:*,write:**"});
    for (size_t i = 0; i < COUNT(pieces); i++) {
        CLEANUP(string_free)
        char *start = repeated(pieces[i], (COMMAND_MAX_BYTES - 16) / strlen(pieces[i]));
        CLEANUP(string_free) char *line = xasprintf("%s git push", start);
        CHECK(line_decide(strict, line, true).effect == EFFECT_DENY, "%s", pieces[i]);
        CHECK(line_decide(open, line, true).effect == EFFECT_ALLOW, "%s", pieces[i]);
    }
    CLEANUP(string_free) char *body = repeated("a line of $text\n", 16000);
    CLEANUP(string_free) char *line = xasprintf("cat > a <<EOF\n%sEOF", body);
    assert_int_equal(line_decide(strict, line, false).effect, EFFECT_ALLOW);
}

TEST(a_denied_command_is_found_after_any_amount_of_text)
{
    static const char *const starts[][2] = {
        {"rm ", "-v "},         {"rm -", "vd"},     {"rm ", "--x a "},   {"x=-v; rm ", "$x "},
        {"let a; rm ", "a=b "}, {"a=(", "$((1)) "}, {"x=rm; $x ", "a "},
    };
    CLEANUP(family_free) struct family *family = bearer_denying();
    for (size_t i = 0; i < COUNT(starts); i++) {
        CLEANUP(string_free)
        char *middle = repeated(starts[i][1], (COMMAND_MAX_BYTES - 32) / strlen(starts[i][1]));
        CLEANUP(string_free) char *line = xconcat(starts[i][0], middle, " -fr x");
        CHECK(line_decide(family, line, true).effect == EFFECT_DENY, "%s", starts[i][1]);
    }
}

TEST(a_marker_that_is_sought_again_and_again_is_short)
{
    CLEANUP(family_free) struct family *family = bearer_denying();
    for (size_t len = SYNTAX_MAX_MARKER_BYTES; len <= SYNTAX_MAX_MARKER_BYTES + 1; len++) {
        enum effect effect = len > SYNTAX_MAX_MARKER_BYTES ? EFFECT_DENY : EFFECT_ALLOW;
        CLEANUP(string_free) char *marker = repeated("E", len);
        CLEANUP(string_free) char *xargs = xasprintf("xargs -I %s echo", marker);
        CLEANUP(string_free) char *heredoc = xasprintf("cat <<%s\n%s", marker, marker);
        assert_int_equal(line_decide(family, xargs, false).effect, effect);
        assert_int_equal(line_decide(family, heredoc, false).effect, effect);
    }
}

TEST(any_text_gets_an_answer)
{
    static const char *const pieces[] = {
        " ",      " ",       " ",        "\n",        ";",      "&",      "|",       "<",
        ">",      "(",       ")",        "{",         "}",      "[",      "]",       "'",
        "\"",     "\\",      "`",        "$",         "$(",     "${",     "$((",     "<<",
        "#",      "=",       "*",        "~",         "-",      "%",      ":",       ",",
        "1",      "a",       "\x1c",     "\xff",      "if ",    "for ",   "case ",   " in ",
        "do ",    "done",    "git ",     "env ",      "sh -c ", "xargs ", "-I",      "find ",
        "-exec ", "cd ",     "[[ ",      "printf ",   "read ",  "set ",   "export ", "trap ",
        "eval ",  "sed -n ", "timeout ", "/dev/tcp/", "''"};
    CLEANUP(family_free) struct family *family = bearer_denying();
    struct dice dice = dice_new();
    for (size_t i = 0; i < 50000; i++) {
        CLEANUP(buf_done) struct buf line = {0};
        buf_add_text(&line, "git push\n");
        for (size_t left = dice_roll(&dice, 10); left > 0; left--)
            buf_add_text(&line, PICK(&dice, pieces));
        CHECK(line_decide(family, line.data, i % 2).effect == EFFECT_DENY, "%s", line.data);
    }
}

TEST(past_a_limit_a_line_is_not_understood)
{
    CLEANUP(family_free) struct family *family = bearer_listing();
    CLEANUP(string_free) char *many = repeated("make;", 1000);
    CLEANUP(string_free) char *too_many = repeated("make;", 1100);
    assert_int_equal(line_decide(family, many, false).effect, EFFECT_ALLOW);
    assert_non_null(strstr(line_decide(family, too_many, false).reason, "this many commands"));

    /* Each of these may fail, and so doubles the directories that the shell may be in. */
    assert_int_equal(line_decide(family, "cd a; cd b; cd c; echo > f", false).effect, EFFECT_ALLOW);
    assert_int_equal(line_decide(family, "cd a; cd b; cd c; cd d; echo > f", false).effect,
                     EFFECT_DENY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(huge_lines_are_judged_within_bounds),
        cmocka_unit_test(a_denied_command_is_found_after_any_amount_of_text),
        cmocka_unit_test(a_marker_that_is_sought_again_and_again_is_short),
        cmocka_unit_test(any_text_gets_an_answer),
        cmocka_unit_test(past_a_limit_a_line_is_not_understood),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
