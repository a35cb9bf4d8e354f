"""A hook's file tools: whose files they reach, where they ask, and what is kept before a write."""
import json
import os
import re

from agents_harness import AgentTest, patch
from harness import write


class FileTest(AgentTest):
    def read(self, path, **fields):
        return self.hook("claude", "Read", {"file_path": str(self.repo / path)}, **fields)

    def put(self, path, content, tool="Write", **fields):
        """Calls the hook, and then does what the tool would."""
        input = {"file_path": str(self.repo / path)}
        input["content" if tool == "Write" else "new_string"] = content
        ruling = self.hook("claude", tool, input, **fields)
        if ruling.decision == "allow":
            write(self.repo / path, content)
        return ruling


class Origins(FileTest):
    def test_an_agents_own_secret_file_is_its_own_until_the_user_changes_it(self):
        self.give()
        self.assert_allowed(self.put(".env", "A=1\n"))
        self.assert_allowed(self.read(".env"))
        self.assert_allowed(self.put(".env", "A=2\n", tool="Edit"))
        self.assertEqual(self.sh(self.token, "cat .env").stdout, "A=2\n")
        self.assert_allowed(self.put(".env", "A=3\n"))
        write(self.repo / ".env", "A=secret\n")
        self.assert_denied(self.read(".env"), "@secret-files")
        self.assert_denied(self.put(".env", "A=3\n"), "@secret-files")

    def test_a_tool_that_fails_leaves_the_file_the_agents(self):
        self.give()
        self.assert_allowed(self.put(".env", "A=1\n"))
        input = {"file_path": str(self.repo / ".env"), "content": "never written"}
        self.assert_allowed(self.hook("claude", "Write", input))
        self.assert_allowed(self.read(".env"))

    def test_writing_a_users_file_does_not_make_it_the_agents(self):
        self.give()
        self.add_rules(dict(effect="deny", actor="other", action="read", resource="*.txt",
                            files="personal"))
        write(self.repo / "users.txt", "mine\n")
        for name in "users.txt", "new.txt":
            self.assert_allowed(self.put(name, "text\n"))
        self.give(actor="other")
        self.assert_allowed(self.read("new.txt"))
        self.assert_denied(self.read("users.txt"), "*.txt")

    def test_an_ask_does_not_soften_the_deny_on_a_personal_file(self):
        self.give("--ask", "read:src/**")
        write(self.repo / "src/.env", "KEY=1\n")
        self.assertEqual(self.read("src/api/api.c").decision, "ask")
        self.assert_denied(self.read("src/.env"), "@secret-files")

    def test_a_new_obeyed_file_is_left_to_the_shell(self):
        self.give()
        self.commit({".vscode/tasks.json": "{}"})
        self.assert_denied(self.put("pkg/.claude/settings.json", "{}"), "a shell command can")
        self.sh(self.token, "mkdir -p pkg/.claude && echo {} >pkg/.claude/settings.json")
        self.assertNotIn("shell command", self.put(".vscode/tasks.json", "[]").reason)

    def test_a_tools_settings_with_a_credential_are_not_read(self):
        self.give("--allow", "read:~/.nvm")
        path = write(self.home / ".nvm/versions/node/v20/etc/npmrc", "fund=false\n")
        search = {"path": str(self.home / ".nvm/versions")}
        self.assert_allowed(self.read(path))
        self.assert_allowed(self.hook("claude", "Grep", search))
        write(path, "//r.test/:_authToken=x\n")
        self.assert_denied(self.read(path), "credential")
        self.assertEqual(self.hook("claude", "Grep", search).input["glob"], "!npmrc")


class Asks(FileTest):
    def test_in_a_worktree_that_git_made_and_for_a_tracked_fixture(self):
        self.commit({"tests/.env": "A=1\n"})
        far = self.home / "far"
        self.git("worktree", "add", "-q", far)
        self.give("--ask", "write:tests/**")
        input = {"file_path": str(far / "tests/.env")}
        self.assertEqual(self.hook("claude", "Write", input, cwd=str(far)).decision, "ask")
        for verb, decision in ("deny", "deny"), ("approve", "allow"):
            process = self.start_hook("gemini", "write_file", input, cwd=str(far))
            asked = self.settle(verb)
            self.assertEqual((asked["resource"], asked["worktree"], asked["root"]),
                             ("tests/.env", "far", str(far)))
            self.assertEqual(self.ruling("gemini", self.finish(process)).decision, decision)

    def test_a_run_asks_about_a_tracked_fixture_too(self):
        self.commit({"tests/.env": "A=1\n"})
        self.give("--ask", "write:tests/**")
        run = self.spawn("writ", "run", "-c", "echo A=2 >tests/.env", token=self.token)
        self.assertFalse(self.settle("approve")["personal"])
        self.finish(run)
        self.assertEqual((self.repo / "tests/.env").read_text(), "A=2\n")

    def test_a_root_of_the_askers_choice_cannot_disguise_what_is_approved(self):
        self.give("--ask", "write:Makefile")
        question = {"action": "write", "resource": "/harmless/Makefile", "root": "/harmless"}
        reply = self.api("POST", "/v1/approvals", self.token, question)
        self.assertEqual(reply["approval"]["resource"], "./Makefile")


class AnyRepository(FileTest):
    def test_a_repositorys_rules_hold_for_a_token_that_names_none(self):
        other = self.make_repo(self.scratch / "other & co")
        self.give("--any-repo", "--allow", "net:example.com")
        for right in "read:README.md", "exec:make *", "net:example.com":
            self.writ("policy", "add", "deny", right, "--repo", other)
        for place, decision, status in (self.repo, "allow", 0), (other, "deny", 1):
            for tool, input in [("Read", {"file_path": "README.md"}), ("Bash", {"command": "make"}),
                                ("WebFetch", {"url": "https://example.com"})]:
                ruling = self.hook("claude", tool, input, cwd=str(place))
                self.assertEqual(ruling.decision, decision, tool)
            for question in "read README.md", "exec make":
                self.writ("check", *question.split(), token=self.token, cwd=place, status=status)
                self.sh(self.token, f"writ check {question}", cwd=place, status=status)
            mounts = self.writ_json("sandbox", "show", token=self.token, cwd=place)["mounts"]
            hidden = [each["path"] for each in mounts if each["kind"] == "hidden"]
            self.assertEqual(str(place / "README.md") in hidden, decision == "deny")


class Keeping(FileTest):
    def shelves(self):
        """What each shelf holds, by the shelf's name."""
        return {
            shelf.name: sorted(each.read_text() for each in shelf.iterdir() if each.name.isdigit())
            for shelf in sorted(self.writ_home.glob("kept/*/hook-*"))
        }

    def kept(self):
        return list(self.shelves().values())

    def test_a_session_keeps_each_file_once_on_one_shelf(self):
        self.give()
        write(self.repo / "a", "my a\n")
        write(self.repo / "b", "my b\n")
        for number in range(6):
            for name in "a", "b", "new":
                self.assert_allowed(self.put(name, f"{number}\n", ["Write", "Edit"][number % 2]))
        self.assertEqual(self.kept(), [["my a\n", "my b\n"]])
        self.assert_allowed(self.put("a", "later\n", session_id="another"))
        self.assertCountEqual(self.kept(), [["my a\n", "my b\n"], ["5\n"]])

    def test_undo_puts_back_what_was_there_before_the_session(self):
        self.give()
        write(self.repo / "a", "mine\n")
        for _ in range(2):
            for text in "1", "2":
                self.assert_allowed(self.put("a", text, tool="Edit"))
            self.writ("undo")
            self.assertEqual((self.repo / "a").read_text(), "mine\n")

    def test_what_the_user_changes_between_two_edits_is_kept_too(self):
        self.give()
        write(self.repo / "a", "first\n")
        self.put("a", "agent's\n")
        write(self.repo / "a", "second\n")
        self.put("a", "agent's\n", tool="Edit")
        self.assertEqual(self.kept(), [["first\n"], ["second\n"]])

        # An edit's content is unknown, so there the time tells.
        (note,) = self.writ_home.glob("worktrees/*/edits/[0-9a-f]*")
        earlier = json.loads(note.read_text())
        note.write_text(json.dumps({**earlier, "at": earlier["at"] - 60}))
        write(self.repo / "a", "third\n")
        self.put("a", "agent's\n")
        self.assertEqual(self.kept(), [["first\n"], ["second\n"], ["third\n"]])

    def test_calls_at_the_same_time_and_a_journal_that_was_cut_short(self):
        self.give()
        names = [str(write(self.repo / f"f{number}", f"{number}\n")) for number in range(9)]
        self.put(names[0], "x")
        (journal,) = self.writ_home.glob("kept/*/hook-*/journal")
        with journal.open("ab") as file:
            file.write(b"p 100644 2\0/half")
        write(journal.parent / "2", "unrecorded")
        for process in [self.start_hook("claude", "Edit", {"file_path": at}) for at in names[1:]]:
            self.assert_allowed(self.ruling("claude", self.finish(process)))
        self.assertEqual(self.kept(), [[f"{number}\n" for number in range(9)]])
        self.assertCountEqual(journal.read_text().split("\0")[4::3], names)

    def test_before_a_prompt_after_an_approval_and_never_for_a_refusal(self):
        self.give("--ask", "write:ask-*", "--deny", "write:no")
        for name in "ask-a", "ask-b", "gone", "no":
            write(self.repo / name, name)
        delete = ("*** Delete File: gone", "*** Delete File: no")
        self.assert_denied(self.hook("codex", "apply_patch", {"command": patch(*delete)}), "no")
        self.assertEqual(self.kept(), [])
        self.assertEqual(self.put("ask-a", "x").decision, "ask")
        process = self.start_hook("gemini", "write_file", {"file_path": "ask-b"})
        self.settle("approve")
        self.assert_allowed(self.ruling("gemini", self.finish(process)))
        self.assert_allowed(self.hook("codex", "apply_patch", {"command": patch(delete[0])}))
        self.assertEqual(self.kept(), [["ask-a", "ask-b", "gone"]])

    def test_a_file_that_cannot_be_kept_is_not_written(self):
        self.give()
        write(self.repo / "large", "x" * (2 << 20))
        self.env["WRIT_UNDO_LIMIT"] = "1M"
        self.assert_denied(self.put("large", "small"), "cannot be kept")
        self.assert_allowed(self.put("README.md", "git has this one"))
        self.env["WRIT_UNDO_LIMIT"] = "8M"
        self.assert_allowed(self.put("large", "small"))
        self.assertEqual(os.path.getsize(self.repo / "large"), 5)


class Instructions(FileTest):
    def setUp(self):
        super().setUp()
        self.give("--allow", "tool:*")
        write(self.repo / ".env", "KEY=1\n")

    def test_no_call_makes_the_agent_import_a_denied_file(self):
        write(self.repo / "src/more notes.md", "See @../.env\n")
        write(self.home / "diary.txt", "dear diary\n")
        write(self.home / ".claude/mine.md", "be brief\n")
        self.commit({".env.example": "KEY=\n"})
        fine = "@../../README.md @../../.env.example @~/.claude/mine.md a@b.test @/lib @CLAUDE.md"
        self.assert_allowed(self.put("src/api/CLAUDE.md", fine))
        self.assert_allowed(self.read("src/api/api.c"))
        for text in ("@../../.env", "**@../../.env**", f"@{self.repo}/.env#top", "@~/diary.txt",
                     "@../../.e<!-- a -->n\\v", "@../more\\ notes.md", "\0 @../../.env\u00a0x"):
            with self.subTest(text):
                if "\0" not in text:
                    self.assert_denied(self.put("src/api/CLAUDE.md", text), "imports it")
                write(self.repo / "src/api/CLAUDE.md", text)
                self.assert_denied(self.read("src/api/api.c"), "would load")
        self.assert_denied(self.put("src/api/deep/new.c", ""), "would load")
        self.assert_allowed(self.read("src/web/web.js"))
        self.assert_allowed(self.put("src/api/CLAUDE.md", "@../../.exx"))
        edit = {"file_path": "src/api/CLAUDE.md", "old_string": "xx", "new_string": "nv"}
        self.assert_denied(self.hook("claude", "Edit", edit), "would load")
        write(self.repo / "src/web/GEMINI.md", "@../../.env")
        self.assert_denied(self.hook("gemini", "list_directory", {"dir_path": "src/web"}), "load")

    def test_no_prompt_goes_out_with_a_denied_file(self):
        for agent, event, name in [("claude", "UserPromptSubmit", "CLAUDE.local.md"),
                                   ("codex", "UserPromptSubmit", "AGENTS.override.md"),
                                   ("gemini", "BeforeAgent", "GEMINI.md")]:
            (self.repo / name).symlink_to("README.md")
            self.assertEqual(self.notify(agent, event).stdout, "")
            (self.repo / name).unlink()
            (self.repo / name).symlink_to(".env")
            self.assertIn("is a link to", self.notify(agent, event, status=2).stderr)
            self.notify(agent, event, cwd=str(self.scratch))
        self.assert_denied(self.hook("codex", "collaborationspawn_agent", {}), "is a link to")
        (self.repo / "AGENTS.override.md").unlink()
        self.assert_allowed(self.hook("codex", "collaborationspawn_agent", {}))

    def test_no_prompt_goes_out_unchecked(self):
        write(self.repo / "writ.json", "{")
        self.assertIn("writ.json", self.notify("claude", "UserPromptSubmit", status=2).stderr)
        self.token = None
        self.assertIn("token", self.notify("claude", "UserPromptSubmit", status=2).stderr)

    def test_skills_and_scheduled_prompts(self):
        self.commit({".claude/skills/ship/SKILL.md": "Follow @steps.md", "steps.md": "Ship\n"})
        self.assert_denied(self.hook("claude", "Skill", {"skill": "ship"}), "hook install claude")
        self.writ("hook", "install", "claude")
        self.assert_allowed(self.hook("claude", "Skill", {"skill": "ship"}))
        write(self.repo / "steps.md", "@.env")
        self.assert_denied(self.hook("claude", "Skill", {"skill": "ship"}), "would load")
        self.assert_allowed(self.hook("claude", "CronCreate", {"prompt": "Read @README.md"}))
        self.assert_denied(self.hook("claude", "CronCreate", {"prompt": "Read @.env"}), "load")


class OwnFiles(FileTest):
    def test_an_agents_output_and_notes_are_open_for_this_project_alone(self):
        self.give()
        own = re.sub(r"[^a-zA-Z0-9]", "-", str(self.repo))
        self.env["TMPDIR"] = str(self.scratch)
        projects, tasks = self.home / ".claude/projects", self.scratch / f"claude-{os.getuid()}"
        for name, decision in (own, "allow"), (own + "-other", "deny"):
            for path in (projects / name / "s/tool-results/a.txt",
                         tasks / name / "s/tasks/a.output"):
                self.assertEqual(self.read(write(path, "output")).decision, decision, path)
                self.assert_denied(self.put(path, "forged"), "refused")
            self.assertEqual(self.put(projects / name / "memory/a.md", "x").decision, decision)
        self.assert_denied(self.read(write(projects / own / "s.jsonl", "talk")), "refused")
        link = projects / own / "s/tool-results/link"
        link.symlink_to(write(self.repo / ".env", "KEY=1\n"))
        self.assert_denied(self.read(link), "@secret-files")
        self.assert_denied(self.put(projects / own / "memory/a.md", f"@{self.repo}/.env"), "load")

        gemini = self.home / ".gemini/tmp"
        session = {"transcript_path": str(gemini / "project/chats/s.jsonl")}
        for name, decision in ("project", "allow"), ("other", "deny"):
            for tool, path in ("read_file", "tool-outputs/s/a.txt"), ("write_file", "s/plans/a.md"):
                input = {"file_path": str(gemini / name / path)}
                self.assertEqual(self.hook("gemini", tool, input, **session).decision, decision)

    def test_a_plan_is_the_projects_that_made_it(self):
        self.give("--any-repo")
        plans = self.home / ".claude/plans"
        self.assert_denied(self.read(write(plans / "earlier.md", "theirs")), "refused")
        self.assert_denied(self.put(plans / "earlier.md", "mine"), "refused")
        for text in "first", "second":
            self.assert_allowed(self.put(plans / "new.md", text))
        self.assert_allowed(self.read(plans / "new.md"))
        other = self.make_repo(self.home / "other")
        self.assert_denied(self.read(plans / "new.md", cwd=str(other)), "refused")
