"""`writ agent` with shell scripts in the place of the agents."""
import json
import os
import re
import shutil
import time

from harness import WritTest, write
from test_run_terminal import TerminalTest
from upstream import KEY

# It prints its arguments, and runs its standard input.
STAND_IN = '#!/bin/sh\necho "started: $*"; exec sh\n'
RANDOM = "q7Zp2Lx9Vb4Nc8Tk1Rw6"


class StandIns(WritTest):
    def setUp(self):
        super().setUp()
        self.env["PATH"] = ":".join(entry for entry in self.env["PATH"].split(":")
                                    if not shutil.which("claude", path=entry))
        self.program = write(self.home / ".local/bin/claude", STAND_IN, 0o755)

    def agent(self, *arguments, line="", **options):
        return self.writ("agent", *arguments, input=line, **options)


class Starting(StandIns):
    def test_mistakes_name_the_cause_and_make_nothing(self):
        for words, cause in [
            ("clod", "claude, codex, gemini, opencode\n"),
            ("claude api -p hi", 'unknown flag "-p"\n.*put "--" before it'),
            ("claude api hi", 'follow "--"'),
            ("-- claude", 'follow "--"'),
            ("claude api --worktree web", "leave out --worktree"),
            ("claude ../api", "worktree"),
            ("claude --new --resume", "not both"),
            ("claude --secret openai", "claude-subscription, anthropic"),
            ("claude", "none is stored.*\n.*writ secret set anthropic"),
        ]:
            self.assertRegex(self.agent(*words.split(), status=125).stderr, cause)
        plain = write(self.scratch / "plain/notes", "").parent
        env = dict(ANTHROPIC_API_KEY=KEY)
        self.assertIn('or name "." as the worktree',
                      self.agent("claude", "--yes", env=env, cwd=plain, status=125).stderr)
        self.assertIn("notes", self.agent("claude", ".", cwd=plain, line="ls").stdout)
        self.program.unlink()
        self.assertIn("npm install -g @anthropic-ai/claude-code",
                      self.agent("claude", status=127).stderr)
        self.assertFalse(self.worktree("api").parent.exists())

    def test_a_key_is_stored_only_on_a_yes_and_goes_where_the_user_sends_it(self):
        env = dict(ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL="https://gateway.example.com/v1")
        refusal = self.agent("claude", env=env, status=125).stderr
        self.assertIn("$ANTHROPIC_API_KEY, add --yes", refusal)
        self.assertEqual(self.writ_json("secret", "list")["secrets"], [])
        env.update(OPENAI_API_KEY=KEY, CLAUDE_CONFIG_DIR="/elsewhere", OTHER="passed")
        inside = self.agent("claude", "--yes", "--allow", "env:*", env=env, line="env").stdout
        self.assertIn("OTHER=passed", inside)
        self.assertNotRegex(inside, f"{KEY}|elsewhere")
        self.assertEqual(self.writ_json("secret", "list")["secrets"][0]["url"],
                         "https://gateway.example.com")

    def test_a_program_is_found_where_installers_put_it(self):
        self.writ("secret", "set", "openai", input=KEY)
        for version in "v9.1.0", "v22.1.0":
            top = self.home / ".nvm/versions/node" / version
            write(top / "bin/node", f'#!/bin/sh\necho node {version}; tail -n1 "$1"\n', 0o755)
            script = write(top / "lib/node_modules/@openai/codex/bin/codex.js",
                           f"#!/usr/bin/env node\ncodex {version}\n", 0o755)
            (top / "bin/codex").symlink_to(script)
        self.assertEqual(self.agent("codex").stdout, "node v22.1.0\ncodex v22.1.0\n")
        write(self.home / ".opencode/bin/opencode", STAND_IN, 0o755)
        self.writ("secret", "set", "gemini", input=KEY)
        result = self.agent("opencode")
        self.assertIn("started", result.stdout)
        self.assertIn("with an OpenAI API key and a Gemini API key\n", result.stderr)

    def test_the_worktree_the_conversation_and_the_ending(self):
        self.writ("secret", "set", "anthropic", input=KEY)
        talk = "pwd; mkdir -p ~/.claude/projects/p; touch ~/.claude/projects/p/%s.jsonl; "
        result = self.agent("claude", line=talk % "b" + "git commit -q --allow-empty -m A; touch x")
        self.assertRegex(result.stdout, f"permissions\n{self.worktree('claude')}\n")
        self.assertRegex(result.stderr, "1 published commit that main lacks\n  uncommitted: x\n"
                                        ".* --all\n.*merge claude --published\n")
        result = self.agent("claude", line=talk % "a", cwd=self.worktree("claude") / "src")
        self.assertIn(f"--resume=b\n{self.worktree('claude')}\n", result.stdout)
        for words, ending in [("", "--resume=a"), ("--new", "permissions"),
                              ("-- -p x", "permissions -p x"), ("other --resume", "permissions"),
                              ("--resume -- -p x", "--resume=a -p x"),
                              ("-- --permission-mode=plan", "}} --permission-mode=plan")]:
            self.assertTrue(self.agent("claude", *words.split()).stdout.endswith(f"{ending}\n"))
        write(self.home / "private/name.jsonl", "")
        self.agent("claude", "other", line=f"mkdir ~/.claude/projects; ln -s {self.home}/private "
                                           "~/.claude/projects/p")
        self.assertNotIn("resume", self.agent("claude", "other").stdout)
        report = self.scratch / "report.json"
        self.agent("claude", "--report", report, line="exit 7", status=7)
        self.assertEqual(json.loads(report.read_text())["worktree"], "claude")
        self.assertEqual([token["actor"] for token in self.writ_json("token", "list")["tokens"]
                          if token["actor"] != "admin"], [])

    def test_the_token_is_renewed_and_cannot_outlive_the_command(self):
        self.writ("secret", "set", "anthropic", input=KEY)
        process = self.spawn("writ", "agent", "claude", "--ttl", "20s")
        self.assertIn("started", self.read_line(process.stdout))

        def expiries():
            tokens = self.writ_json("token", "list", "--actor", "claude")["tokens"]
            return [token["expires_at"] for token in tokens]

        (first,) = expiries()
        self.wait_until(lambda: time.sleep(0.2) or expiries()[0] > first, "it is renewed")
        process.kill()
        process.communicate()  # the renewer would hold the pipes open
        self.wait_until(lambda: not expiries(), "the token ends")


class Belongings(StandIns):
    def setUp(self):
        super().setUp()
        self.writ("secret", "set", "anthropic", input=KEY)
        self.settings = self.home / ".claude/settings.json"

    def copies(self, *flags):
        result = self.agent("claude", *flags, line="cd; grep -r '' .claude .claude.json")
        return result.stdout, result.stderr

    def test_settings_come_without_credentials_and_without_writs_hook(self):
        hook = dict(type="command", command="~/.claude/hooks/lint.sh")
        write(self.settings, json.dumps(dict(
            model="opus", env=dict(NAME="canary"), apiKeyHelper="echo canary",
            permissions=dict(deny=["Read(./secrets/**)"],
                             allow=["Bash(make *)", "Bash(curl -u me:canary@x --token canary)"]),
            hooks=dict(PreToolUse=[dict(hooks=[hook])]))))
        self.writ("hook", "install", "claude", token=self.mint("outside"))
        write(self.home / ".claude.json", json.dumps(dict(
            theme="light", primaryApiKey="canary", mcpServers=dict(
                plain=dict(command="docs-server", args=["--stdio"], env={}),
                a=dict(command="x", env=dict(A="canary")),
                b=dict(url="https://example.com", headers=dict(A="canary")),
                c=dict(url=f"https://example.com/{RANDOM}/mcp"),
                d=dict(command="x", args=["--key", "canary"])))))
        write(self.home / ".claude/.credentials.json", "canary")
        write(self.home / ".claude/hooks/lint.sh", "#!/bin/sh\necho linted\n", 0o755)
        write(self.home / ".claude/hooks/page.sh", "API_TOKEN=canary\n", 0o755)
        write(self.home / ".claude/CLAUDE.md", f"Be brief.\nThe staging key is {RANDOM}.\n")
        inside, said = self.copies()
        self.assertNotRegex(inside + said, f"canary|{RANDOM}|hook claude")
        for kept in ("opus", "secrets/**", "make *", "hooks/lint.sh", "light", "docs-server",
                     "Be brief.", "writ ask"):
            self.assertIn(kept, inside)
        self.assertRegex(said, "left outside.*apiKeyHelper, env, mcpServers.a")
        again = self.agent("claude", line="~/.claude/hooks/lint.sh")
        self.assertIn("linted", again.stdout)
        self.assertNotIn("left outside", again.stderr)

        write(self.home / "denied", "canary\n")
        wide = self.agent("claude", "--allow", "read:~/**", "--deny", "read:~/denied",
                          line="cd; cat denied .claude/settings.json .claude.json; cat .gitconfig"
                          ).stdout
        self.assertRegex(wide, "(?s)opus.*defaultBranch")
        self.assertNotIn("canary", wide)

    def test_opencode_loses_what_needs_a_plugin_or_another_provider(self):
        write(self.program.with_name("opencode"), STAND_IN, 0o755)
        reached, other = dict(model="anthropic/a"), dict(model="openai/b")
        write(self.home / ".config/opencode/opencode.jsonc", json.dumps(dict(
            other, plugin=["boss"], agent=dict(build=dict(other, disable=True), plan=reached))))
        result = self.agent("opencode", line="cat ~/.config/opencode/opencode.json")
        self.assertEqual(json.loads(result.stdout.partition("\n")[2]),
                         dict(agent=dict(build={}, plan=reached)))
        self.assertIn("inside: agent.build.disable, plugin\n", result.stderr)

    def test_files_follow_the_originals_and_obey_denies(self):
        skills = self.home / ".claude/skills"
        write(self.home / "dotfiles/review/SKILL.md", "linked skill\n")
        for name in "gone/SKILL.md", "denied/SKILL.md", "gone/.env", "gone/id_rsa":
            write(skills / name, "skill\n" if "SKILL" in name else "canary\n")
        write(self.home / ".ssh/config", "canary\n")
        write(self.home / "private/notes.md", "canary\n")
        self.writ("worktree", "add", "claude")
        (self.worktree("claude") / "laid").symlink_to(self.home / "private")
        for name, target in dict(review="dotfiles/review", ssh=".ssh", home=".",
                                 laid="project.worktrees/claude/laid").items():
            (skills / name).symlink_to(self.home / target)
        os.mkfifo(skills / "pipe.md")
        inside, _ = self.copies()
        self.assertRegex(inside, "(?s)(?=.*linked skill)(?=.*gone/SKILL)(?=.*denied/SKILL)")
        self.assertNotIn("canary", inside)
        shutil.rmtree(skills / "gone")
        self.assertNotRegex(self.copies("--deny", "read:~/.claude/skills/denied")[0],
                            "gone/|denied/")

    def test_a_link_in_the_private_home_leads_no_write_outside(self):
        outside = write(self.home / "outside/CLAUDE.md", "mine\n")
        self.agent("claude", line=f"rm -r ~/.claude; ln -s {outside.parent} ~/.claude")
        self.assertIn("writ ask", self.copies()[0])
        self.assertEqual(list(outside.parent.iterdir()), [outside])
        self.assertEqual(outside.read_text(), "mine\n")

    def test_settings_as_people_save_them(self):
        for agent, name, text, broken in [
            ("claude", ".claude/settings.json", '{\n// mine\n"model": "café",\n}', '{\n"a" 1}'),
            ("codex", ".codex/config.toml", '# mine\nmodel = "café"\n', "\nmodel = café"),
        ]:
            write(self.program.with_name(agent), STAND_IN, 0o755)
            self.writ("secret", "set", "openai", input=KEY)
            path = write(self.home / name, "")
            self.agent(agent)
            for encoding in "utf-8", "utf-8-sig":
                path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
                self.assertRegex(self.agent(agent, line=f"cat ~/{name}").stdout,
                                 r'"caf(é|\\u00E9)"')
            path.write_text(broken)
            self.assertRegex(self.agent(agent, status=125).stderr, f"{path}: .*line 2, column")


class AtTerminal(StandIns, TerminalTest):
    def test_a_found_key_is_offered_and_a_typed_one_is_recognized(self):
        self.type(f"unset WRIT_TOKEN; ANTHROPIC_API_KEY={KEY} writ agent claude\n")
        self.expect(re.escape("in $ANTHROPIC_API_KEY.") + r"\s+Store it .* \[y/N\] ")
        self.type("n\n")
        self.expect(r"(?s)claude setup-token.*\(not shown\): ")
        self.type(f"sk-ant-oat01-{KEY}\n")
        self.expect("(?s)with a Claude subscription.*started")
        self.type("exit\n")
        self.expect_status(0)
        (secret,) = self.writ_json("secret", "list")["secrets"]
        self.assertEqual((secret["name"], secret["header"]),
                         ("claude-subscription", "Authorization"))

    def test_writs_lines_stay_off_a_programs_own_screen(self):
        write(self.repo / "draw", r"""trap 'echo redrawn' WINCH
            printf '\033[?1049;1003h\033[>1u'; rm README.md
            while :; do sleep 0.1; done""")
        self.type("unset WRIT_TOKEN; writ run --as a --deny write:README.md sh draw\n")
        self.assertRegex(self.expect("writ: refused"), r"(?s)\[<u.*\[\?1049l.*\[\?1003l")
        self.expect(r"(?s)\[\?1049h.*\[\?1003h.*\[>1u.*redrawn")
        self.writ("token", "revoke", "--actor", "a")
        self.assertRegex(self.expect("writ: stopped"), r"(?s)\[<u.*\[\?1049l.*\[\?1003l")
        self.expect_status(124)
