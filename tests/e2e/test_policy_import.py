"""Other tools' settings become a policy that never allows more than they did."""
import json
import random
import shlex
import unittest

from agents_harness import CODEX
from harness import WritTest, write

STRICTNESS = ["allow", "ask", "deny"]


class ImportTest(WritTest):
    def load(self, tool, settings):
        """Imports the settings for `decide`, and gives the outcome of each reported rule."""
        text = settings if isinstance(settings, str) else json.dumps(settings)
        self.source = write(self.scratch / "settings", text)
        result = self.writ_json("policy", "import", "--from", tool, self.source)
        self.policy = write(self.scratch / "policy.json", json.dumps(result["policy"]))
        return {entry["rule"]: entry["outcome"] for entry in result["report"]}

    def decide(self, rights):
        """The imported policy's decision on each ACTION:RESOURCE."""
        cases = [dict(zip(("action", "resource"), right.split(":", 1)), expect="allow")
                 for right in rights]
        tests = json.dumps({"home": "/home/me", "tests": cases})
        result = self.writ_json("policy", "test", "-", "--policy", self.policy, input=tests,
                                status=None)
        others = {failure["test"]: failure["decision"] for failure in result["failures"]}
        return {right: others.get(number, "allow") for number, right in enumerate(rights, 1)}

    def assert_decisions(self, **expected):
        wanted = {right: effect for effect, rights in expected.items() for right in rights}
        self.assertEqual(self.decide(list(wanted)), wanted)


class Claude(ImportTest):
    def test_each_kind_of_rule(self):
        self.load("claude", {"permissions": {
            "allow": ["Bash(make:*)", "Bash(git log *)", "Bash(find *)", "Edit(/src/**)",
                      "WebFetch(domain:example.com)", "mcp__db", "Read(//opt/data/**)"],
            "ask": ["Bash(make deploy)"],
            "deny": ["Read(./secrets/**)", "Edit(*.lock)", "mcp__db__drop"],
        }})
        self.assert_decisions(
            allow=["exec:make", "exec:make all", "exec:git log -1", "exec:find .", "write:src/a.c",
                   "net:example.com:443", "tool:mcp__db__query", "read:/opt/data/a", "read:a"],
            ask=["exec:make deploy", "exec:make && make deploy", "exec:find . -delete"],
            deny=["exec:makeself", "exec:git push", "exec:make; rm a", "write:lib/src/a.c",
                  "write:src/a.lock", "read:secrets/a", "read:lib/secrets/a", "write:/opt/data/a",
                  "net:www.example.com:443", "tool:mcp__db__drop", "tool:mcp__dbx__query",
                  "read:/home/me/.ssh/id_rsa"],
        )

    def test_an_inexact_allow_is_dropped_and_an_inexact_deny_grows(self):
        report = self.load("claude", {"permissions": {
            "allow": ["Bash(curl *)", "Bash(make && rm *)", "Write(out/**)", "Agent(Plan)"],
            "deny": ["Bash(curl * | sh)"],
        }})
        for rule in ("Bash(make && rm *)", "Write(out/**)", "Agent(Plan)"):
            self.assertEqual(report[f"allow {rule}"], "dropped")
        self.assertEqual(report["deny Bash(curl * | sh)"], "broadened")
        self.assert_decisions(deny=["exec:curl x", "exec:rm a", "exec:make", "tool:Agent"],
                              ask=["write:out/a"])

    def test_a_deny_on_a_shell_keyword_still_holds_its_lines(self):
        loop = "exec:for a in b; do make; done"
        for denied, decision in [("format *", "allow"), ("for *", "deny"),
                                 ("for *; do make; done", "deny")]:
            self.load("claude", {"permissions": {"allow": ["Bash(make)"],
                                                 "deny": [f"Bash({denied})"]}})
            self.assertEqual(self.decide([loop]), {loop: decision}, denied)

    def test_modes(self):
        for mode, edit, command in [("default", "ask", "ask"), ("acceptEdits", "allow", "ask"),
                                    ("plan", "deny", "ask"), ("dontAsk", "deny", "deny"),
                                    ("bypassPermissions", "allow", "allow")]:
            self.load("claude", {"permissions": {"defaultMode": mode, "deny": ["Bash(rm *)"]}})
            self.assertEqual(self.decide(["write:a", "exec:make", "exec:rm a"]),
                             {"write:a": edit, "exec:make": command, "exec:rm a": "deny"}, mode)

    def test_the_result_can_be_applied_and_worked_under(self):
        self.load("claude", {"permissions": {"defaultMode": "acceptEdits",
                                             "allow": ["Bash(git *)", "Bash(touch *)"]}})
        self.assertIsNone(self.server_pid())
        self.writ("policy", "apply", self.policy)
        token = self.mint("worker", "--worktree", "w")
        self.sh(token, "touch a && git add a && git commit -qm Add")
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/w"), "Add")
        self.sh(token, "rm a", status=126)


class SandboxRuntime(ImportTest):
    def test_hosts_and_paths(self):
        report = self.load("srt", {
            "network": {"allowedDomains": ["*.example.com"], "deniedDomains": ["a.example.com"],
                        "allowLocalBinding": True},
            "filesystem": {"denyRead": ["~/mail"], "allowRead": ["~/mail/open"],
                           "allowWrite": [".", "/opt/*"], "denyWrite": ["Makefile"]},
        })
        self.assertEqual(report, dict.fromkeys(
            ["allowLocalBinding", "allowRead ~/mail/open", "allowWrite /opt/*"], "dropped"))
        self.assert_decisions(
            allow=["exec:make", "net:b.example.com:443", "read:/opt/a", "write:src/a"],
            deny=["net:a.example.com:443", "net:example.org:443", "read:/home/me/mail/open/a",
                  "write:/opt/a", "write:Makefile"],
        )

    def test_a_hidden_home_with_exceptions(self):
        self.load("srt", {"filesystem": {"denyRead": ["~"], "allowRead": ["."],
                                         "allowWrite": ["src", "~/out"]}})
        self.assert_decisions(allow=["read:a", "write:src/a"],
                              deny=["read:/home/me/a", "write:a", "write:/home/me/out/a"])


class Files(ImportTest):
    SAMPLES = {
        "claude": '{\n "permissions": {"deny": ["Bash(café *)"]}\n}\n',
        "codex": 'prefix_rule(\n pattern = ["café"],\n decision = "forbidden",\n)\n',
        "srt": '{\n "filesystem": {"denyRead": ["café"]}\n}\n',
    }

    def convert(self, tool, content, status=0):
        path = self.scratch / "settings"
        path.write_bytes(content)
        return self.writ("policy", "import", "--from", tool, path, status=status)

    def test_files_as_people_save_them(self):
        for tool, text in self.SAMPLES.items():
            clean = self.convert(tool, text.encode()).stdout
            self.assertIn("café", str(json.loads(clean)))
            comment = "# ours" if tool == "codex" else "// ours"
            for content in (text.encode("utf-8-sig"), text.replace("\n", "\r\n").encode("utf-16"),
                            text.replace("\n", f" {comment}\n").replace('"]', '",]').encode()):
                self.assertEqual(self.convert(tool, content).stdout, clean)

    def test_a_wrong_file_gets_its_place_and_cause_and_prints_no_policy(self):
        for tool, text, place, cause in [
            ("claude", '{"permissions":\n {"denny": []}}', "line 2, column", "denny"),
            ("claude", '{"permissions":\n {"deny": ["Bash(rm"]}}', "line 2, column", "Bash(rm"),
            ("codex", '\nprefix_rule(["a"], decision="no")', "line 2, column", "unknown decision"),
            ("codex", '\nfor a in ["b"]:\n  prefix_rule([a])', "line 2, column", "no loops"),
            ("codex", "# nothing", "settings", "no rules"),
            ("srt", '{"network":\n {"deniedDomains": 1}}', "line 2, column", "deniedDomains"),
            ("srt", self.SAMPLES["claude"], "settings", "another tool's file"),
        ]:
            result = self.convert(tool, text.encode(), status=2)
            self.assertEqual(result.stdout, "")
            self.assertIn(place, result.stderr)
            self.assertIn(cause, result.stderr)


@unittest.skipUnless(CODEX.exists(), "Codex is not installed; `make test` installs it")
class AgainstCodex(ImportTest):
    PROGRAMS = ["cargo", "npm"]
    PLAIN = ["add", "run", "f"]  # no option, since Codex does not see through their order
    ODD = ["*", "a b", "", "a*", "?", "[a]", "\\", "$x", "é"]

    def oracle(self, command):
        result = self.execute("unshare", "-rn", CODEX, "execpolicy", "check", "--rules",
                              self.source, "--", *command)
        decision = json.loads(result.stdout).get("decision")
        return {"prompt": "ask", "forbidden": "deny"}.get(decision, decision)

    def compare(self, seed, words):
        """Gives the command, Codex's decision and ours, for commands near generated rules."""
        dice = random.Random(seed)
        rules, commands = [], set()
        for decision in ["allow", "prompt", "forbidden"] * 2:
            length = dice.randint(decision != "allow", 2)
            pattern = [[dice.choice(self.PROGRAMS)]]
            pattern += [dice.sample(words, dice.randint(1, 2)) for _ in range(length)]
            spelled = [choices if len(choices) > 1 else choices[0] for choices in pattern]
            rules.append(f"prefix_rule(pattern={spelled!r}, decision={decision!r})\n")
            match = [dice.choice(choices) for choices in pattern]
            commands |= {(*match, *dice.sample(words, dice.randint(0, 1))),
                         (*match[:-1], match[-1] + "x")}
        self.load("codex", "".join(rules))
        rights = {f"exec:{shlex.join(command)}": command for command in sorted(commands)}
        return [(right, self.oracle(rights[right]), ours)
                for right, ours in self.decide(list(rights)).items()]

    def test_plain_rules_decide_as_codex_does(self):
        results = [result for seed in range(3) for result in self.compare(seed, self.PLAIN)]
        for right, theirs, ours in results:
            self.assertEqual(ours, theirs or "deny", right)
        self.assertEqual({theirs for _, theirs, _ in results}, {*STRICTNESS, None})

    def test_odd_words_are_never_judged_more_loosely(self):
        results = [result for seed in range(4) for result in self.compare(seed, self.ODD)]
        for right, theirs, ours in results:
            self.assertGreaterEqual(STRICTNESS.index(ours), STRICTNESS.index(theirs or "ask"),
                                    right)
        self.assertIn("allow", {ours for _, _, ours in results})
