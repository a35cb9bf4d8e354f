/* What an allow on `exec` lets through, and what a refusal says. */
#include "tests/unit/lines.h"

TEST(every_part_must_be_allowed)
{
    static const char *const allowed[] = {
        "git log | grep fix",
        "echo 'a && rm -rf b' \"; curl x\" \\; curl # ; curl x",
        "make test 2>&1 >/dev/null",
        "make && git status || echo failed; echo done &",
        "make \\\n  test &&\n  git status\n\n# done",
        "(cd src && make) || exit 1",
        "if grep -q a b; then make; elif [ -f c ]; then echo c; else :; fi",
        "for f in *.c \"a b\"; do cat \"$f\"; done",
        "while IFS= read -r line; do echo \"$line\"; done < list",
        "case \"$1\" in a|b) make;; (*) echo no;; esac",
        "{ make; echo \"$? ${x:-none} ${#x} ${x%.c} $'\"; } > log",
        "echo \"$(git rev-parse HEAD)\" `git describe` $(echo \"$(echo \")\")\")",
        "cat <(git show a) <(git show b)",
        "case $1 in a) make\nesac",
        "set -- a b; echo \"${list[0]}\" \"${list[@]}\"",
        "make &> log 2> errors",
        "cat <<'EOF'\n$(rm -rf x)\nEOF",
        "cat <<-EOF | grep a\n\t\"$HOME\" \\$(curl x) '$(echo a)'\n\tEOF\necho next",
        "grep a <<< \"$x\"",
        "set -euo pipefail; name=a; FILE=b; export CI=1; make \"$name\"",
        "i=0; i=$((i + 1)); echo $((i * 2)) $(( (1 + 2) ))",
        "make; rc=$?; [[ $rc -eq 0 && -f a ]] || exit $rc",
        "CI=1 LC_ALL=C timeout -k 1 5 nice -n5 env NO_COLOR=1 make",
        "time make &> log",
        "bash -lc 'make && sh -euc \"git status\"'",
        "git -C sub --no-pager log",
        "GIT_PAGER=cat git log",
        "git add src/{a,b}.c *.h",
        "git log \"$rev\" $range",
        "cat <<-E\n	$(git log) \\\n	$(echo a\necho b)\n	E",
    };
    static const char *const asked[] = {
        "CI=1 git commit -m x",
        "git commit -m \"$(cat <<'EOF'\nDon't `rm -rf x` (ever)\n\n$(git push)\nEOF\n)\"",
        "make test && git -C sub commit -am \"x\"",
        "git -c user.name=me commit",
    };
    static const char *const denied[] = {
        "git status && curl example.com",
        "git status\ncurl example.com",
        "git status & curl example.com",
        "echo \"`curl x`\" ",
        "echo ${x:-$(curl x)}",
        "echo > \"$(curl x)\"",
        "case $(curl x) in a) ;; esac",
        "for a in $(curl x); do echo; done",
        "a=$(curl x)",
        "PAGER=(curl x) git log",
        "time CI=/../curl make",
        "command export CI=$x; make",
        "make() { curl x; }; make",
        "cat <<EOF\n$(curl x)\nEOF",
        "cat <<A <<B\nA\n`curl x`\nB",
        "timeout 5 curl x",
        "sh -c 'make; curl x'",
        "LD_PRELOAD=x.so make",
        "env LD_PRELOAD=x.so make",
        "PATH=.; make",
        "path=.; make",
        "for PATH in .; do make; done",
        "echo ${PATH:=.}; make",
        "read PATH; make",
        "export MAKEFLAGS=x; make",
        "set -a; make",
        "./timeout 5 make",
        "./sh -c make",
        "sudo make",
        "/usr/bin/time -o out make",
        "$CMD status",
        "true",
        "# nothing",
        "git commit -m x; curl x",
    };
    CLEANUP(family_free) struct family *family = bearer_listing();
    EXPECT(family, allowed, EFFECT_ALLOW);
    EXPECT(family, asked, EFFECT_ASK);
    EXPECT(family, denied, EFFECT_DENY);
}

TEST(safe_commands_lose_their_dangerous_options)
{
    static const char *const allowed[] = {
        "ls -la | sort -r | uniq -c | head -n 3 > out",
        "git -C sub diff --stat HEAD -- \"$f\"",
        "git log --oneline -5 && git status --short && git branch -a",
        "find . -name '*.c' -exec grep -l x {} +",
        "git ls-files | xargs wc -l",
        "sed -n 1,20p README.md",
        "rg --pre-glob x -n a src/*.c",
        "uniq -c \"$f\"",
    };
    static const char *const asked[] = {
        "make",
        "ls; rm a",
        "sort -ro out in",
        "sort --out=x in",
        "sort $x",
        "sort *",
        "uniq in out",
        "find . -delete",
        "find . -fprint out",
        "find . -exec rm {} +",
        "xargs rm",
        "xargs sort",
        "xargs -rn",
        "sed -n 'w out' in",
        "sed -n -i 1p in",
        "rg --pre ./x a",
        "git diff --output=x",
        "git -C sub log --ext-diff",
        "git grep -Ovim x",
        "git branch -D x",
        "git -c core.pager=x log",
        "date -s now",
        "echo x > /etc/motd",
        "uniq -\"$x\" out",
        "rg -e $! -- --pre=./x",
    };
    static const char *const denied[] = {
        "cat < .env",
    };
    CLEANUP(family_free) struct family *family = bearer_minted("edit");
    EXPECT(family, allowed, EFFECT_ALLOW);
    EXPECT(family, asked, EFFECT_ASK);
    EXPECT(family, denied, EFFECT_DENY);
}

TEST(sed_may_run_any_script_that_only_prints)
{
    static const char *const allowed[] = {
        "sed -n '/^## Install/,/^## /p' README.md",
        "sed -n -e 1p -e '$p' a b",
        "sed -n -E 's|^v([0-9]+)/w.*|\\1|gp' a",
        "sed -n '10,+5{=;p};/[[:alpha:]]\\//!d;20q' a",
        "sed -n 1p -- \"$f\"",
        "sed -n 1p src/*.c",
    };
    static const char *const denied[] = {
        "sed -n '/a/w out' in",  "sed -n 's/a/b/w out' in", "sed -n 's/a/b/pe' in",
        "sed -n '1e date' in",   "sed -n -e p -e 'W out'",  "sed -n p in -i",
        "sed -n p in -Ei",       "sed -n p in --in-pl",     "sed -n -f script in",
        "sed -n p --expr='w o'", "sed -n \"$script\" in",   "sed -n p \"$f\"",
        "sed -n 's/[/]/p/w o/'", "sed -n '/[/p;/]/w o'",    "sed -n '/a\\/p;/w o'",
        "sed -n -- 'w out' in",  "sed -n '1r /etc/passwd'", "sed -n 's/a'",
    };
    CLEANUP(family_free)
    struct family *family = bearer_holding((struct wish){.allow = "exec:sed -n *"});
    EXPECT(family, allowed, EFFECT_ALLOW);
    EXPECT(family, denied, EFFECT_DENY);
}

TEST(text_that_bash_reads_twice_is_not_understood)
{
    static const char *const denied[] = {
        "y='$(curl x)'; echo {$,}{y@P}",
        "y='a[$(curl x)]'; echo {,$}[y]",
        "echo {Z..a}'$(curl x)'",
        "echo \"${x/a/<(curl x)}\"",
        "echo \"${x#>(curl x)}\"",
        "echo \"${x:-\"$\\(curl x)\"}\"",
        "echo \"${x:-\"$\"(curl x)}\"",
        "cat <<E\n${x:-\"$\"(curl x)}\nE",
        "echo \"${x:-\"{$,}{y@P}\"}\"",
        "echo \"`echo \"{$,}{y@P}\"`\"",
        "cat <<'E\001'\nE\001\001\ncurl x\nE\001",
        "cat <<'E\177'\nE\001\177\ncurl x\nE\177",
    };
    static const char *const allowed[] = {
        "echo {a..z} {A..F} {1..9} {$a,${b}}.c '{$,}' a$,b",
        "echo \"${x:-\"a (b)\"}\" \"${f#\"$dir\"/}\" \"${x//\\\"/\\$}\" ${x%$}",
        "echo \"`echo \"$x\"`\" `echo \"{a}\"`",
    };
    CLEANUP(family_free) struct family *family = bearer_listing();
    EXPECT(family, denied, EFFECT_DENY);
    EXPECT(family, allowed, EFFECT_ALLOW);
}

TEST(a_refusal_names_the_part_and_the_way_forward)
{
    static const char *const cases[][2] = {
        {"make && curl 'a b'", "at exec \"curl 'a b'\": no right of token web"},
        {"make && curl x", "writ token grant web 'exec:curl x'"},
        {"echo > /etc/motd", "writ token grant web write:/etc/motd"},
        {"echo > \"$f\"", "write the path out"},
        {"git \"$x\" origin", "an expansion"},
        {"make; $x", "a program that is named by an expansion"},
    };
    CLEANUP(family_free) struct family *family = bearer_listing();
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct decision decision = line_decide(family, cases[i][0], false);
        CHECK(strstr(decision.reason, cases[i][1]), "%s: %s", cases[i][0], decision.reason);
    }
}

TEST(full_access_stays_under_the_policy)
{
    CLEANUP(family_free) struct family *family = bearer_minted("full-access");
    family_expect(family, "exec:curl x > /opt/x", EFFECT_ALLOW);
    family_expect(family, "net:example.com", EFFECT_ALLOW);
    family_expect(family, "write:~/notes", EFFECT_ALLOW);
    family_expect(family, "read:~/.ssh/id", EFFECT_DENY);
    family_expect(family, "delegate:other", EFFECT_DENY);
    family_expect(family, "force:*", EFFECT_DENY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_part_must_be_allowed),
        cmocka_unit_test(safe_commands_lose_their_dangerous_options),
        cmocka_unit_test(sed_may_run_any_script_that_only_prints),
        cmocka_unit_test(text_that_bash_reads_twice_is_not_understood),
        cmocka_unit_test(a_refusal_names_the_part_and_the_way_forward),
        cmocka_unit_test(full_access_stays_under_the_policy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
