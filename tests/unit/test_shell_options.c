/* Asks and denies see through the order, grouping and spelling of options. Allows do not. */
#include "base/text.h"
#include "policy/pattern/option_tables.h"
#include "tests/unit/lines.h"

/* Each list has "|" between its lines. */
static const struct example {
    const char *pattern;
    const char *caught;
    const char *spared;
} examples[] = {
    {"rm -rf *",
     "rm -fr x|rm -r -f x|rm x -Rf|rm --recursive --force x|rm --rec --f x|rm -rfv x|rm -fr|"
     "rm -v -f a -r b|/bin/rm -fr x|sudo rm -fr x|strace -f rm -fr x|A=1 nice rm -fR x|"
     "sh -c 'rm -fr x'|xargs rm -fr|find . -exec rm -fr {} +|rm -f -\"$x\" y|rm x -f\"$y\"|"
     "o=-r; rm -f $o x|o='-v -fr'; rm x $o|for o in -fr; do rm x \"$o\"; done|rm -fr -- x",
     "rm -- -rf|rm -r x|rm -f x|rm -r -- -f|rm --force x|rm -f \"$x\"|rm ./-rf|rmdir -rf x|"
     "git rm -rf x|echo rm -fr|rm -r x && ls -f|rm --no-preserve-root -r x"},
    {"rm --recursive --force *", "rm -rf x|rm -R x --forc", "rm -r x"},
    {"rm -rf*", "rm -fr x|rm x -r -f", "rm -r x"},
    {"rm -rf /", "rm -fr /|rm / -rf|rm -r --force --no-preserve-root /|rm -rf -- /",
     "rm -fr /tmp|rm -r /"},
    {"rm -rf /*", "rm -fr /usr|rm -R -f /", "rm -fr usr"},
    {"rm -fr ~/*", "rm -rf ~/a", "rm -rf a"},
    {"rm -*r*", "rm -fr x", "rm -f x"},
    {"sudo rm -rf *", "sudo rm -fr x|nice sudo rm x -Rf", "rm -fr x|sudo rm -r x"},
    {"git push --force *",
     "git push origin --force|git push -f|git -C d push -uf origin|git push origin +main|"
     "git push origin main -fu|git push origin +HEAD:main|git push origin \"+$b\"|"
     "git --no-pager push --forc|git -c user.name=x push o -f|/usr/lib/git-core/git-push -f|"
     "f=--force; git -C d push origin $f|git push origin -- +main",
     "git push --follow-tags|git push origin main|git push --force-with-lease|git push -o f o|"
     "git push -of origin|git push -o -f origin|git push -u origin \"$b\"|git fetch -f|"
     "git push -u origin $(git branch --show-current)|git checkout -f push|git push origin a+b|"
     "git -C push add -f x"},
    {"git push -f *", "git push --force|git push o +m", "git push --force-with-lease"},
    {"git push --force*", "git push -f|git push o --force-with-lease=x", "git push --follow-tags"},
    {"git push * --force", "git push -f|git push -f origin main", "git push origin"},
    {"git push*--force*", "git push -f|git push origin +main", "git push origin"},
    {"git push --force-with-lease *", "git push o --force-with-l", "git push --force"},
    {"git push --delete *", "git push origin :old|git push o -d old", "git push origin a:b"},
    {"git push origin main", "git push -u origin main|git push origin +main",
     "git push -u origin main2"},
    {"git * --no-verify *", "git commit -nm x|git push --no-verify",
     "git push -n|git commit -m -n"},
    {"git commit -n *", "git commit -m x --no-verify|git commit -anm x|git commit --no-veri",
     "git commit -m \"-n\"|git commit -mn|git commit -am -n|git commit --message -n|"
     "git commit --no-edit|git commit -uno|git commit -- -n|git commit -m '--no-verify is bad'"},
    {"git commit -m * --amend", "git commit --amend -m x", "git commit -m --amend"},
    {"git reset --hard *", "git reset HEAD~1 --hard|git reset -q --har", "git reset --soft a"},
    {"git clean -fd *", "git clean -xdf|git clean -d --force", "git clean -nd|git clean -f -ed"},
    {"git branch -D *", "git branch -df x|git branch --delete --force x", "git branch -d x"},
    {"git checkout -- *", "git checkout -q -- .|git checkout main -- a", "git checkout -b x"},
    {"git -c *", "git -C d -c user.name=x log", "git switch -c x|git grep -c a"},
    {"git stash", "git -C d stash", "git stash -u|git stash list"},
    {"env", "env", "env -u A make"},
    {"python3", "python3", "python3 -m pytest|python3 --version"},
    {"python3 -c *", "python3 -uc x|python3 -W error -c x",
     "python3 a.py -c x|python3 -m pytest -c x|python3 -u a.py -c x"},
    {"docker run --privileged *",
     "docker run --rm -it --privileged a|docker -c b run -e A --privileged a",
     "docker run -it a ls --privileged|docker run --privileged=false a"},
    {"curl -X POST *", "curl u --request POST|curl -sXPOST u|curl u --request=POST",
     "curl -X GET u|curl -s POST"},
    {"chmod -R 777 *", "chmod 777 -R a|chmod --recursive 777 a", "chmod 777 a|chmod -R 755 a"},
    {"sed -i *", "sed -ni.bak p a|sed -e p --in-place a", "sed -e -i a|sed -n /i/p a"},
    {"npm install -g *", "npm -g install a|npm install a --global", "npm install a -- -g"},
    {"npm publish *", "npm --registry r publish|npm -w a publish", "npm -s run publish"},
    {"kubectl delete *", "kubectl -n prod delete pod a|kubectl --as me delete a",
     "kubectl -n delete get a|kubectl --as \"$me\" get a"},
    {"kill -9 *", "kill -KILL 1|kill 1 -9", "kill -19 1|kill -l"},
    {"find * -delete", "find . -delete -print", "find . -depth -ls|find . -name -delete -print"},
    {"terraform apply -auto-approve *", "terraform -chdir=a apply -lock=false --auto-approve",
     "terraform apply -lock=false"},
    {"go test -v *", "go test ./... -v", "go test -vet=off"},
    {"tool -ab --long-name *", "tool x -b --long-n -a|tool --long-name=1 -cba",
     "tool -ab --long|tool -a --long-name|tool --long-name -a '-b c'"},
    {"tool --env prod *", "tool up --env=prod|tool -q --env prod up", "tool up --env dev"},
    {"tool -delete *", "tool a -delete", "tool -detail"},
    {"tool -B *", "tool a -\"$x\"", "tool -j$(nproc)|tool -j\"$n\" a"},
};

static size_t count_wrong(const struct family *family, const char *pattern, const char *lines,
                          enum effect effect)
{
    size_t wrong = 0;
    struct span rest = span_of(lines);
    for (struct span piece; span_next(&rest, '|', &piece);) {
        CLEANUP(string_free) char *line = span_dup(piece);
        if (line_decide(family, line, false).effect == effect &&
            line_decide(family, line, true).effect == effect)
            continue;
        print_error("under %s, %s does not get %s\n", pattern, line, effect_name(effect));
        wrong++;
    }
    return wrong;
}

/* A policy's rules are found through an index, and a token's are not. */
static struct family *holding_back(const char *pattern, enum effect effect, bool in_policy)
{
    CLEANUP(string_free) char *right = xconcat("exec:", pattern);
    if (!in_policy)
        return bearer_holding((struct wish){.allow = "exec:*",
                                            .ask = effect == EFFECT_ASK ? right : NULL,
                                            .deny = effect == EFFECT_DENY ? right : NULL});
    CLEANUP(string_free)
    char *policy =
        xasprintf("{'rules':[{'effect':'allow','actor':'*','action':'exec','resource':'*'},"
                  "{'effect':'%s','actor':'*','action':'exec','resource':'%s'}]}",
                  effect_name(effect), pattern);
    struct family *family = family_new(policy);
    family_add(family, "web", (struct wish){.allow = "exec:*"});
    return family;
}

TEST(a_deny_or_an_ask_sees_through_options)
{
    size_t wrong = 0;
    for (const struct example *example = examples; example < examples + COUNT(examples); example++)
        for (size_t i = 0; i < 2; i++) {
            enum effect effect = i == 0 ? EFFECT_ASK : EFFECT_DENY;
            CLEANUP(family_free) struct family *family = holding_back(example->pattern, effect, i);
            wrong += count_wrong(family, example->pattern, example->caught, effect);
            wrong += count_wrong(family, example->pattern, example->spared, EFFECT_ALLOW);
        }
    assert_int_equal(wrong, 0);
}

TEST(no_allow_is_wider_for_it)
{
    CLEANUP(family_free)
    struct family *family = bearer_holding(
        (struct wish){.allow = "exec:rm -rf *,exec:git push origin *", .ask = "exec:ls -la *"});
    assert_int_equal(count_wrong(family, "", "rm -rf x|git push origin a", EFFECT_ALLOW), 0);
    assert_int_equal(count_wrong(family, "", "ls -la", EFFECT_ASK), 0);
    assert_int_equal(
        count_wrong(family, "", "rm -fr x|rm x -rf|git push -f origin a|ls -al", EFFECT_DENY), 0);
}

/* The index may leave out only the rules that do not match. */
TEST(a_policy_and_a_token_agree)
{
    static const char *const programs[] = {"git",  "git push",   "rm",
                                           "tool", "docker run", "sudo rm"};
    static const char *const words[] = {"-f", "-r", "-rf", "--force", "--x", "-C", "--",
                                        "a",  "b",  "+a",  "push",    "-o",  "*",  "a*"};
    struct dice dice = dice_new();
    size_t denied = 0;
    for (size_t i = 0; i < 200; i++) {
        const char *program = PICK(&dice, programs);
        CLEANUP(buf_done) struct buf pattern = {0};
        buf_add_text(&pattern, program);
        for (size_t left = 1 + dice_roll(&dice, 3); left > 0; left--)
            buf_printf(&pattern, " %s", PICK(&dice, words));
        CLEANUP(family_free) struct family *token = holding_back(pattern.data, EFFECT_DENY, false);
        CLEANUP(family_free) struct family *policy = holding_back(pattern.data, EFFECT_DENY, true);
        for (size_t j = 0; j < 100; j++) {
            CLEANUP(buf_done) struct buf line = {0};
            buf_add_text(&line, program);
            for (size_t left = dice_roll(&dice, 6); left > 0; left--)
                buf_printf(&line, " %s", words[dice_roll(&dice, COUNT(words) - 2)]);
            enum effect effect = line_decide(token, line.data, false).effect;
            CHECK(line_decide(policy, line.data, false).effect == effect, "%s under %s", line.data,
                  pattern.data);
            denied += effect == EFFECT_DENY;
        }
    }
    assert_true(denied > 200);
}

TEST(the_tables_are_sorted_and_well_formed)
{
    for (size_t i = 0; i < option_table_count; i++) {
        const struct option_table *table = &option_tables[i];
        CHECK(option_table_named(table->name, NULL) == table, "%s", table->name);
        CHECK(!table->options[0] ||
                  (table->options[0] == ' ' && text_ends_with(table->options, " ")),
              "%s", table->name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deny_or_an_ask_sees_through_options),
        cmocka_unit_test(no_allow_is_wider_for_it),
        cmocka_unit_test(a_policy_and_a_token_agree),
        cmocka_unit_test(the_tables_are_sorted_and_well_formed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
