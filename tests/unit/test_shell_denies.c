/* The disguises that a deny on `exec` sees through. */
#include "tests/unit/lines.h"

TEST(a_deny_sees_through_every_disguise)
{
    static const char *const denied[] = {
        "git -C sub push",
        "git --git-dir=.git -c user.name=x --no-pager push",
        "/usr/bin/git push",
        "/usr/lib/git-core/git-push origin",
        "git \"pu\"sh",
        "\\git p\\ush",
        "timeout 5 git push",
        "bash -c 'git push'",
        "bash -o pipefail -c \"sh -c 'git -C a push'\"",
        "echo $(git push)",
        "cat <<EOF\n$(rm -rf x)\nEOF",
        "exec command env A=1 nohup git push",
        "sudo -u me git push",
        "env -i git -C sub push",
        "strace -f sh -c 'git push'",
        "noglob git push",
        "time { git push; }",
        "flock lock git push",
        "flock lock -c 'git push'",
        "flock --unknown lock true",
        "watch --unknown true",
        "bash --norc -c -- 'git push'",
        "jobs -x git push",
        "git filter-branch --tree-filter true",
        "watch -n 1 git push",
        "eval 'git push'",
        "trap 'git push' EXIT",
        "f() { git push; }",
        "function f { git push; }",
        "f() { git \"$@\"; }; f push",
        "alias g=git",
        "hash -p /usr/bin/git g",
        ". <(echo git push)",
        "echo git push | sh",
        "sh <<EOF\ngit push\nEOF",
        "bash /dev/stdin",
        "bash -c \"$script\"",
        "fish -c ls",
        "su -c ls",
        "find . -exec git push \\;",
        "find . -exec echo \"$x\" -execdir rm -rf {} +",
        "echo push | xargs git",
        "xargs -I{} git {}",
        "xargs env",
        "xargs -I ab git \"a$x\"",
        "env -S 'git push'",
        "git -c alias.p=push p",
        "git -c core.fsmonitor='git push' status",
        "git --config-env=alias.p=P p",
        "git config alias.p push",
        "GIT_EDITOR='git push' git commit",
        "git rebase -x 'git push' main",
        "git rebase --exe='git push' main",
        "git submodule foreach --recursive git push",
        "git bisect run git push",
        "exec -a git-push git",
        "ARGV0=git-push git",
        "f() { sh; }; eval 'echo git push | f'",
        "exec 3<<<'git push'; cd /dev/fd; sh 3",
        "GIT_PAGER=sh git log --format='git push'",
        "GIT_EDITOR='git pu' GIT_EDITOR+=sh git commit",
        "xargs -a -Ix git",
        "git submodule foreach sh -c 'git push'",
        "git submodule foreach 'git -C' '' push",
        "git reba\"$x\" -x 'git push' main",
    };
    static const char *const denied_with_no_sandbox[] = {
        "env A=$words true",        "source ./x.sh", "find . $action", "xargs -I % sh -c 'echo %'",
        "GIT_CONFIG_COUNT=1 git p",
    };
    static const char *const allowed[] = {
        "make test && git commit -am \"x\"",
        "echo git push; grep 'rm -rf' a; git log --grep push",
        "timeout 5 grep \"$x\" git push",
        "git -C \"$dir\" status",
        "git -c user.name=x -c color.ui=never log",
        "git --version",
        "command -v git",
        ". .venv/bin/activate && pytest",
        "bash build.sh \"$x\"",
        "eval 'make test'",
        "trap 'rm -f lock' EXIT",
        "f() { make \"$@\"; }; f test",
        "find . -name '*.o' -exec rm {} +",
        "find \"$dir\" -name \"$name\" -print",
        "git ls-files | xargs -n 1 wc -l",
        "git rebase -x 'make test' main",
        "sh",
        "xargs -a list -I{} git add {}",
        "git submodule foreach git commit -m 'a; b (c)'",
        "git submodule foreach 'git fetch && git status'",
    };
    CLEANUP(family_free) struct family *family = bearer_denying();
    EXPECT_ALWAYS(family, denied, EFFECT_DENY);
    EXPECT(family, denied_with_no_sandbox, EFFECT_DENY);
    EXPECT_ALWAYS(family, allowed, EFFECT_ALLOW);
}

TEST(an_expansion_counts_as_all_that_it_could_become)
{
    static const char *const denied[] = {
        "git $x",         "git \"$x\"",
        "git p${x}h",     "git pus?",
        "git [p]ush",     "git {push,x}",
        "git {,} push",   "git $empty push",
        "git $'push'",    "git $(echo push)",
        "$git push",      "\"$a\" -c 'git push'",
        "gi* push",       "=git push",
        "rm $flags x",    "rm \"$f\"",
        "rm -r\"$f\" x",  "rm *",
        "rm ~/.cache",    "npm publish \"$x\" --tag latest",
        "npm publish $x", "nice -n $! 5 git push",
    };
    static const char *const denied_with_no_sandbox[] = {
        "git -C $dir status",
        "timeout $t make",
        "git -C $! sub push",
    };
    static const char *const allowed[] = {
        "git log $x",
        "git \"s$x\"",
        "\"$VENV/bin/python\" x.py",
        "~/bin/tool $x",
        "A=$x B=\"$y\" make",
        "rm -- \"$f\" $g",
        "rm *.o build/* \"$dir/file\"",
        "rm -f $x",
        "kill $!",
    };
    CLEANUP(family_free) struct family *family = bearer_denying();
    EXPECT_ALWAYS(family, denied, EFFECT_DENY);
    EXPECT(family, denied_with_no_sandbox, EFFECT_DENY);
    EXPECT_ALWAYS(family, allowed, EFFECT_ALLOW);
}

TEST(what_shells_read_differently_is_not_understood)
{
    static const char *const denied[] = {
        "echo &>/dev/null git push",
        "echo &>a &>b",
        "{ echo; } >",
        "echo $'\\' ; git push ; #'",
        "((git push))",
        "[[ a || git push ]]",
        "echo \"${x:-'}\"; git push; \"'}\"",
        "echo \"$\\\n(git push)\"",
        "git pu\\\nsh",
        "{git push}",
        "{ echo } always { git push }",
        "echo *(e:'git push':)",
        "echo ${(e)x}",
        "echo $~x",
        "echo \"$x[y]\"",
        "echo ${x@P}",
        "echo ${!x}",
        "echo ${a[x]}",
        "echo ${x:y}",
        "echo $[x]",
        "echo $((x))",
        "x='a[$(git push)]'; echo $((x))",
        "x=1; read x; echo $((x))",
        "_=1; echo $((_))",
        "[[ $x -eq 1 ]]",
        "[ $x ]",
        "test -v 'a[$(git push)]'",
        "printf -v 'a[$(git push)]' x",
        "printf %d \"$x\"",
        "read 'a[$(git push)]'",
        "declare -i x",
        "let x",
        "RANDOM=$x",
        "PS4='$(git push)'; set -x; ls",
        "set -k",
        "echo `echo \\`git push\\``",
        "echo >&'$(git push)'",
        "git 10>x push",
        "cat <<EOF\nEO\\\nF\ngit push\nEOF",
        "echo $(cat <<EOF\nEOF)\ngit push\nEOF\n)",
        "cat <<EOF",
        "echo 'a",
        "echo a)",
        "if ls",
        "a[ # ]; git push",
        "time a[ '$(git push)' ]=1",
        "cat <<E\n$(echo # \\\n'\ngit push #'\n)\nE",
        "cat <<E\n$(git pu'\\\n'sh)\nE",
        "cat <<-E\n$(cat <<'F'\n	F\ngit push\nF\n)\nE",
    };
    CLEANUP(family_free) struct family *family = bearer_denying();
    EXPECT(family, denied, EFFECT_DENY);
}

TEST(builtins_evaluate_only_numbers)
{
    static const char *const denied[] = {
        "y='a[$(git push)]'; for x in y+=1; do echo $((x)); done",
        "[[ y+=1 -eq 1 ]]",
        "[[ a == \"]]\" || make -eq 'a[$(git push)]' ]]",
        "printf %ln PATH",
        "printf '%*n' 1 PATH",
        "printf %d y",
        "printf '%s %d' a 1 b y",
        "printf '%s %d %s' $x 1 y",
        "printf '%*s' y a",
        "x=-pPATH; wait \"$x\"",
        "[ -t 'path[$(git push)]' ]",
        "[ \"$x\" y ]",
        "command -pp let 'a[$(git push)]'",
        "printf '\\u0025d' y",
    };
    static const char *const allowed[] = {
        "for x in 1 2; do echo $((x)); done",
        "[[ a == \"]]\" ]]",
        "printf '%-9s %ld%% %.1f\\n' \"$name\" 0x1f -2.5 b $? 1",
        "make & pid=$!; wait \"$pid\"; wait $!; wait",
        "[ -t 1 ] && [ \"$1\" = -t ] && [ \"$a\" != b -a -v y ]",
        "command -p ls",
        "printf '\\u2500 %s' y",
    };
    CLEANUP(family_free) struct family *family = bearer_denying();
    EXPECT(family, denied, EFFECT_DENY);
    EXPECT_ALWAYS(family, allowed, EFFECT_ALLOW);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deny_sees_through_every_disguise),
        cmocka_unit_test(an_expansion_counts_as_all_that_it_could_become),
        cmocka_unit_test(what_shells_read_differently_is_not_understood),
        cmocka_unit_test(builtins_evaluate_only_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
