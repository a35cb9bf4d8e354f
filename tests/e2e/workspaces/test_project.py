"""A repository's writ.json: its trust, its rights and its variables."""
import json
import os
import pty
import select

from harness import PATIENCE_S, WritTest, write

UNTRUSTED = "writ.json is not trusted, so only its denies apply; review it with: writ trust"


class ProjectTest(WritTest):
    FILES = {**WritTest.FILES, "customers/list.csv": "canary\n"}

    def project(self, trusted=False, **fields):
        write(self.repo / "writ.json", json.dumps(fields))
        if trusted:
            self.writ("trust", "--yes")

    def answer(self, reply, *arguments, status=0):
        """Runs a verb at a terminal, and answers its question."""
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        process = self.spawn("writ", *arguments, stdin=theirs)
        os.close(theirs)
        shown = b""
        while not shown.endswith(b"[y/N] "):
            self.assertTrue(select.select([process.stderr], [], [], PATIENCE_S)[0], shown)
            shown += (piece := os.read(process.stderr.fileno(), 4096))
            self.assertTrue(piece, shown)
        os.write(ours, reply.encode() + b"\n")
        self.finish(process, status)
        return shown.decode()

    def rights(self, *flags, effect="allow", **options):
        return self.writ_json("token", "mint", "web", *flags, **options)[effect]


class Trust(ProjectTest):
    def test_only_a_trusted_content_gives_anything(self):
        def state():
            done = self.writ("run", "--as", "web", "-c", "echo $COLOUR; writ whoami --json")
            colour, token = done.stdout.split("\n", 1)
            return colour, "net:example.com" in json.loads(token)["allow"], done.stderr

        self.project(allow="net:example.com", env={"COLOUR": "red"})
        self.assertEqual(state(), ("", False, f"writ: {UNTRUSTED}\n"))
        self.assertEqual(self.writ("token", "mint", "web").stderr, f"writ: {UNTRUSTED}\n")
        self.assertIn("answer with --yes", self.writ("trust", input="y\n", status=1).stderr)
        self.answer("", "trust", status=1)
        self.assertEqual(state()[:2], ("", False))
        self.assertIn("net:example.com", self.answer("y", "trust"))
        self.assertEqual(state(), ("red", True, ""))

        self.project(allow="net:example.com", env={"COLOUR": "blue"})
        self.assertEqual(state()[:2], ("", False))
        self.assertIn("has changed since it was trusted", state()[2])
        self.writ("trust", "--yes")
        self.assertEqual(state(), ("blue", True, ""))
        self.writ("trust", "--withdraw")
        self.assertEqual(state()[:2], ("", False))

    def test_the_file_cannot_draw_on_the_terminal(self):
        write(self.repo / "writ.json",
              '{"check": "a\\u001b[2K\u202eb" // \x1b[1A' + "\n" * 99 + "}")
        shown = self.writ("trust", "--yes").stderr
        self.assertIn("a\\u001B[2K\\u202Eb", shown)
        self.assertEqual((shown.count("\x1b"), shown.count("\n")), (0, 4))

    def test_a_run_can_neither_trust_nor_stand_in_for_the_file(self):
        self.project(deny="read:customers", allow="net:example.com")
        self.commit({"writ.json": (self.repo / "writ.json").read_text()})
        token = self.mint("web")
        for verb in "trust", "init":
            refusal = self.sh(token, f"writ {verb} --yes", "--backend", "native", status=None)
            self.assertIn("only on the host", refusal.stderr)
        self.sh(token, "true", "--worktree", "w")
        write(self.worktree("w") / "writ.json", '{"env": {"COLOUR": "red"}}')
        self.assertIn("net:example.com", self.writ("trust", "--yes", cwd=self.worktree("w")).stderr)
        self.assertEqual(self.sh(token, "echo $COLOUR", cwd=self.worktree("w")).stdout, "\n")

    def test_a_broken_file_stops_mints_runs_and_checks(self):
        token = self.mint("web")
        write(self.repo / "writ.json", '{\n  "denny": ["read:customers"]\n}')
        for done in (self.writ("token", "mint", "api", status=2),
                     self.sh(token, "true", status=125),
                     self.writ("check", "read", "README.md", token=token, status=2),
                     self.writ("trust", "--yes", status=2)):
            self.assertIn('line 2, column 3: unknown field "denny" (did you mean "deny"?)',
                          done.stderr)


class Defaults(ProjectTest):
    def test_they_are_cut_like_a_preset(self):
        lead = self.mint("lead", "--allow", "delegate:*", "--allow", "net:a.example.com")
        self.project(True, allow=["net:*.example.com", "write:~/out"])
        self.assertLessEqual({"net:*.example.com", "write:~/out"}, set(self.rights()))
        child = self.rights(token=lead)
        self.assertEqual([right for right in child if "example" in right or "out" in right],
                         ["net:a.example.com"])
        self.assertNotIn("net:*.example.com", self.rights("--only", "net:localhost:1"))
        self.assertNotIn("net:*.example.com", self.rights("--preset", "none"))
        self.assertNotIn("net:*.example.com", self.rights("--any-repo"))
        read_only = self.rights("--preset", "read-only")
        self.assertEqual(("net:*.example.com" in read_only, "write:~/out" in read_only),
                         (True, False))

    def test_an_ask_outlasts_only_and_a_narrow_parent(self):
        lead = self.mint("lead", "--allow", "delegate:*", "--only", "exec:git *")
        self.project(True, ask="exec:* push")
        for token in self.mint("web", token=lead), self.mint("web", "--only", "exec:git *"):
            self.writ("check", "exec", "git push", token=token, status=4)
            self.writ("check", "exec", "git log", token=token)

    def test_a_swarm_and_a_nested_mint_get_them(self):
        self.project(True, allow="net:example.com", deny="exec:curl *")
        lead = self.mint("lead", "--allow", "delegate:*")
        nested = json.loads(self.sh(lead, "writ token mint web --json", "--worktree", "w").stdout)
        self.assertIn("net:example.com", nested["allow"])
        self.assertIn("exec:curl *", nested["deny"])
        plan = write(self.scratch / "plan.json", json.dumps({"workers": [
            {"actor": name, "command": "writ check net example.com:443"} for name in "ab"]}))
        self.writ("swarm", plan)
        self.writ("trust", "--withdraw")
        self.assertEqual(self.writ("swarm", plan, status=1).stderr.count(UNTRUSTED), 1)


class Denies(ProjectTest):
    """With a token that is older than the file, which nobody has trusted."""

    def setUp(self):
        super().setUp()
        self.token = self.mint("lead", "--allow", "delegate:*", "--allow", "secret:*")

    def test_a_run_and_its_checks_obey_them(self):
        self.assertEqual(self.sh(self.token, "cat customers/*").stdout, "canary\n")
        self.project(deny=["read:customers/**", "exec:curl *", "commit:README.md"])
        done = self.sh(self.token, "cat customers/list.csv", "--worktree", "w", status=1)
        self.assertNotIn("canary", done.stdout)
        self.assertNotIn("trust", done.stderr)
        self.assertIn("the repository's writ.json denies exec:curl *; only a change to that file",
                      self.sh(self.token, "curl x", status=126).stderr)
        self.sh(self.token, "echo >>README.md; git commit -qam x", "--worktree", "w", status=123)
        for question in ("read", "customers/list.csv"), ("exec", "curl x"):
            outside = self.writ("check", *question, token=self.token, status=1)
            inside = self.writ("run", "writ", "check", *question, token=self.token, status=1)
            for reply in outside, inside:
                self.assertIn("writ.json denies", reply.stdout)
        self.assertIn("no grant can give",
                      self.sh(self.token, "writ ask 'exec:curl -s'", status=1).stderr)

    def test_a_bare_clone_keeps_them_while_no_worktree_has_its_default_branch(self):
        bare, trunk = self.home / "app.git", self.home / "trunk"
        self.git("clone", "-q", "--bare", str(self.repo), str(bare))
        self.git("worktree", "add", "-q", str(trunk), "main", cwd=bare)
        self.git("switch", "-q", "--detach", cwd=trunk)
        run = "run", "--as", "a", "--worktree", "a", "cat", "customers/list.csv"
        self.assertEqual(self.writ(*run, cwd=trunk).stdout, "canary\n")
        write(trunk / "writ.json", '{"deny": "read:customers"}')
        self.assertEqual(self.writ(*run, cwd=trunk, status=1).stdout, "")

    def test_a_hook_obeys_them(self):
        def decisions():
            calls = [("Read", {"file_path": str(self.repo / "customers/list.csv")}),
                     ("Bash", {"command": "curl x"})]
            events = ({"hook_event_name": "PreToolUse", "cwd": str(self.repo), "tool_name": tool,
                       "tool_input": given} for tool, given in calls)
            replies = [self.writ("hook", "claude", token=self.token, input=json.dumps(event),
                                 status=None) for event in events]
            return ["writ.json denies" in reply.stdout + reply.stderr for reply in replies]

        self.assertEqual(decisions(), [False, False])
        self.project(deny=["read:customers/**", "exec:curl *"])
        self.assertEqual(decisions(), [True, True])

    def test_the_server_holds_a_sandbox_to_them(self):
        self.writ("secret", "set", "shop", "--url", "http://127.0.0.1:1", input="canary-key")
        line = "writ token mint web >/dev/null; curl -s --oauth2-bearer $WRIT_TOKEN " \
               "$WRIT_BROKER_URL/shop/a >&2"
        self.assertNotIn("denies", self.sh(self.token, line, status=None).stderr)
        self.project(deny=["delegate:web", "secret:shop"])
        refusals = self.sh(self.token, line, status=None).stderr
        self.assertIn("writ.json denies delegate:web", refusals)
        self.assertIn("writ.json denies secret:shop", refusals)
