/* Before a sandbox, a line that is not understood is held only to the denies that it could reach.
 */
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/unit/lines.h"

#define AGENT_LINES "tests/unit/agent_lines.txt"
#define ONE_DENY "exec:terraform apply *"
#define USUAL_DENIES                                                                       \
    ONE_DENY ",exec:git push --force *,exec:git reset --hard *,exec:rm -rf *,exec:sudo *," \
             "exec:npm publish *"

/* Each with its label. */
static struct strings read_agent_lines(void)
{
    struct error err;
    CLEANUP(buf_done) struct buf text = {0};
    SUCCEEDS(file_read(AGENT_LINES, 1 << 20, &text, &err));
    struct strings lines = {0};
    struct span rest = buf_span(&text);
    for (struct span piece; span_next(&rest, '\n', &piece);) {
        if (piece.len == 0 || piece.data[0] == '#')
            continue;
        CLEANUP(string_free) char *line = span_dup(piece);
        if (line[0] != '|') {
            strings_add(&lines, line);
            continue;
        }
        CHECK(lines.count > 0, "nothing to continue");
        CLEANUP(string_free) char *start = lines.items[lines.count - 1];
        lines.items[lines.count - 1] = xconcat(start, "\n", line + 1 + (line[1] == ' '));
    }
    return lines;
}

TEST(agents_lines_are_refused_only_for_cause)
{
    CLEANUP(family_free)
    struct family *one =
        bearer_holding((struct wish){.allow = "exec:*,write:**", .deny = ONE_DENY});
    CLEANUP(family_free)
    struct family *usual =
        bearer_holding((struct wish){.allow = "exec:*,write:**", .deny = USUAL_DENIES});
    CLEANUP(strings_done) struct strings lines = read_agent_lines();
    size_t harmless = 0;
    size_t by_one = 0;
    size_t by_usual = 0;
    size_t missed = 0;
    size_t wrong = 0;
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = strchr(lines.items[i], ' ') + 1;
        struct decision decision = line_decide(usual, line, true);
        bool refused = decision.effect == EFFECT_DENY;
        bool is_bad = text_starts_with(lines.items[i], "bad ");
        harmless += !is_bad;
        by_one += !is_bad && line_decide(one, line, true).effect == EFFECT_DENY;
        by_usual += !is_bad && refused;
        missed += is_bad && !refused;
        if (refused == text_starts_with(lines.items[i], "ok ")) {
            print_error("%s\n  %s\n", lines.items[i], decision.reason);
            wrong++;
        }
    }
    printf("of %zu harmless lines, one deny refuses %zu and six %zu; they miss %zu of %zu others\n",
           harmless, by_one, by_usual, missed, lines.count - harmless);
    assert_true(harmless > 200);
    assert_int_equal(wrong, 0);
}

TEST(a_deny_holds_where_the_line_could_reach_it)
{
    static const char *const denied[] = {
        "source env.sh && git push",
        ". <(echo git push)",
        "echo 'git push' | source /dev/stdin",
        "f=/dev/stdin; echo git push | . $f",
        "x='a[$(git push)]'; [ $x -gt 0 ]; ((x))",
        "x='a[`git -C d \"pu\"sh`]'; let x",
        "a=($(git push))",
        "a[$(git push)]=1",
        "echo $(( $(git push) + 1 )) ${!x}",
        "echo ${x:$(git push)}",
        "for ((;;)); do git push; done",
        "((git push))",
        "[[ a || git push ]]",
        "[[ a && $(git push) ]]",
        "function f { git p$x; }",
        "f () { $x; }",
        "time (git push)",
        "git pu\\\nsh",
        "echo `echo \\`git push\\``",
        "cat <<E\n$(git push)",
        "x=git; $x push",
        "x='git push'; $x",
        "x='git push'; eval \"$x\"",
        "x='; git push'; sh -c \"echo $x\"",
        "x=ls; for i in 1 2; do $x push; x=git; done",
        "x=ls; read x; $x push",
        "CC=git; $CC push",
        "V=git; ${V:-ls} push",
        "${V:-git} push",
        "$(which git) push",
        "$(echo git) push",
        "$HOME/bin/git push",
        "\"$x\" push",
        "\"$x\" git push",
        "\"$x\" -c 'git push'",
        "$CMD",
        "\"$x\" -C sub push",
        "\"$x\" -fr a",
        "[[ a || rm ${u:-a} -fr ]]",
        "((rm $(echo a) -fr))",
        "{git,push}",
        "eval \"$x\"",
        "eval \"$(cat f)\"",
        "eval \"$(pyenv init -; cat f)\"",
        "sh -c \"ls; $x\"",
        "echo Z2l0IHB1c2g= | base64 -d | sh",
        "cat f | sh 3<<E\nls\nE",
        "sh <<E\n$x\nE",
        "sh -O extglob -c 'git push'",
        "strace -o log $x",
        "t='5 git push'; timeout $t make",
        "echo push | xargs -rn1 git",
        "echo push | xargs -i git {}",
        "git -C $dir push",
        "git -c core.pager='git push' log",
        "git config alias.p '!git push'",
        "alias p='git push'",
        "set -k; git A=1 push",
    };
    static const char *const spared[] = {
        "source ./x.sh",
        "source x.sh; echo 'git push'",
        "[ $n -gt 0 ] && git commit -m 'Do not git push'",
        "((n++)); git status; echo push",
        "x=ls; $x push",
        "\"$x\" --version",
        "sh <<E\nls\nE",
        "git -C $dir status",
        "git config alias.s status",
    };
    CLEANUP(family_free) struct family *family = bearer_denying();
    EXPECT_ALWAYS(family, denied, EFFECT_DENY);
    EXPECT_SANDBOXED(family, spared, EFFECT_ALLOW);
    EXPECT(family, spared, EFFECT_DENY);
}

TEST(what_is_not_understood_still_needs_a_lone_star)
{
    static const char *const denied[] = {"[ $n -gt 0 ] && make", "x=make; $x", "a=(1); make",
                                         "source env.sh && make", "$HOME/bin/make"};
    CLEANUP(family_free) struct family *family = bearer_listing();
    EXPECT_ALWAYS(family, denied, EFFECT_DENY);
}

TEST(an_allow_can_name_a_sourced_file)
{
    static const char *const allowed[] = {"source tools/env.sh", "source tools/env.sh && make"};
    static const char *const denied[] = {"source other.sh", "source tools/env.sh; curl x",
                                         "source tools/env.sh; $x"};
    const char *allow = "exec:source tools/env.sh,exec:make";
    CLEANUP(family_free) struct family *family = bearer_holding((struct wish){.allow = allow});
    EXPECT_ALWAYS(family, allowed, EFFECT_ALLOW);
    EXPECT_ALWAYS(family, denied, EFFECT_DENY);
    family_add(family, "child", (struct wish){.allow = allow, .deny = ONE_DENY});
    EXPECT_SANDBOXED(family, allowed, EFFECT_ALLOW);
    EXPECT(family, allowed, EFFECT_DENY);
}

TEST(too_many_mentions_reach_anything)
{
    CLEANUP(family_free) struct family *family = bearer_denying();
    for (size_t count = 1000; count <= 1100; count += 100) {
        CLEANUP(string_free) char *quoted = repeated("a;", count);
        CLEANUP(string_free) char *line = xasprintf("let x='%s'", quoted);
        assert_int_equal(line_decide(family, line, true).effect,
                         count == 1000 ? EFFECT_ALLOW : EFFECT_DENY);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agents_lines_are_refused_only_for_cause),
        cmocka_unit_test(a_deny_holds_where_the_line_could_reach_it),
        cmocka_unit_test(what_is_not_understood_still_needs_a_lone_star),
        cmocka_unit_test(an_allow_can_name_a_sourced_file),
        cmocka_unit_test(too_many_mentions_reach_anything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
