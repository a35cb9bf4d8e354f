"""`writ check read|write PATH`, outside a run and inside, against what a run and a hook do."""
import shutil

from agents_harness import AgentTest
from harness import write

TRACKED = {
    ".gitignore": "node_modules\n",
    "tests/.env": "FIXTURE=1\n",
    "tests/changed.pem": "fixture\n",
    "pkg/.vscode/tasks.json": "{}\n",
    "tools/hooks/pre-commit": "true\n",
    "shared/rules.md": "obeyed through a link\n",
    "vault/key": "denied through a link\n",
    "docs/a.md": "read-only\n",
}
USERS = [".env", "pkg/deep/id_rsa", "tests/changed.pem", "node_modules/dep/.env", "notes.txt",
         "node_modules/dep/.vscode/a.json", "pkg/local.conf"]
LINKS = {"pkg/deep/.claude": "../../shared", "private": "vault", "pkg/.env": "local.conf",
         "fixtures": "tests", "up": "~/outside"}

# The path, and whether it can be read and written. {root} is the worktree's.
CASES = [
    ("README.md", True, True),
    ("{root}/README.md", True, True),
    ("notes.txt", True, True),
    ("docs/a.md", True, False),
    ("{root}/docs/a.md", True, False),
    (".env", False, False),
    ("{root}/.env", False, False),
    ("pkg/deep/id_rsa", False, False),
    ("tests/.env", True, True),
    ("fixtures/.env", True, True),
    ("tests/changed.pem", False, False),
    ("node_modules/dep/.env", True, True),
    ("node_modules/dep/.vscode/a.json", True, True),
    ("own/.env", True, True),
    ("pkg/.vscode/tasks.json", True, False),
    ("tools/hooks/pre-commit", True, False),
    ("shared/rules.md", True, False),
    ("private/key", False, False),
    ("vault/key", False, False),
    ("pkg/local.conf", False, False),
    ("up/file", False, False),
    ("{home}/granted/file", True, False),
    ("{home}/granted/keys/id", False, False),
    ("{writ_home}/admin.token", False, False),
]


class Agreement(AgentTest):
    def agree(self, root):
        self.git("config", "core.hooksPath", "tools/hooks")
        for name in USERS:
            write(root / name, "the user's\n")
        for name, target in LINKS.items():
            (root / name).symlink_to(target.replace("~", str(self.home)))
        for name in "outside/file", "granted/file", "granted/keys/id":
            write(self.home / name, "x\n")
        (self.home / ".ssh").symlink_to("granted/keys")
        self.give("--deny", "write:docs", "--deny", "read:private", "--allow", "read:~/granted")
        self.sh(self.token, "mkdir own && echo A=1 >own/.env", cwd=root)

        paths = [path.format(root=root, home=self.home, writ_home=self.writ_home)
                 for path, _, _ in CASES]
        expected = [(path, *case[1:]) for path, case in zip(paths, CASES)]

        def in_a_run(reading, writing):
            line = (f"for p in {' '.join(paths)}; do {reading} >/dev/null; echo $?; "
                    f"{writing} >/dev/null; echo $?; done")
            codes = [code == "0" for code in self.sh(self.token, line, cwd=root).stdout.split()]
            return list(zip(paths, codes[::2], codes[1::2]))

        def by_hook(tool, path):
            ruling = self.hook("claude", tool, {"file_path": path}, cwd=str(root))
            return ruling.decision == "allow"

        def by_check(action, path):
            result = self.writ("check", action, path, token=self.token, cwd=root, status=None)
            self.assertIn(result.stdout.split("\n")[0], ("allow", "deny"), result.stderr)
            return result.returncode == 0

        self.maxDiff = None
        self.assertEqual([(p, by_check("read", p), by_check("write", p)) for p in paths], expected)
        self.assertEqual(in_a_run("writ check read $p", "writ check write $p"), expected)
        self.assertEqual([(p, by_hook("Read", p), by_hook("Edit", p)) for p in paths], expected)
        self.assertEqual(in_a_run("cat $p", "tee -a $p </dev/null"), expected)

    def test_in_the_main_checkout(self):
        self.commit(TRACKED)
        self.agree(self.repo)

    def test_in_a_worktree_that_git_made(self):
        self.commit(TRACKED)
        self.git("worktree", "add", "-q", self.home / "far")
        self.agree(self.home / "far")


class Outside(AgentTest):
    def check(self, *arguments, status=0, **options):
        return self.writ_json("check", *arguments, token=self.token, status=status, **options)

    def test_an_absolute_path_is_judged_in_its_own_worktree(self):
        for name in "far", "barred":
            self.git("worktree", "add", "-q", self.home / name)
        self.give("--deny", "worktree:barred", "--deny", "write:src", "--allow", "write:~/**")
        self.check("write", self.home / "far/README.md")
        self.check("write", self.home / "far/src/a", status=1)
        self.check("commit", self.home / "far/README.md")
        reply = self.check("read", self.home / "barred/README.md", status=1)
        self.assertIn("worktree:barred", reply["reason"])

    def test_the_system_is_readable_as_in_a_run(self):
        self.give()
        self.sh(self.token, "cat /usr/bin/env >/dev/null")
        self.assertIn("every sandbox", self.check("read", "/usr/bin/env")["reason"])
        self.check("write", "/usr/bin/env", status=1)
        self.check("read", "/etc/shadow", status=1)
        self.check("read", "/proc/self/environ", status=1)
        self.check("exec", "cat </usr/bin/env", status=1)
        self.check("exec", "cat </usr/bin/env", "--sandboxed")

    def test_a_new_obeyed_path_and_the_explanation_of_a_built_in_rule(self):
        self.give()
        self.commit({"hooks/pre-commit": "true\n"})
        self.git("config", "core.hooksPath", "hooks")
        reply = self.check("write", "pkg/.vscode/a.json", status=1)
        self.assertIn("private layer", reply["reason"])
        self.assertTrue(reply["private_layer"])
        reply = self.check("write", "hooks/pre-commit", "--explain", status=1)
        self.assertNotIn("private_layer", reply)
        part = reply["parts"][0]
        self.assertEqual((part["decision"], part["layers"][0]["decision"]), ("deny", "allow"))
        shown = self.writ("check", "--explain", "write", "hooks/pre-commit", token=self.token,
                          status=1)
        self.assertRegex(shown.stdout, r"deny +sandbox +git on the host")

    def test_an_ask_and_its_standing_approval(self):
        self.give("--ask", "write:Makefile")
        self.check("write", "Makefile", status=4)
        question = {"action": "write", "resource": "Makefile"}
        id = self.api("POST", "/v1/approvals", self.token, question)["approval"]["id"]
        self.writ("approvals", "approve", id, "--scope", "token")
        self.assertIn(id, self.check("write", "Makefile")["reason"])

    def test_a_worktree_that_is_yet_to_be_made_stays_unmade(self):
        self.commit({"tests/.env": "A=1\n"})
        self.git("config", "core.hooksPath", "hooks")
        write(self.repo / "tests/.env", "A=the user's\n")
        self.give("--worktree", "api")
        self.check("read", "tests/.env")
        self.check("write", "hooks/pre-commit", status=1)
        self.check("read", self.repo / "README.md", status=1)
        self.assertFalse(self.worktree("api").exists())

    def test_without_the_repository_the_server_judges_the_name(self):
        self.give("--deny", "write:src")
        shutil.rmtree(self.repo)
        for path, status in ("README.md", 0), ("src/a", 1), ("tests/.env", 1):
            self.check("write", path, status=status, cwd=self.scratch)


class Inside(AgentTest):
    def test_the_answer_follows_the_runs_own_changes(self):
        self.give()
        line = "echo A=1 >.env && writ check read .env && ! writ check read $HOME/.ssh/id"
        self.sh(self.token, line)

    def test_it_tells_nothing_of_files_outside_the_sandbox(self):
        self.give("--worktree", "w", "--deny", "read:vault")
        self.add_rules(dict(effect="deny", actor="*", action="read", resource="~/far/*.pem",
                            files="personal"))
        self.sh(self.token, "true")
        far, vault = self.home / "far", self.worktree("w") / "vault"
        paths = [far / "a.pem", far / "link", far / "link/x", far / "tree/README.md",
                 far / "keys/id", far / "loop", vault / "link", self.repo / ".env"]
        line = "".join(f"writ check --explain --json {action} {path};"
                       for path in paths for action in ("read", "write"))
        before = self.sh(self.token, line, status=1).stdout

        for path in far / "a.pem", far / "keys/id", vault / "a", self.repo / ".env":
            write(path, "x\n")
        for link in far / "link", vault / "link":
            link.symlink_to(self.worktree("w") / "README.md")
        (far / "loop").symlink_to("loop")
        (self.home / ".ssh").symlink_to("far/keys")
        self.git("worktree", "add", "-q", far / "tree")
        self.maxDiff = None
        self.assertEqual(self.sh(self.token, line, status=1).stdout, before)
        self.writ("check", "read", far / "link", token=self.token)
