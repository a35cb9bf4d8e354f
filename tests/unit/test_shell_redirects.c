/* Redirects, which are reads and writes. */
#include "tests/unit/lines.h"

static struct family *confined(void)
{
    return bearer_holding((struct wish){.allow = "exec:*,read:**,write:src"});
}

TEST(a_redirect_is_a_read_or_a_write)
{
    static const char *const allowed[] = {
        "echo > src/a >> ./src/b 2> /home/me/repo/src/c < README.md",
        "echo > /dev/null 2> /dev/stderr < /dev/zero >&2 2>&-",
        "cd src && echo > a",
        "cd src && cd api && ls | sort > ../a",
        "(cd /etc && ls); echo > src/a",
        "cd \"$x\" && echo > ~/repo/src/a",
        "sh -c 'cd /'; echo > src/a",
        "for d in a b; do (cd $d; ls); done > src/a",
        "cat < <(ls) > >(cat)",
        "exec 3> src/a; echo >&3",
        "cat < README.md 2>&1 > /dev/stdout",
    };
    static const char *const denied[] = {
        "echo x > /etc/motd",
        "echo >| a",
        "echo &>> a",
        "cat <> README.md",
        "exec 3> a",
        "{ echo; } > a",
        "echo > src/../a",
        "echo > '~'/repo/src/a",
        "cat < /etc/passwd",
        "cat < .env",
        "sh -c 'echo > a'",
        "echo > \"$f\"",
        "echo > src/*",
        "cd src; echo > a",
        "cd src || echo > a",
        "ls || cd src && echo > a",
        "! cd src && echo > a",
        "cd src | ls && echo > a",
        "cd /etc && echo > src/a",
        "cd \"$x\" && echo > src/a",
        "cd - && echo > src/a",
        "eval 'cd /etc'; echo > src/a",
        "while ls; do echo > src/a; cd /etc; done",
        "f() { echo > src/a; }; cd /etc; f",
        "HOME=/etc; echo > ~/repo/src/a",
        "find . -execdir sh -c 'echo > src/a' \\;",
        "cat < /dev/tcp/example.com/80",
        "echo < README.md >&0 > /dev/stdout",
        "exec 3< README.md; sh -c 'echo > /dev/fd/2' 2>&3",
    };
    CLEANUP(family_free) struct family *family = confined();
    EXPECT(family, allowed, EFFECT_ALLOW);
    EXPECT(family, denied, EFFECT_DENY);
}

TEST(a_sandbox_judges_its_own_places)
{
    static const char *const left[] = {"echo > /tmp/x", "echo > ~/.cache/y", "echo > \"$f\"",
                                       "cat < /etc/passwd", "echo > /dev/tcp/localhost/80"};
    static const char *const refused[] = {"echo > /etc/motd", "echo > a", "cat < .env"};
    CLEANUP(family_free) struct family *family = confined();
    for (size_t i = 0; i < COUNT(left); i++) {
        assert_int_equal(line_decide(family, left[i], true).effect, EFFECT_ALLOW);
        assert_int_equal(line_decide(family, left[i], false).effect, EFFECT_DENY);
    }
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_int_equal(line_decide(family, refused[i], true).effect, EFFECT_DENY);
}

TEST(a_deny_on_devices_holds_before_a_sandbox_too)
{
    static const char *const denied[] = {"echo x > /dev/sda", "cd /dev && cat a >> sdb1"};
    static const char *const allowed[] = {"ls /dev", "make > /dev/null 2> /dev/stderr", "ls > a"};
    static const char *const private[] = {"echo x > /dev/shm/a"};
    CLEANUP(family_free) struct family *open = confined();
    EXPECT_SANDBOXED(open, private, EFFECT_ALLOW);
    CLEANUP(family_free)
    struct family *family =
        bearer_holding((struct wish){.allow = "exec:*,write:/**", .deny = "write:/dev"});
    EXPECT_ALWAYS(family, denied, EFFECT_DENY);
    EXPECT_ALWAYS(family, allowed, EFFECT_ALLOW);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_redirect_is_a_read_or_a_write),
        cmocka_unit_test(a_sandbox_judges_its_own_places),
        cmocka_unit_test(a_deny_on_devices_holds_before_a_sandbox_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
