/*
 * The path matcher against the one behind git's ignore files. Their rules coincide for an anchored
 * pattern with no brackets that does not end in "**": there too, a match covers what is below it.
 */
#include "base/file.h"
#include "policy/pattern/glob.h"
#include "tests/unit/git_program.h"
#include "tests/unit/support.h"

#define PATTERNS 200
#define PATHS 200

static char *random_path(struct dice *dice)
{
    static const char *const names[] = {"a", "b", "ab", "ba", "aab", "a.c", ".a", "a*", "a?"};
    struct buf path = {0};
    for (size_t left = dice_roll(dice, 5); left > 0; left--)
        buf_printf(&path, "%s/", PICK(dice, names));
    buf_add_text(&path, PICK(dice, names));
    return buf_take(&path);
}

static char *random_pattern(struct dice *dice)
{
    static const char *const globs[] = {"a",   "b",   "*",   "?",  "a*",   "*b",
                                        "*a*", "a?b", "*.c", ".*", "a\\*", "?\\?"};
    struct buf pattern = {0};
    for (size_t left = 1 + dice_roll(dice, 3); left > 0; left--)
        buf_printf(&pattern, "%s/%s", dice_roll(dice, 3) ? "" : "/**", PICK(dice, globs));
    return buf_take(&pattern);
}

TEST(paths_match_as_in_git)
{
    struct error err;
    struct dice dice = dice_new();
    CLEANUP(strings_done) struct strings paths = {0};
    while (paths.count < PATHS)
        strings_adopt(&paths, random_path(&dice));
    CLEANUP(string_free) char *lines = strings_join(&paths, "\n");
    SUCCEEDS(file_replace("paths", span_of(lines), FILE_CACHED, &err));
    git_do("git,init,-q,--template=");

    size_t matches = 0;
    for (size_t round = 0; round < PATTERNS; round++) {
        CLEANUP(string_free) char *pattern = random_pattern(&dice);
        SUCCEEDS(file_replace(".gitignore", span_of(pattern), FILE_CACHED, &err));
        CLEANUP(strings_done)
        struct strings ignored = git_lines("git,check-ignore,--no-index,--stdin");
        for (size_t i = 0; i < paths.count; i++)
            CHECK(glob_path_matches(span_of(pattern + 1), span_of(paths.items[i])) ==
                      strings_sorted_contain(&ignored, paths.items[i]),
                  "%s against %s", pattern, paths.items[i]);
        matches += ignored.count;
    }
    assert_true(matches > PATTERNS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_match_as_in_git),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
