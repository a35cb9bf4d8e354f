/* Rights, names and requests: what is accepted, its normal form, and what it matches. */
#include "policy/pattern/glob.h"
#include "policy/pattern/match.h"
#include "policy/rules/rights.h"
#include "tests/unit/support.h"

TEST(rights_get_a_normal_form)
{
    static const char *const cases[][2] = {
        {"read:./src//api/", "read:src/api"},
        {"read:src/**/**/x", "read:src/**/x"},
        {"read:.", "read:**"},
        {"read:/", "read:/**"},
        {"read:~", "read:~/**"},
        {"read:./~/x", "read:\\~/x"},
        {"read:./@types", "read:\\@types"},
        {"read:a/\\**", "read:a/\\**"},
        {"read:@toolchains", "read:@toolchains"},
        {"read:a / b/c", "read:a / b/c"},
        {" write : src ", "write:src"},
        {"exec:git   commit  **", "exec:git commit *"},
        {"exec:* *", "exec:*"},
        {"net:EXAMPLE.com.:443", "net:example.com:443"},
        {"net:*.example.com:*", "net:*.example.com"},
        {"net:[0:0::1]:80", "net:[::1]:80"},
        {"net:[::ffff:192.0.2.1]", "net:192.0.2.1"},
        {"branch:writ/**", "branch:writ/**"},
        {"force:*", "force:*"},
        {"db.query:select: *", "db.query:select: *"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error err;
        CLEANUP(rights_done) struct rights rights = {0};
        CLEANUP(strings_done) struct strings list = {0};
        SUCCEEDS(rights_add(&rights, EFFECT_ALLOW, cases[i][0], &err));
        SUCCEEDS(rights_add(&rights, EFFECT_ALLOW, cases[i][1], &err));
        rights_list(&rights, EFFECT_ALLOW, &list);
        expect_text(strings_join(&list, ","), cases[i][1]);
    }
}

TEST(wrong_rights_say_what_is_wrong)
{
    static const char *const cases[][2] = {
        {"read", "ACTION:RESOURCE"},
        {"raed:x", "the actions are exec, read, write"},
        {"db.:x", "unknown action"},
        {"read: ", "empty"},
        {"read:src/**.c", "src/**/*.c"},
        {"read:./ /etc", "start or end with a space"},
        {"read:src /", "start or end with a space"},
        {"read:a/../b", "\"..\""},
        {"read:~bob/x", "only ~/"},
        {"read:a\\b", "backslash"},
        {"read:a\\", "backslash"},
        {"read:a\nb", "control"},
        {"exec:git\u00a0push *", "U+00A0"},
        {"exec:git\u3000push *", "U+3000"},
        {"read:secrets\u200b", "U+200B"},
        {"read:@types/x", "\\@"},
        {"commit:/src", "relative"},
        {"branch:refs/heads/main", "short name"},
        {"worktree:a/b", "not a path"},
        {"net:https://example.com", "no scheme"},
        {"net:example.*", "expected a host"},
        {"net:a..com", "expected a host"},
        {"net:0x7f.1", "expected a host"},
        {"net:2130706433", "expected a host"},
        {"net:010.0.0.1", "expected a host"},
        {"net:::1", "[::1]"},
        {"net:example.com:", "a port"},
        {"net:example.com:65536", "a port"},
        {"listen:080", "a port"},
        {"env:A=1", "no value"},
        {"env:WRIT_TOKEN", "never passed"},
        {"sandbox:nativ", "native, bubblewrap"},
        {"admin:token", "tokens, policy"},
        {"force:yes", "it has: *"},
        {"delegate:System", "server's own"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error err;
        struct rights rights = {0};
        FAILS(rights_add(&rights, EFFECT_ALLOW, cases[i][0], &err), ERR_USAGE, cases[i][1]);
        assert_int_equal(rights.count, 0);
    }
}

TEST(limits_are_named)
{
    struct error err;
    CLEANUP(rights_done) struct rights rights = {0};
    CLEANUP(string_free) char *longest = repeated("a", GLOB_MAX_BYTES);
    CLEANUP(string_free) char *fits = xasprintf("tool:%s", longest);
    CLEANUP(string_free) char *too_long = xasprintf("%sa", fits);
    FAILS(rights_add(&rights, EFFECT_ALLOW, too_long, &err), ERR_TOO_LARGE, "1024");
    SUCCEEDS(rights_add(&rights, EFFECT_ALLOW, fits, &err));
    while (rights.count < RIGHTS_MAX) {
        CLEANUP(string_free) char *right = xasprintf("tool:%zu", rights.count);
        SUCCEEDS(rights_add(&rights, EFFECT_ALLOW, right, &err));
    }
    FAILS(rights_add(&rights, EFFECT_DENY, "tool:x", &err), ERR_TOO_LARGE, "256");

    struct request request = {0};
    CLEANUP(string_free) char *line = repeated("a", COMMAND_MAX_BYTES + 1);
    FAILS(request_make(ACTION_EXEC, line, NULL, &request, &err), ERR_TOO_LARGE, "256 KiB");
    FAILS(request_make(ACTION_READ, line, NULL, &request, &err), ERR_TOO_LARGE, "4096");
}

TEST(requests_name_one_real_thing)
{
    static const char *const wrong[][2] = {
        {"exec", " "},       {"read", ""},         {"net", "*.example.com"},
        {"listen", "*"},     {"worktree", ".."},   {"worktree", "a/b"},
        {"worktree", "-f"},  {"worktree", "a\nb"}, {"worktree", ".git"},
        {"team", "."},       {"team", "*"},        {"delegate", "system"},
        {"delegate", "a b"}, {"delegate", "*"},    {"delegate", "@set"},
        {"admin", "*"},
    };
    static const char *const right[][2] = {
        {"worktree", "."}, {"worktree", "café 2"}, {"team", "core"}, {"delegate", "ci@example.com"},
        {"listen", "80"},  {"admin", "keys"},      {"force", "*"},
    };
    struct error err;
    struct request request = {0};
    for (size_t i = 0; i < COUNT(wrong); i++)
        FAILS(request_parse(wrong[i][0], wrong[i][1], NULL, &request, &err), ERR_USAGE, "");
    for (size_t i = 0; i < COUNT(right); i++) {
        SUCCEEDS(request_parse(right[i][0], right[i][1], NULL, &request, &err));
        request_done(&request);
    }
}

struct match_case {
    const char *right;
    const char *resource;
    bool matches;
};

static void check_matches(const struct match_case *cases, size_t count,
                          const struct anchors *anchors)
{
    for (size_t i = 0; i < count; i++) {
        struct error err;
        CLEANUP(rights_done) struct rights rights = {0};
        CLEANUP(request_done) struct request request = {0};
        SUCCEEDS(rights_add(&rights, EFFECT_ALLOW, cases[i].right, &err));
        SUCCEEDS(request_make(rights.items[0].action, cases[i].resource, anchors, &request, &err));
        CHECK(match_request(rights.items[0].pattern, &request) == cases[i].matches, "%s against %s",
              cases[i].right, cases[i].resource);
    }
}

TEST(paths_match)
{
    static const struct match_case cases[] = {
        {"read:src", "src/a/b", true},
        {"read:src/**", "src", true},
        {"read:src", "src2", false},
        {"read:src", "src/../secret", false},
        {"read:*.c", "a.c", true},
        {"read:*.c", "src/a.c", false},
        {"read:*", ".hidden", true},
        {"read:**/.env", ".env", true},
        {"read:**/.env", "a/b/.env", true},
        {"read:**/.env", "a/.env.example", false},
        {"read:a/**/b/c", "a/b/b/c", true},
        {"read:a?c", "a/c", false},
        {"read:app/[id]/**", "app/[id]/page", true},
        {"read:app/[id]/**", "app/i/page", false},
        {"read:a\\*", "a*", true},
        {"read:a\\*", "ab", false},
        {"read:**", ".", true},
        {"read:**", "../x", false},
        {"read:**", "a/../../x", false},
        {"read:/**", "../x", false},
        {"read:**", "/etc/passwd", false},
        {"read:**", "~/x", false},
        {"read:~/**", "~/../x", false},
        {"read:~/x", "~/x/y", true},
        {"read:~/x", "./~/x", false},
        {"read:/**", "a", true},
        {"read:/**/key", "a/key", true},
        {"read:/a", "a", false},
        {"commit:**", "~/x", true},
    };
    check_matches(cases, COUNT(cases), NULL);
}

TEST(paths_match_in_every_spelling)
{
    static const struct match_case cases[] = {
        {"read:src", "/home/me/repo/src/a", true},
        {"read:src", "~/repo/src", true},
        {"read:src", "../repo/src", true},
        {"read:~/repo/src", "src/a", true},
        {"read:/home/me/repo", ".", true},
        {"read:~/.ssh", "../.ssh/id", true},
        {"read:~/.ssh", "/home//me/./.ssh", true},
        {"read:/home/me/.ssh", "~/.ssh", true},
        {"read:**", "/home/me/repo2", false},
        {"read:**", "../x", false},
        {"read:~", "/home/meg", false},
        {"read:~", "/home/me", true},
    };
    check_matches(cases, COUNT(cases), &(struct anchors){"/home/me/repo", "/home/me"});
}

TEST(commands_hosts_and_names_match)
{
    static const struct match_case cases[] = {
        {"exec:git *", "git", true},
        {"exec:cat caf\u00e9*x", "cat caf\u00e9\u00a0x", true},
        {"exec:git *", "  git\tlog  HEAD~1\n", true},
        {"exec:git *", "gitk", false},
        {"exec:git status", "git status -s", false},
        {"exec:git * main", "git push origin main", true},
        {"exec:ab*ba", "aba", false},
        {"net:example.com", "EXAMPLE.com.:443", true},
        {"net:example.com:443", "example.com:4430", false},
        {"net:example.com:443", "example.com", false},
        {"net:*.example.com", "a.b.example.com:80", true},
        {"net:*.example.com", "example.com", false},
        {"net:*.example.com", "badexample.com", false},
        {"net:*:443", "[::1]:443", true},
        {"net:[::1]", "[0::1]:80", true},
        {"branch:writ/**", "writ/a/b", true},
        {"branch:writ/api", "writ/api/x", false},
        {"tool:mcp__github__*", "mcp__github__search", true},
        {"tool:a?", "ab", false},
        {"tool:a\\*", "a*", true},
        {"worktree:*", ".", true},
    };
    check_matches(cases, COUNT(cases), NULL);
}

/* These would take years in a matcher that retried every star. */
TEST(many_stars_finish)
{
    CLEANUP(string_free) char *name = repeated("a", 2000);
    CLEANUP(string_free) char *stars = repeated("*a", 400);
    CLEANUP(string_free) char *pattern = xasprintf("%s*b", stars);
    assert_false(glob_segment_matches(span_of(pattern), span_of(name)));
    assert_false(glob_text_matches(span_of(pattern), span_of(name)));
    assert_true(glob_text_matches(span_of(stars), span_of(name)));

    CLEANUP(string_free) char *path = repeated("a/", 2000);
    CLEANUP(string_free) char *deep = repeated("**/a/", 200);
    CLEANUP(string_free) char *deep_pattern = xasprintf("%sb", deep);
    assert_false(glob_path_matches(span_of(deep_pattern), span_of(path)));
}

TEST(escaping_round_trips)
{
    static const char *const names[] = {"plain", "a*b?", "back\\slash", "~tilde", "@at", "[id]"};
    for (size_t i = 0; i < COUNT(names); i++) {
        CLEANUP(string_free) char *pattern = glob_escape(names[i]);
        assert_true(glob_is_literal(span_of(pattern)));
        assert_true(glob_segment_matches(span_of(pattern), span_of(names[i])));
        expect_text(glob_unescape(span_of(pattern)), names[i]);
    }
    assert_false(glob_is_literal(span_of("a\\\\*")));
}

TEST(a_suggested_pattern_keeps_the_spaces_of_its_path)
{
    struct error err;
    CLEANUP(request_done) struct request request = {0};
    SUCCEEDS(request_make(ACTION_READ, " /etc ", NULL, &request, &err));
    expect_text(match_pattern_for(&request), "?/etc?");
}

TEST(literals_are_listed)
{
    struct error err;
    CLEANUP(rights_done) struct rights rights = {0};
    CLEANUP(strings_done) struct strings texts = list_of("worktree:api,team:a,team:b*,team:@c");
    CLEANUP(strings_done) struct strings found = {0};
    SUCCEEDS(rights_add_all(&rights, EFFECT_ALLOW, &texts, &err));
    SUCCEEDS(rights_add(&rights, EFFECT_DENY, "worktree:web", &err));
    assert_true(rights_literals(&rights, ACTION_WORKTREE, &found));
    assert_false(rights_literals(&rights, ACTION_TEAM, &found));
    expect_text(strings_join(&found, ","), "api,a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rights_get_a_normal_form),
        cmocka_unit_test(wrong_rights_say_what_is_wrong),
        cmocka_unit_test(limits_are_named),
        cmocka_unit_test(requests_name_one_real_thing),
        cmocka_unit_test(paths_match),
        cmocka_unit_test(paths_match_in_every_spelling),
        cmocka_unit_test(commands_hosts_and_names_match),
        cmocka_unit_test(many_stars_finish),
        cmocka_unit_test(escaping_round_trips),
        cmocka_unit_test(a_suggested_pattern_keeps_the_spaces_of_its_path),
        cmocka_unit_test(literals_are_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
