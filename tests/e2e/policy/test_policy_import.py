"""Other tools' settings become a policy that never allows more than they did."""
import json

from harness import WritTest
from import_harness import Importing


class ImportTest(Importing, WritTest):
    pass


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
            ask=["exec:make deploy", "exec:make && make deploy", "exec:find . -delete",
                 "exec:makeself", "exec:git push", "exec:make; rm a", "write:lib/src/a.c",
                 "net:www.example.com:443", "tool:mcp__dbx__query"],
            deny=["write:src/a.lock", "read:secrets/a", "read:lib/secrets/a", "write:/opt/data/a",
                  "tool:mcp__db__drop", "read:/home/me/.ssh/id_rsa"],
        )

    def test_an_inexact_allow_is_dropped_and_an_inexact_deny_grows(self):
        report = self.load("claude", {"permissions": {
            "allow": ["Bash(curl *)", "Bash(make && rm *)", "Write(out/**)", "Skill(pdf)",
                      "TodoWrite"],
            "deny": ["Bash(curl * | sh)"],
        }})
        for rule in ("Bash(make && rm *)", "Write(out/**)", "Skill(pdf)", "TodoWrite"):
            self.assertEqual(report[f"allow {rule}"], "dropped")
        self.assertEqual(report["deny Bash(curl * | sh)"], "broadened")
        self.assert_decisions(allow=["exec:curl x"], deny=["exec:curl x | sh"],
                              ask=["exec:rm a", "exec:make", "tool:Skill", "write:out/a"])

    def test_modes(self):
        for mode, edit, command in [("default", "ask", "ask"), ("acceptEdits", "allow", "ask"),
                                    ("plan", "deny", "ask"), ("dontAsk", "deny", "deny"),
                                    ("bypassPermissions", "allow", "allow")]:
            self.load("claude", {"permissions": {"defaultMode": mode, "deny": ["Bash(rm *)"]}})
            self.assertEqual(self.decide(["write:a", "exec:make", "exec:rm a"]),
                             {"write:a": edit, "exec:make": command, "exec:rm a": "deny"}, mode)


class Working(ImportTest):
    """Real runs under an imported policy, in which nothing answers an ask."""

    def apply(self, tool, *files):
        self.load(tool, *files)
        self.writ("policy", "apply", self.policy)

    def test_each_tool_s_read_only_commands_run(self):
        for tool, settings in [
            ("claude", {"permissions": {"allow": ["Bash(make *)"]}}),
            ("codex", 'prefix_rule(["make"])'),
            ("gemini", '[[rule]]\ntoolName = "glob"\ndecision = "allow"\npriority = 1'),
            ("opencode", {"permission": {"bash": {"git push *": "deny"}}}),
        ]:
            self.apply(tool, settings)
            token = self.mint(tool, "--worktree", "w")
            listing = self.sh(token, "cat README.md >/dev/null && git status --short && ls").stdout
            self.assertIn("README.md", listing.split(), tool)

    def test_a_day_under_claude_s_settings(self):
        self.env.update(SHOP_TOKEN="hidden", SHOP_NAME="shown")
        self.load("claude", {
            "permissions": {
                "defaultMode": "acceptEdits", "deny": ["Bash(> /dev/*)", "Bash(rm *)"],
                "allow": ["Bash(git *)", "Bash(mkdir *)", "Bash(sed -n *)",
                          "Bash(source tools/env.sh)"]},
            "sandbox": {"credentials": {"envVars": [{"name": "SHOP_TOKEN", "mode": "deny"}]}}})
        self.assertIsNone(self.server_pid())
        self.writ("policy", "apply", self.policy)
        token = self.mint("worker", "--worktree", "w", "--allow", "env:SHOP_*")
        self.sh(token, "mkdir tools && echo 'echo sourced' > tools/env.sh")
        self.assertEqual(self.sh(token, "bash -c 'source tools/env.sh'").stdout, "sourced\n")
        self.assertEqual(self.sh(token, "sed -n '/echo/s/echo //p' tools/env.sh").stdout,
                         "sourced\n")
        self.assertEqual(self.sh(token, 'echo "$SHOP_NAME$SHOP_TOKEN" 2> /dev/null').stdout,
                         "shown\n")
        self.sh(token, "git add tools && git commit -qm Add")
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/w"), "Add")
        self.sh(token, "rm tools/env.sh", status=126)
        self.sh(token, "echo a > /dev/sda", status=126)


class SandboxRuntime(ImportTest):
    def test_hosts_and_paths(self):
        report = self.load("srt", {
            "network": {"allowedDomains": ["*.example.com"], "deniedDomains": ["a.example.com"],
                        "allowLocalBinding": True},
            "filesystem": {"denyRead": ["~/mail"], "allowRead": ["~/mail/open"],
                           "allowWrite": [".", "/opt/*"], "denyWrite": ["Makefile"]},
        })
        self.assertEqual(report, dict.fromkeys(
            ["network.allowLocalBinding", "allowRead ~/mail/open", "allowWrite /opt/*"], "dropped"))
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


class Opencode(ImportTest):
    def test_an_agent_s_rules_bind_its_own_actor(self):
        self.load("opencode", {
            "permission": {"bash": {"*": "ask", "git push *": "deny"}},
            "agent": {"release": {"permission": {"edit": "deny", "bash": {"git *": "allow"}}}}})
        self.assert_decisions(allow=["write:a"], ask=["exec:git tag a"], deny=["exec:git push"])
        self.assert_decisions("opencode-release", allow=["exec:git push"], ask=["exec:make"],
                              deny=["write:a"])


class Files(ImportTest):
    SAMPLES = [
        ("claude", '{\n "permissions": {"deny": ["Bash(café *)"]}\n}\n'),
        ("codex", 'prefix_rule(\n pattern = ["café"],\n decision = "forbidden",\n)\n'),
        ("gemini", '{\n "tools": {"allowed": ["run_shell_command(café)"]}\n}\n'),
        ("gemini", '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = ["café"]\n'
                   'decision = "deny"\npriority = 1\n'),
        ("opencode", '{\n "permission": {"bash": {"café *": "deny"}}\n}\n'),
        ("srt", '{\n "filesystem": {"denyRead": ["café"]}\n}\n'),
    ]

    def convert(self, tool, content, status=0, name="settings"):
        path = self.scratch / name
        path.write_bytes(content)
        return self.writ("policy", "import", "--from", tool, path, status=status)

    def test_files_as_people_save_them(self):
        for tool, text in self.SAMPLES:
            clean = self.convert(tool, text.encode()).stdout
            self.assertIn("café", str(json.loads(clean)))
            comment = "// ours" if text[0] == "{" else "# ours"
            for content in (text.encode("utf-8-sig"), text.replace("\n", "\r\n").encode(),
                            text.replace("\n", f" {comment}\n").replace('"]', '",]').encode()):
                self.assertEqual(self.convert(tool, content).stdout, clean)

    def test_a_wrong_file_gets_its_place_and_cause_and_prints_no_policy(self):
        for tool, text, place, cause in [
            ("claude", '{"permissions":\n {"denny": []}}', "line 2, column", "denny"),
            ("claude", '{"permissions":\n {"deny": ["Bash(rm"]}}', "line 2, column", "Bash(rm"),
            ("codex", '\nprefix_rule(["a"], decision="no")', "line 2, column", "unknown decision"),
            ("codex", '\nfor a in ["b"]:\n  prefix_rule([a])', "line 2, column", "no loops"),
            ("codex", "# nothing", "settings", "no rules"),
            ("gemini", '[[rule]]\ndecision = "no"\ntoolName = "a"', "line 2, column", "ask_user"),
            ("gemini", '\n[[rule]]\ntoolName = "a"\ndecision = "deny"', "line 2, col", "priority"),
            ("gemini", '{"tools":\n {"exlude": []}}', "line 2, column", "exclude"),
            ("opencode", '{"permission":\n {"bash": "never"}}', "line 2, column", "never"),
            ("opencode", '{"permission":\n "\\u0000"}', "line 2, column", "cannot hold \\u0000"),
            ("srt", '{"network":\n {"deniedDomains": 1}}', "line 2, column", "deniedDomains"),
            ("srt", self.SAMPLES[0][1], "settings", "another tool's file"),
        ]:
            result = self.convert(tool, text.encode(), status=2)
            self.assertEqual(result.stdout, "")
            self.assertIn(place, result.stderr)
            self.assertIn(cause, result.stderr)
        for text, cause in (b"", "it is empty"), (b"```json\n{}\n```", "invalid JSON at line 1"):
            self.assertIn(cause, self.convert("gemini", text, 2, "settings.json").stderr)
