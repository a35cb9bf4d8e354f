/* Our reader of ignore rules against `git check-ignore`, on generated files at three levels. */
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "git/repo/ignore.h"
#include "tests/unit/git_program.h"
#include "tests/unit/support.h"

#define ROUNDS 600
#define PATHS 150

static const char *const directories[] = {"a", "b", "ab", ".a", "a b"};
static const char *const files[] = {"c", "ac", "a.c", "C", "c ", "#c", "!c", "c*", "[c]", "1", "]"};
static const char *const rule_files[] = {".git/info/exclude", ".gitignore", "a/.gitignore",
                                         "a/b/.gitignore"};

static void add_rule(struct dice *dice, struct buf *text)
{
    /* No name ends in "**" after a letter, which versions of git read differently. */
    /* clang-format off */
    static const char *const globs[] = {
        "a", "a", "b", "c", "*", "*", "**", "**", "***", "?", "??", "a*", "*c", "*.c", ".*", "a**c",
        "**c", "a b", "c\\ ", "\\#c", "#c", "\\!c", "c\\*", "\\[c]", "[c]", "[a-c]", "[!a]",
        "[^a]*", "[[:upper:]]", "[[:digit:]c]", "[]]", "[c", "[a/b]", "c\\", "c\\\\", "a\\", "",
    };
    /* clang-format on */
    static const char *const starts[] = {"", "", "", "/", "!", "!", "!/", " "};
    static const char *const ends[] = {"", "", "", "", "/", "/", " ", "/ ", "\r", " \r", "\r "};
    buf_add_text(text, PICK(dice, starts));
    for (size_t left = dice_roll(dice, 2) ? dice_roll(dice, 4) : 0; left > 0; left--)
        buf_printf(text, "%s/", PICK(dice, globs));
    buf_add_text(text, PICK(dice, globs));
    buf_printf(text, "%s\n", PICK(dice, ends));
}

/* Git asks the disk whether a path is a directory. */
static void make_paths(struct dice *dice, struct strings *out)
{
    struct error err;
    SUCCEEDS(directory_make("a/b", &err));
    SUCCEEDS(directory_make(".git/info", &err));
    while (out->count < PATHS) {
        CLEANUP(buf_done) struct buf path = {0};
        for (size_t left = dice_roll(dice, 4); left > 0; left--) {
            buf_add_text(&path, directories[dice_roll(dice, dice_roll(dice, 2) ? 2 : 5)]);
            SUCCEEDS(directory_make(path.data, &err));
            strings_add(out, path.data);
            buf_add_char(&path, '/');
        }
        buf_add_text(&path, PICK(dice, files));
        strings_add(out, path.data);
    }
    CLEANUP(string_free) char *lines = strings_join(out, "\n");
    SUCCEEDS(file_replace("paths", span_of(lines), FILE_CACHED, &err));
}

static char *write_rules(struct dice *dice)
{
    struct error err;
    struct buf all = {0};
    for (size_t i = 0; i < COUNT(rule_files); i++) {
        CLEANUP(buf_done) struct buf text = {0};
        for (size_t left = dice_roll(dice, 4); left > 0; left--)
            add_rule(dice, &text);
        SUCCEEDS(file_replace(rule_files[i], buf_span(&text), FILE_CACHED, &err));
        buf_printf(&all, "== %s\n%s", rule_files[i], buf_text(&text));
    }
    return buf_take(&all);
}

TEST(paths_are_ignored_as_in_git)
{
    struct dice dice = dice_new();
    CLEANUP(string_free) char *root = realpath(".", NULL);
    CLEANUP(strings_done) struct strings paths = {0};
    git_do("git,init,-q,--template=");
    make_paths(&dice, &paths);
    CLEANUP(ignore_done) struct ignore ignore = {.root = root};
    strings_adopt(&ignore.outer, path_join(root, rule_files[0]));

    size_t matches = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        CLEANUP(string_free) char *rules = write_rules(&dice);
        CLEANUP(strings_done)
        struct strings ignored = git_lines("git,check-ignore,--no-index,--stdin");
        ignore_forget(&ignore);
        for (size_t i = 0; i < paths.count; i++) {
            struct stat status;
            bool expected = strings_sorted_contain(&ignored, paths.items[i]);
            CHECK(ignore_matches(&ignore, paths.items[i], stat(paths.items[i], &status) == 0) ==
                      expected,
                  "git %s \"%s\" under\n%s", expected ? "ignores" : "shows", paths.items[i], rules);
        }
        matches += ignored.count;
    }
    assert_true(matches > ROUNDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_ignored_as_in_git),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
