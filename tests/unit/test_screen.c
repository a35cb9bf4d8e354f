/* Which of a command's output reaches a terminal. */
#include "executor/frontend/screen_filter.h"
#include "tests/unit/support.h"

#define ST "\033\\"
#define LOST "\xef\xbf\xbd"

/* Whole, and then a byte at a time. */
static void expect(const char *output, const char *shown)
{
    size_t len = strlen(output);
    for (size_t step = len; step > 0; step = step > 1) {
        CLEANUP(screen_filter_done) struct screen_filter filter = {0};
        CLEANUP(buf_done) struct buf got = {0};
        for (size_t at = 0; at < len; at += step)
            screen_filter_pass(&filter, (struct span){output + at, step}, &got);
        screen_filter_pass(&filter, span_of("."), &got);
        CLEANUP(string_free) char *expected = xconcat(shown, ".");
        assert_string_equal(buf_text(&got), expected);
    }
}

TEST(what_draws_on_the_screen_passes)
{
    static const char *const kept[] = {
        "plain\r\n\t\b\a\016\017 ”❝» 漢 😝 caf\xe9!",
        "\033[m\033[38:2::1:2:3m\033[2J\033[3;4H\033[2 q\033[!p\033[5@",
        "\033[?1049;2004h\033[?25l\033[>1u\033[<u\033[>4;2m\033[?2026$p\033[6n\033[c\033[18t",
        "\0337\0338\033M\033=\033c\033(0\033(B\033#8",
        "\033]11;?\a\033]4;1;rgb:ff/00/00" ST "\033]104\a",
        "\033]8;id=1;https://example.com/a;b" ST "link\033]8;;" ST,
        "\033P+q544e" ST "\033P$qm" ST "\033P0;1q#0;2;0;0;0~~-" ST,
        ("\033_Ga=T,f=100,t=d,z=-1;QUJD" ST),
    };
    for (size_t i = 0; i < COUNT(kept); i++)
        expect(kept[i], kept[i]);
}

TEST(what_reaches_beyond_the_screen_is_dropped)
{
    static const char *const dropped[] = {
        "\033]52;c;QQ==\a\033]52;c;?" ST "\033]052;c;QQ==\a\033]5522;type=read" ST,
        "\033]0;títle\a\033]2;title" ST "\033ktitle" ST "\033]7;file:///tmp\a\033]\a",
        "\033]9;hi\a\033]777;notify;a;b\a\033]1337;File=name=YQ==:QQ==\a\033]50;font\a",
        "\033]8;;ssh://example.com\a\033]8;;file:///tmp/a\a\033]8\a\033]11;$(x)\a",
        "\033Ptmux;\033\033]52;c;QQ==\a" ST "\033P\033]52;c;QQ==\a" ST,
        "\033P@kitty-cmd{}" ST "\033P1000p" ST "\033P$qrm x" ST "\033P+qzz" ST "\033P0;1|17/41" ST,
        "\033_Ga=T,t=t;QQ==" ST "\033_Gt=d,t=f;QQ==" ST "\033_title" ST "\033^a" ST "\033Xa" ST,
        "\033[21t\033[8;1;1t\033[018t\033[5i\033[?5i\033[12;2]\033[1?2h\005",
        "\033[?46h\033[?25;0038h\033[?4294967334h\033[?2l\033%@\033 G",
    };
    for (size_t i = 0; i < COUNT(dropped); i++)
        expect(dropped[i], "");
}

TEST(a_malformed_sequence_is_not_left_to_the_terminal)
{
    expect("\x9d"
           "52;c;QQ==\x9c",
           LOST "52;c;QQ==" LOST);
    expect("\xc2\x9d", "\xc2" LOST);
    expect("\xe0\x80\x9b", "\xe0" LOST LOST);
    expect("\xc2\033]52\a\x9d", "\xc2" LOST);
    expect("\033\033]52\a]52", "]52");
    expect("\033\r]52;c;QQ==\a", "\r");
    expect("\033[2\b1t\033[1\x7fm", "\b\033[1m");
    expect("\033]8;;https://a\x9c\x9d"
           "52\a",
           "");
    expect("\033]11;?\033[m", "\033[m");
    expect("\033]52;c;\030a", "a");
    expect("\033]52;left open\nnext", "\nnext");
    expect("\033Pq~\r\n~" ST, "\033Pq~~" ST);
}

TEST(a_sequence_past_the_limit_is_dropped)
{
    CLEANUP(screen_filter_done) struct screen_filter filter = {0};
    CLEANUP(buf_done) struct buf picture = {0};
    CLEANUP(buf_done) struct buf shown = {0};
    buf_add_text(&picture, "\033Pq");
    memset(buf_extend(&picture, SCREEN_SEQUENCE_MAX_BYTES), '~', SCREEN_SEQUENCE_MAX_BYTES);
    screen_filter_pass(&filter, buf_span(&picture), &shown);
    assert_int_equal(filter.held.len, SCREEN_SEQUENCE_MAX_BYTES);
    screen_filter_pass(&filter, span_of(ST "\033[mnext"), &shown);
    assert_string_equal(buf_text(&shown), "\033[mnext");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_draws_on_the_screen_passes),
        cmocka_unit_test(what_reaches_beyond_the_screen_is_dropped),
        cmocka_unit_test(a_malformed_sequence_is_not_left_to_the_terminal),
        cmocka_unit_test(a_sequence_past_the_limit_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
