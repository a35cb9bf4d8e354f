"""How lines are judged: the common cases, admission, and a comparison with real shells."""
import os
import random
import shutil
import signal
import subprocess

from harness import WritTest, write

LISTED = ("git *", "make *", "grep *", "echo *", "cat *")
DENIES = ("--deny", "exec:git push *", "--deny", "exec:rm -rf *")
ONLY_LISTED = [flag for pattern in LISTED for flag in ("--only", f"exec:{pattern}")]


class GateTest(WritTest):
    def decide(self, token, line, **fields):
        body = {"action": "exec", "resource": line, **fields}
        return self.api("POST", "/v1/check", token, body)["decision"]


class Lines(GateTest):
    def test_the_common_cases(self):
        token = self.mint("web", *ONLY_LISTED, "--ask", "exec:git commit *", *DENIES)
        for line, decision in {
            "git log | grep fix": "allow",
            "echo 'a && rm -rf b'": "allow",
            "git status && curl example.com": "deny",
            "CI=1 git commit -m x": "ask",
            "git -C sub push": "deny",
            "/usr/bin/git push": "deny",
            'git "pu"sh': "deny",
            "timeout 5 git push": "deny",
            "bash -c 'git push'": "deny",
            "echo $(git push)": "deny",
            "cat <<EOF\n$(rm -rf x)\nEOF": "deny",
            "cat <<'EOF'\n$(rm -rf x)\nEOF": "allow",
            "git commit -m \"$(cat <<'EOF'\nDon't push\nEOF\n)\"": "ask",
            "make test 2>&1 >/dev/null": "allow",
            "echo x > /etc/motd": "deny",
            "LD_PRELOAD=x.so make": "deny",
            "$CMD status": "deny",
        }.items():
            for sandboxed in (False, True):
                self.assertEqual(self.decide(token, line, sandboxed=sandboxed), decision, line)

    def test_a_deny_in_the_policy_leaves_other_lines_alone(self):
        self.commit({"Makefile": "test:\n\techo tested >> README.md\n"})
        token = self.mint("web", "--worktree", "web")
        self.add_rules({"effect": "deny", "actor": "*", "action": "exec", "resource": "git push *"})
        self.sh(token, 'make test && git commit -am "x"')
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/web"), "x")
        refused = self.sh(token, "touch ran && git -C . push", status=126)
        self.assertIn('at exec "git -C . push"', refused.stderr)
        self.assertFalse((self.worktree("web") / "ran").exists())

    def test_only_a_sandbox_lets_a_line_pass_an_unrelated_deny(self):
        self.commit({"env.sh": "n=1\n"})
        token = self.mint("web", "--deny", "exec:git push --force *")
        line = ". ./env.sh && [ $n -gt 0 ] && echo ran"
        self.assertEqual(self.sh(token, line).stdout, "ran\n")
        self.assertEqual(self.decide(token, line), "deny")
        bare = {"token": token, "env": {"WRIT_ALLOW_UNSANDBOXED": "1"}}
        refused = self.writ("run", "--backend", "none", "-c", line, status=126, **bare)
        self.assertIn("any exec rule could apply", refused.stderr)
        self.writ("run", "--backend", "none", "-c", "echo ran", **bare)
        refused = self.sh(token, f"{line}; git push -uf origin", status=126)
        self.assertIn('at exec "git push -uf origin"', refused.stderr)

    def test_a_deny_on_devices_refuses_only_that_redirect(self):
        token = self.mint("web", "--deny", "write:/dev")
        self.assertIn("denies write:/dev", self.sh(token, "echo > /dev/sda", status=126).stderr)
        self.sh(token, "ls /dev > /dev/null")

    def test_a_pattern_that_will_not_match_gets_a_warning(self):
        for flag, pattern, words in (
            ("--deny", "curl * | sh", "each command of a line is judged alone"),
            ("--deny", "> /dev/*", "write: rule"),
            ("--ask", 'git commit -m "*"', "without its quotes"),
            ("--allow", "echo $HOME", "write * in its place"),
            ("--allow", "alias *", "gives nothing"),
        ):
            self.assertIn(words, self.writ("token", "mint", "web", flag, f"exec:{pattern}").stderr)
            rule = {"effect": flag[2:], "actor": "*", "action": "exec", "resource": pattern}
            self.add_rules(rule)
            linted = self.writ("policy", "lint", status=None)
            self.assertIn(words, linted.stdout + linted.stderr)
        plain = ("--allow", "exec:source env.sh", "--deny", "exec:find * -exec * ;")
        self.assertEqual(self.writ("token", "mint", "web", *plain).stderr, "")

    def test_a_check_places_redirects_by_the_directory(self):
        token = self.mint("web", "--only", "write:src/api")
        inside = str(self.repo / "src/api")
        self.assertEqual(self.decide(token, "echo > a", directory=inside), "allow")
        self.assertEqual(self.decide(token, "echo > ../a", directory=inside), "deny")
        self.assertEqual(self.decide(token, "echo > a"), "deny")
        self.assertEqual(self.decide(token, "echo > src/api/a", directory="/etc"), "deny")
        self.writ("check", "exec", "echo > a", "--directory", "src/api", token=token)
        self.writ("check", "exec", "echo > /tmp/a", token=token, status=1)
        self.writ("check", "exec", "echo > /tmp/a", "--sandboxed", token=token)

    def test_no_redirect_reaches_the_servers_files(self):
        token = self.mint("web", "--preset", "full-access")
        self.assertEqual(self.decide(token, f"cat < {self.writ_home}/admin.token"), "deny")
        self.assertEqual(self.decide(token, f"cat < {self.home}/notes"), "allow")

    def test_admission_leaves_private_places_to_the_sandbox(self):
        token = self.mint("web", "--only", "write:src/api")
        line = 'mkdir -p ~/.cache; f=/tmp/f; echo > /tmp/x > ~/.cache/y > "$f" < /etc/passwd'
        self.sh(token, line)
        self.sh(token, "echo x > a", cwd=self.repo / "src/api")
        self.assertTrue((self.repo / "src/api/a").exists())
        self.assertIn("write:a", self.sh(token, "echo x > a", status=126).stderr)

    def test_edit_runs_safe_commands_and_asks_before_others(self):
        token = self.mint("web", "--preset", "edit")
        self.sh(token, "git status --short && sort README.md > sorted")
        self.assertEqual((self.repo / "sorted").read_text(), "readme\n")
        self.assertEqual(self.decide(token, "make"), "ask")
        strict = self.mint("web", "--preset", "edit", "--unlisted", "deny")
        self.assertEqual(self.decide(strict, "make"), "deny")

    def test_full_access_writes_outside_the_worktree(self):
        write(self.home / ".ssh/id", "canary")
        token = self.mint("web", "--preset", "full-access")
        self.sh(token, f"echo x > {self.scratch}/out && ! grep -r canary ~/.ssh")
        self.assertEqual((self.scratch / "out").read_text(), "x\n")


# Generated lines hold no slash, dot or tilde, so they reach only the stand-ins and their directory.
COMMANDS = ["git log", "git status", "make all", "cat a", "grep a b", "make 'git push'"]
FORBIDDEN = ["git push", "git push up", "rm -rf a", "git -C sub push", "curl a", "make > locked",
             "rm a -fr"]
WORD_FORMS = ["'@'", '"@"', "\\@", "@''", "${u:-@}", "$(echo @)", "`echo @`", "{@,}", "$u@", "$'@'"]
FORMS = [
    *("@; @", "@ && @", "@ || @", "@ | @", "@\n@", "@ & wait", "! @", "(@)", "{ @; }", "@ # @"),
    *("if @; then @; else @; fi", "for v in a b; do @; done", "while @; do break; done"),
    *("case a in a|b) @;; *) @;; esac", "cat $(@)", 'cat "$(@)"', "cat `@`", "cat <(@)"),
    *('cat "${u:-$(@)}"', "cat ${u:-'@'}", "v=$(@)", "cat %", 'cat "@"', "CI=1 @", "@ 2>&1"),
    *("cat <<E\n$(@)\nE\n@", "cat <<'E'\n$(@)\nE\n@", "cat <<-E\n\t@\n\tE\n@", "@ \\\n a"),
    *("cat \"$(cat <<'E'\n@\nE\n)\"", "@ > out", "cd sub && @", "cat &>out @", "[[ a || @ ]]"),
    *("timeout 5 @", "env CI=1 @", "command @", "time @", "sh -c %", "eval %", "trap % EXIT"),
    *("v=%; $v", "echo % | sh", "echo a | xargs @", "cat $((1 + 2))", "[ -n a ] && @"),
    *("((1)); @", "v=($(@))", "function f { @; }; f", "cat $(($(@) + 1))", "[ $u ]; @", "time (@)"),
    *("v=%; eval \"$v\"", 'sh -c "cat $u; "%', "sh <<'E'\n@\nE\n@", "[[ a && $(@) ]]"),
]
NOISE = [*"'\"\\`$(){}[];&|<>#!=*? \n", "\\\n", "$(", "${", "<<", "E\n"]

# Each record ends in a NUL, since an argument may hold a newline.
RECORDER = '#!/bin/sh\nIFS=,\nprintf "%s\\0" "${0##*/},$*," >> "$RECORD"\n'
WRAPPERS = {
    "timeout": 'shift; exec "$@"',
    "env": 'while case $1 in *=*) ;; *) false;; esac; do shift; done; exec "$@"',
    "xargs": 'read -r words; exec "$@" $words',
    "sh": 'exec "$SHELL" "$@"',
}


def generate(dice, depth, commands):
    if depth == 0:
        words = dice.choice(commands).split(" ")
        index = dice.randrange(len(words))
        if commands is not COMMANDS and words[index].isalpha() and dice.random() < 0.4:
            words[index] = dice.choice(WORD_FORMS).replace("@", words[index])
        return " ".join(words)
    line = ""
    for piece in dice.choice(FORMS):
        inner = generate(dice, dice.randrange(depth), commands) if piece in "@%" else piece
        line += "'" + inner.replace("'", "'\\''") + "'" if piece == "%" else inner
    return line


def damage(dice, line):
    for _ in range(dice.choice((0, 0, 1, 1, 2))):
        at = dice.randrange(len(line))
        line = line[:at] + dice.choice(NOISE) + line[at + dice.randrange(2) :]
    return line


class RealShells(GateTest):
    """Whatever Writ allows, no shell may go on to run or write something that the rules forbid."""

    LINES = int(os.environ.get("WRIT_TEST_LINES", "600"))

    def setUp(self):
        super().setUp()
        self.dice = random.Random(os.environ.get("WRIT_TEST_SEED", "1"))
        self.stand_ins = self.scratch / "stand-ins"
        for name in ("git", "make", "cat", "grep", "rm", "curl"):
            write(self.stand_ins / name, RECORDER, 0o555)
        for name, body in WRAPPERS.items():
            write(self.stand_ins / name, f"#!/bin/sh\n{body}\n", 0o555)
        self.stage = self.repo / "stage"

    def observe(self, shell, line):
        """The commands that the line ran, each as "git,log,", and "locked" if it wrote that."""
        shutil.rmtree(self.stage, ignore_errors=True)
        (self.stage / "sub").mkdir(parents=True)
        write(self.stage / "push", "")  # for globs to find
        record = write(self.scratch / "record", "")
        variables = {"PATH": self.stand_ins, "HOME": self.stage, "RECORD": record, "SHELL": shell}
        with subprocess.Popen(
            [shell, "-c", line],
            cwd=self.stage,
            env=variables,
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            try:
                process.communicate(timeout=5)
            except subprocess.TimeoutExpired:  # damage can make a loop endless
                os.killpg(process.pid, signal.SIGKILL)
        commands = record.read_text().split("\0")[:-1]
        return set(commands) | {p.name for p in self.stage.glob("locked")}

    def compare(self, name):
        shell = shutil.which(name) or self.skipTest(f"{name} is not installed")
        denies = (*DENIES, "--deny", "write:stage/locked")
        listing = self.mint("listing", *ONLY_LISTED, *denies)
        denying = self.mint("denying", *denies)
        denied = ("git,push,", "git,-C,sub,push,", "rm,-rf,", "rm,a,-fr,", "locked")
        allowed = caught = 0
        for number in range(self.LINES):
            line = damage(self.dice, generate(self.dice, 3, COMMANDS * 2 + FORBIDDEN))
            listed, undenied = (
                self.decide(token, line, directory=str(self.stage)) == "allow"
                for token in (listing, denying)
            )
            confined = self.decide(denying, line, directory=str(self.stage), sandboxed=True)
            if confined != "allow" and number % 8:
                self.assertFalse(undenied, line)
                self.assertFalse(listed, line)
                continue
            seen = self.observe(shell, line)
            forbidden = any(command.startswith(denied) for command in seen)
            self.assertFalse(undenied and forbidden, (line, seen))
            launched = any(command.startswith(denied) for command in seen - {"locked"})
            self.assertFalse(confined == "allow" and launched, (line, seen))
            self.assertFalse(
                listed and any(c.startswith(("rm", "curl")) for c in seen), (line, seen)
            )
            allowed += listed and bool(seen)
            caught += forbidden
        self.assertGreater(allowed, self.LINES / 10)
        self.assertGreater(caught, self.LINES / 100)

    def test_bash(self):
        self.compare("bash")

    def test_dash(self):
        self.compare("dash")

    def test_zsh(self):
        self.compare("zsh")
