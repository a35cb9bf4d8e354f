"""`writ hook install` and `writ hook uninstall`."""
import json
import os
import shutil

from agents_harness import AgentTest
from harness import BIN, write

FILES = {
    "claude": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "amp": ".config/amp/settings.json",
}
OTHER = '{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint ]} // \\" x"}]}'
LAYOUTS = [
    "{}",
    '{"z":1.50,"a":"é"}',
    '\ufeff{\r\n\t"z": [1, {"hooks": null}], // mine\r\n\t"a": true // last\r\n}\r\n',
    '# a { note\n{\n\u00a0 "a":\u00a01\f, # it\'s ] "so\n  "b": [2]\n}\n\x1a',
    '// top\n{\n    /* é */ "a": 1,\n    // end\n}\n',
    f'{{\n  "hooks": {{\n    "PreToolUse": [\n      {OTHER} // keep\n    ],\n'
    f'    "BeforeTool": [{OTHER},]\n  }},\n'
    '  "amp.permissions": [\n    {"tool": "Bash", "action": "reject"}, // no\n'
    '    // yes\n    {"tool": "*", "action": "allow"}\n  ]\n}\n',
]


class Install(AgentTest):
    def install(self, tool, *flags, **options):
        return self.writ("hook", "install", tool, *flags, **options)

    def test_it_only_adds_is_idempotent_and_is_undone_exactly(self):
        for tool, name in FILES.items():
            for layout in LAYOUTS:
                with self.subTest(tool=tool, layout=layout):
                    path = write(self.home / name, "")
                    path.write_bytes(layout.encode())
                    self.install(tool)
                    installed = path.read_bytes()
                    remaining = iter(installed)
                    self.assertTrue(all(byte in remaining for byte in layout.encode()))
                    self.assertIn(b"writ", installed)
                    self.assertFalse(self.writ_json("hook", "install", tool)["changed"])
                    self.assertEqual(path.read_bytes(), installed)
                    self.writ("hook", "uninstall", tool)
                    self.assertEqual(path.read_bytes().decode(), layout)
                    self.assertEqual(os.listdir(path.parent), [path.name])
        self.assertIsNone(self.server_pid())

    def test_what_it_installs_works_and_denies_once_the_program_is_gone(self):
        self.give("--allow", "tool:Teleport")
        program = self.home / "it's here/writ"
        program.parent.mkdir()
        shutil.copy(BIN / "writ", program)
        call = json.dumps({"tool_name": "Teleport", "tool_input": {}})
        commands = {}
        for tool, name in FILES.items():
            self.install(tool)
            self.execute(program, "hook", "install", tool, "--token-file", "../agent.jwt")
            settings = json.loads((self.home / name).read_text())
            if tool == "amp":
                (rule,) = settings["amp.permissions"]
                commands[tool] = [rule["to"]]
            else:
                (group,) = settings["hooks"]["BeforeTool" if tool == "gemini" else "PreToolUse"]
                commands[tool] = ["sh", "-c", group["hooks"][0]["command"]]
        options = dict(input=call, env={"AGENT_TOOL_NAME": "Teleport"}, status=None)
        for tool, command in commands.items():
            self.assert_allowed(self.ruling(tool, self.execute(*command, **options)))
        program.unlink()
        for tool, command in commands.items():
            status = self.execute(*command, **options).returncode
            self.assertEqual(min(status, 2) if tool == "amp" else status, 2)

    def test_amp_gets_a_status_that_rejects_when_the_program_is_killed(self):
        program = shutil.copy(BIN / "writ", self.home / "writ")
        self.execute(program, "hook", "install", "amp")
        script = (self.home / FILES["amp"]).with_name("writ-hook")
        for body, status in ("exit 0", 0), ("exit 1", 1), ("kill -9 $$", 137):
            write(self.home / "writ", f"#!/bin/sh\n{body}\n", 0o755)
            self.assertEqual(self.execute(script, status=None).returncode, status)

    def test_modes_and_links_stay(self):
        real = write(self.home / "dotfiles/claude.json", "{}\n", 0o640)
        link = self.home / "link.json"
        link.symlink_to(real)
        self.install("claude", "--settings", link)
        self.assertTrue(link.is_symlink())
        self.assertEqual(real.stat().st_mode & 0o777, 0o640)
        self.assertIn("WorktreeCreate", json.loads(real.read_text())["hooks"])
        os.link(real, self.home / "twin.json")
        self.writ("hook", "uninstall", "claude", "--settings", link)
        self.assertEqual((self.home / "twin.json").read_text(), "{}\n")

    def test_other_hooks_stay_even_beside_ours(self):
        theirs = {"type": "command", "command": "make-tree"}
        before = {"hooks": {"WorktreeCreate": [{"hooks": [theirs]}]}}
        path = write(self.home / "moved/settings.json", json.dumps(before))
        self.env["CLAUDE_CONFIG_DIR"] = str(path.parent)
        self.assertIn("another hook", self.install("claude").stderr)
        settings = json.loads(path.read_text())
        settings["hooks"]["PreToolUse"][0]["hooks"].append(theirs)
        write(path, json.dumps(settings))
        self.writ("hook", "uninstall", "claude")
        before["hooks"]["PreToolUse"] = [{"hooks": [theirs]}]
        self.assertEqual(json.loads(path.read_text()), before)

    def test_a_line_of_the_users_that_also_starts_the_hook_stays(self):
        for line in (
            "guard && /usr/bin/writ hook claude",
            "guard;/usr/bin/writ hook claude",
            "/usr/bin/writ hook claude && notify",
            "writ hook claude --token-file t.jwt | tee log",
        ):
            before = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": line}]}]}}
            path = write(self.home / FILES["claude"], json.dumps(before))
            self.install("claude")
            self.writ("hook", "uninstall", "claude")
            self.assertEqual(json.loads(path.read_text()), before)

    def test_a_program_with_a_version_in_its_name_knows_its_hook(self):
        self.give()
        program = shutil.copy(BIN / "writ", self.home / "writ-1.2")
        token_file = write(self.home / "it's mine.jwt", self.token)
        self.execute(program, "hook", "install", "claude", "--token-file", token_file)
        path = self.home / FILES["claude"]
        self.assertIn("writ-1.2", path.read_text())
        self.execute(program, "hook", "uninstall", "claude")
        self.assertEqual(json.loads(path.read_text()), {})

    def test_a_wrong_file_or_flag_changes_nothing(self):
        path = self.home / FILES["claude"]
        for text, cause in [
            ('{\n  "a": 1\n  "b": 2\n}', "line 3"),
            ("[]", "JSON object"),
            ('{"hooks": []}', '"hooks" must be an object'),
            ('{"hooks": {"SubagentStop": 1}}', '"SubagentStop" must be a list'),
        ]:
            write(path, text)
            self.assertIn(cause, self.install("claude", status=2).stderr)
            self.assertEqual(path.read_text(), text)
        write(path, "{}", 0o444)
        self.install("claude", status=1)
        self.install("codex", "--token-file", "gone", status=2)
        self.assertIn("gemini", self.install("cursor", status=2).stderr)
        self.writ("hook", "uninstall", "gemini")
        self.assertEqual((path.read_text(), os.listdir(path.parent)), ("{}", [path.name]))
        self.assertFalse((self.home / ".codex").exists() or (self.home / ".gemini").exists())


class Health(AgentTest):
    def setUp(self):
        super().setUp()
        self.give()

    def install(self, tool, *flags, **options):
        return self.writ_json("hook", "install", tool, "--token-file", self.token_file, *flags,
                              **options)

    def assert_problem(self, outcome, cause):
        self.assertFalse(outcome["active"])
        self.assertIn(cause, "".join(outcome["problems"]))

    def doctor(self, **options):
        checks = self.writ_json("doctor", **options)["checks"]
        return [check for check in checks if check["name"].startswith("hook ")]

    def test_it_names_what_keeps_claude_codes_hook_from_working(self):
        outcome = self.install("claude")
        self.assertEqual((outcome["active"], outcome["problems"]), (True, []))
        self.assertIn("--bare", outcome["cautions"][-1])
        local = self.repo / ".claude/settings.local.json"
        for settings, cause in [
            ({"disableAllHooks": True}, "disableAllHooks"),
            ({"sandbox": {"enabled": True}}, "sandbox.enabled"),
            ({"env": {"CLAUDE_CODE_SIMPLE": "1"}}, "CLAUDE_CODE_SIMPLE"),
        ]:
            write(local, json.dumps(settings))
            self.assert_problem(self.install("claude"), cause)
        other = {"hooks": [{"type": "command", "command": "speed-up"}]}
        write(local, json.dumps({"disableAllHooks": False, "allowManagedHooksOnly": True,
                                 "hooks": {"PreToolUse": [other]}}))
        outcome = self.install("claude")
        self.assertTrue(outcome["active"])
        self.assertIn("speed-up", outcome["cautions"][0])
        self.assert_problem(self.install("claude", cwd=self.scratch), "token's repository")
        self.assert_problem(self.writ_json("hook", "install", "claude"), "no token")
        self.writ("token", "revoke", "--actor", "agent")
        self.assert_problem(self.install("claude"), "revoked")
        write(self.home / FILES["claude"], "// mine\n{}")
        self.assert_problem(self.install("claude"), "cannot read")

    def test_a_projects_hook_is_missed_in_its_worktrees(self):
        self.assertEqual(self.doctor(), [])
        self.writ("worktree", "add", "api")
        self.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
        self.assert_problem(self.install("gemini", "--settings", "mine.json"), "none of the files")
        outcome = self.install("gemini", "--settings", ".gemini/settings.json")
        self.assertTrue(outcome["active"])
        self.assertIn("such as a worktree", outcome["cautions"][0])
        self.install("claude", "--settings", ".claude/settings.local.json")
        claude, gemini = self.doctor(cwd=self.worktree("api"))
        self.assertEqual((claude["ok"], gemini["ok"]), (True, False))
        self.assertIn("does not read when started here", gemini["detail"])

    def test_gemini_needs_trust_and_obeys_the_systems_settings(self):
        self.assert_problem(self.install("gemini"), "does not trust")
        folders = self.home / ".gemini/trustedFolders.json"
        write(folders, json.dumps({str(self.repo / "src"): "TRUST_PARENT",
                                   str(self.repo / "src/web"): "DO_NOT_TRUST"}))
        self.assertTrue(self.install("gemini")["active"])
        self.assert_problem(self.install("gemini", cwd=self.repo / "src/web"), "does not trust")
        (group,) = json.loads((self.home / FILES["gemini"]).read_text())["hooks"]["BeforeTool"]
        for settings in ({"hooksConfig": {"enabled": False}},
                         {"hooksConfig": {"disabled": [group["hooks"][0]["command"]]}},
                         {"tools": {"core": ["read_file", "run_shell_command(git)"]}}):
            system = write(self.scratch / "system.json", json.dumps(settings))
            outcome = self.install("gemini", env={"GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(system)})
            self.assert_problem(outcome, "system.json")

    def test_doctor_finds_an_entry_that_has_gone_stale(self):
        self.assertTrue(self.install("amp")["active"])
        self.install("claude")
        path = self.home / FILES["claude"]
        for old, new, cause in [
            ("PreSkillShellCommand", "Stop", "not installed for all"),
            (str(BIN), "/gone", "missing"),
            ('"hooks": [', '"matcher": "Bash", "hooks": [', "not every call"),
        ]:
            before = json.dumps(json.loads(path.read_text()))
            write(path, before.replace(old, new))
            self.assertIn(cause, self.doctor()[0]["detail"])
            write(path, before)
