/* Shell lines against rules. tests/e2e/test_gate_shell.py compares the parser with real shells. */
#include "policy/shell/syntax.h"
#include "tests/unit/family.h"

#define EXPECT(family, lines, effect) expect_lines(family, lines, COUNT(lines), effect)

static struct decision decide(const struct family *family, const char *line, bool sandboxed)
{
    struct error err;
    struct site site = {{FAMILY_ROOT, FAMILY_HOME}, NULL, sandboxed};
    CLEANUP(request_done) struct request request = {0};
    SUCCEEDS(request_from_line(line, &site, &request, &err));
    struct decision decision;
    chain_decide(&family->chain, family->policy, &request, &decision);
    return decision;
}

static void expect_lines(const struct family *family, const char *const *lines, size_t count,
                         enum effect effect)
{
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        struct decision decision = decide(family, lines[i], false);
        if (decision.effect != effect)
            print_error("%s\n  %s\n", lines[i], decision.reason);
        wrong += decision.effect != effect;
    }
    CHECK(wrong == 0, "%zu lines did not get %s", wrong, effect_name(effect));
}

static struct family *holding(struct wish wish)
{
    struct family *family = family_new(NULL);
    family_add(family, "web", wish);
    return family;
}

static struct family *listing(void)
{
    return holding(
        (struct wish){.allow = "exec:git *,exec:make *,exec:grep *,exec:echo *,exec:cat *,write:**",
                      .ask = "exec:git commit *",
                      .deny = "exec:git push *,exec:rm -rf *"});
}

static struct family *denying(void)
{
    return holding((struct wish){.allow = "exec:*,write:**",
                                 .deny = "exec:git push *,exec:rm -rf *,exec:rm /home/me/.cache,"
                                         "exec:npm publish * --tag latest"});
}

static struct family *confined(void)
{
    return holding((struct wish){.allow = "exec:*,read:**,write:src"});
}

static struct family *minted(const char *preset)
{
    struct error err;
    struct family *family = family_new(NULL);
    SUCCEEDS(family_mint(family, "web", (struct wish){.preset = preset}, &err));
    return family;
}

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
    CLEANUP(family_free) struct family *family = listing();
    EXPECT(family, allowed, EFFECT_ALLOW);
    EXPECT(family, asked, EFFECT_ASK);
    EXPECT(family, denied, EFFECT_DENY);
}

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
        "env A=$words true",
        "watch -n 1 git push",
        "eval 'git push'",
        "trap 'git push' EXIT",
        "f() { git push; }",
        "function f { git push; }",
        "f() { git \"$@\"; }; f push",
        "alias g=git",
        "hash -p /usr/bin/git g",
        "source ./x.sh",
        ". <(echo git push)",
        "echo git push | sh",
        "sh <<EOF\ngit push\nEOF",
        "bash /dev/stdin",
        "bash -c \"$script\"",
        "fish -c ls",
        "su -c ls",
        "find . -exec git push \\;",
        "find . -exec echo \"$x\" -execdir rm -rf {} +",
        "find . $action",
        "echo push | xargs git",
        "xargs -I{} git {}",
        "xargs -I % sh -c 'echo %'",
        "xargs env",
        "xargs -I ab git \"a$x\"",
        "env -S 'git push'",
        "git -c alias.p=push p",
        "git -c core.fsmonitor='git push' status",
        "git --config-env=alias.p=P p",
        "git config alias.p push",
        "GIT_CONFIG_COUNT=1 git p",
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
    CLEANUP(family_free) struct family *family = denying();
    EXPECT(family, denied, EFFECT_DENY);
    EXPECT(family, allowed, EFFECT_ALLOW);
}

TEST(an_expansion_counts_as_all_that_it_could_become)
{
    static const char *const denied[] = {
        "git $x",
        "git \"$x\"",
        "git p${x}h",
        "git pus?",
        "git [p]ush",
        "git {push,x}",
        "git {,} push",
        "git $empty push",
        "git $'push'",
        "git $(echo push)",
        "git -C $dir status",
        "$git push",
        "\"$a\" -c 'git push'",
        "gi* push",
        "=git push",
        "timeout $t make",
        "rm $flags x",
        "rm \"$f\"",
        "rm -r\"$f\" x",
        "rm *",
        "rm ~/.cache",
        "npm publish \"$x\" --tag latest",
        "npm publish $x",
        "git -C $! sub push",
        "nice -n $! 5 git push",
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
    CLEANUP(family_free) struct family *family = denying();
    EXPECT(family, denied, EFFECT_DENY);
    EXPECT(family, allowed, EFFECT_ALLOW);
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
    CLEANUP(family_free) struct family *family = denying();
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
    CLEANUP(family_free) struct family *family = minted("edit");
    EXPECT(family, allowed, EFFECT_ALLOW);
    EXPECT(family, asked, EFFECT_ASK);
    EXPECT(family, denied, EFFECT_DENY);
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
    CLEANUP(family_free) struct family *family = listing();
    EXPECT(family, denied, EFFECT_DENY);
    EXPECT(family, allowed, EFFECT_ALLOW);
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
    CLEANUP(family_free) struct family *family = denying();
    EXPECT(family, denied, EFFECT_DENY);
    EXPECT(family, allowed, EFFECT_ALLOW);
}

TEST(a_sandbox_judges_its_own_places)
{
    static const char *const left[] = {"echo > /tmp/x", "echo > ~/.cache/y", "echo > \"$f\"",
                                       "cat < /etc/passwd", "echo > /dev/tcp/localhost/80"};
    static const char *const refused[] = {"echo > /etc/motd", "echo > a", "cat < .env"};
    CLEANUP(family_free) struct family *family = confined();
    for (size_t i = 0; i < COUNT(left); i++) {
        assert_int_equal(decide(family, left[i], true).effect, EFFECT_ALLOW);
        assert_int_equal(decide(family, left[i], false).effect, EFFECT_DENY);
    }
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_int_equal(decide(family, refused[i], true).effect, EFFECT_DENY);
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
    CLEANUP(family_free) struct family *family = listing();
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct decision decision = decide(family, cases[i][0], false);
        CHECK(strstr(decision.reason, cases[i][1]), "%s: %s", cases[i][0], decision.reason);
    }
}

TEST(huge_lines_are_judged_within_bounds)
{
    static const char *const pieces[] = {
        "$(",          "( ",    "{ ",   "\"${a:-",     "if ",        "a;",
        "a|",          "eval ", "env ", "strace sh ",  "xargs ",     "cd a;>b;",
        "find -exec ", "<<a ",  "a=1 ", "strace git ", "cat <<a\n$("};
    CLEANUP(family_free) struct family *strict = denying();
    CLEANUP(family_free) struct family *open = holding((struct wish){.allow = "exec:*,write:**"});
    for (size_t i = 0; i < COUNT(pieces); i++) {
        CLEANUP(string_free)
        char *start = repeated(pieces[i], (COMMAND_MAX_BYTES - 16) / strlen(pieces[i]));
        CLEANUP(string_free) char *line = xasprintf("%s git push", start);
        CHECK(decide(strict, line, true).effect == EFFECT_DENY, "%s", pieces[i]);
        CHECK(decide(open, line, true).effect == EFFECT_ALLOW, "%s", pieces[i]);
    }
    CLEANUP(string_free) char *body = repeated("a line of $text\n", 16000);
    CLEANUP(string_free) char *line = xasprintf("cat > a <<EOF\n%sEOF", body);
    assert_int_equal(decide(strict, line, false).effect, EFFECT_ALLOW);
}

TEST(a_marker_that_is_sought_again_and_again_is_short)
{
    CLEANUP(family_free) struct family *family = denying();
    for (size_t len = SYNTAX_MAX_MARKER_BYTES; len <= SYNTAX_MAX_MARKER_BYTES + 1; len++) {
        enum effect effect = len > SYNTAX_MAX_MARKER_BYTES ? EFFECT_DENY : EFFECT_ALLOW;
        CLEANUP(string_free) char *marker = repeated("E", len);
        CLEANUP(string_free) char *xargs = xasprintf("xargs -I %s echo", marker);
        CLEANUP(string_free) char *heredoc = xasprintf("cat <<%s\n%s", marker, marker);
        assert_int_equal(decide(family, xargs, false).effect, effect);
        assert_int_equal(decide(family, heredoc, false).effect, effect);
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
    CLEANUP(family_free) struct family *family = denying();
    struct dice dice = dice_new();
    for (size_t i = 0; i < 50000; i++) {
        CLEANUP(buf_done) struct buf line = {0};
        buf_add_text(&line, "git push\n");
        for (size_t left = dice_roll(&dice, 10); left > 0; left--)
            buf_add_text(&line, PICK(&dice, pieces));
        CHECK(decide(family, line.data, false).effect == EFFECT_DENY, "%s", line.data);
    }
}

TEST(full_access_stays_under_the_policy)
{
    CLEANUP(family_free) struct family *family = minted("full-access");
    family_expect(family, "exec:curl x > /opt/x", EFFECT_ALLOW);
    family_expect(family, "net:example.com", EFFECT_ALLOW);
    family_expect(family, "write:~/notes", EFFECT_ALLOW);
    family_expect(family, "read:~/.ssh/id", EFFECT_DENY);
    family_expect(family, "delegate:other", EFFECT_DENY);
    family_expect(family, "force:*", EFFECT_DENY);
}

TEST(past_a_limit_a_line_is_not_understood)
{
    CLEANUP(family_free) struct family *family = listing();
    CLEANUP(string_free) char *many = repeated("make;", 1000);
    CLEANUP(string_free) char *too_many = repeated("make;", 1100);
    assert_int_equal(decide(family, many, false).effect, EFFECT_ALLOW);
    assert_non_null(strstr(decide(family, too_many, false).reason, "this many commands"));

    /* Each of these may fail, and so doubles the directories that the shell may be in. */
    assert_int_equal(decide(family, "cd a; cd b; cd c; echo > f", false).effect, EFFECT_ALLOW);
    assert_int_equal(decide(family, "cd a; cd b; cd c; cd d; echo > f", false).effect, EFFECT_DENY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_part_must_be_allowed),
        cmocka_unit_test(a_deny_sees_through_every_disguise),
        cmocka_unit_test(an_expansion_counts_as_all_that_it_could_become),
        cmocka_unit_test(what_shells_read_differently_is_not_understood),
        cmocka_unit_test(safe_commands_lose_their_dangerous_options),
        cmocka_unit_test(a_redirect_is_a_read_or_a_write),
        cmocka_unit_test(text_that_bash_reads_twice_is_not_understood),
        cmocka_unit_test(builtins_evaluate_only_numbers),
        cmocka_unit_test(a_sandbox_judges_its_own_places),
        cmocka_unit_test(a_refusal_names_the_part_and_the_way_forward),
        cmocka_unit_test(huge_lines_are_judged_within_bounds),
        cmocka_unit_test(a_marker_that_is_sought_again_and_again_is_short),
        cmocka_unit_test(any_text_gets_an_answer),
        cmocka_unit_test(full_access_stays_under_the_policy),
        cmocka_unit_test(past_a_limit_a_line_is_not_understood),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
