"""The private layer's only copies are not lost, and it stays out of the user's way."""
from files_harness import FilesTest, OnBubblewrap

MAKE_REPOSITORY = "git init -q app && cd app && touch f && git add f && git commit -qm Inner"
LAST_COMMIT = "git -C app log -1 --format=%s"


class Layer(FilesTest):
    def setUp(self):
        super().setUp()
        self.token = self.worker()

    def test_a_removal_is_said_and_can_be_undone(self):
        made = self.sh(self.token, f"mkdir .claude; echo work > .claude/skill; {MAKE_REPOSITORY}")
        self.assertIn("app/.git is made in this worktree's private layer", made.stderr)
        result = self.sh(self.token, "rm -rf .claude app/.git")
        self.assertIn("work that git does not have: .claude, app/.git", result.stderr)
        self.writ("undo", cwd=self.root)
        self.assertFalse((self.root / ".claude").exists())
        shown = self.sh(self.token, f"cat .claude/skill; {LAST_COMMIT}").stdout
        self.assertEqual(shown, "work\nInner\n")

    def test_an_item_comes_back_with_its_directory_and_not_with_a_namesake(self):
        self.sh(self.token, MAKE_REPOSITORY)
        (self.root / "app").rename(self.scratch / "away")
        self.sh(self.token, "true")
        (self.scratch / "away").rename(self.root / "app")
        self.assertEqual(self.sh(self.token, LAST_COMMIT).stdout, "Inner\n")
        (self.root / "app").rename(self.scratch / "away")
        self.sh(self.token, "mkdir app")
        self.sh(self.token, "test ! -e app/.git")

    def test_a_files_mount_point_does_not_stop_the_hosts_git(self):
        self.sh(self.token, "echo mine | tee .mcp.json")
        front = self.start(self.token, "echo ready; read x; cat .mcp.json")
        self.git("add", "-A", cwd=self.root)
        self.assertEqual(self.git("status", "--porcelain", cwd=self.root), "")
        self.assertEqual(self.finish(front, input="\n").stdout, "mine\n")
        self.assertFalse((self.root / ".mcp.json").exists())


class LayerOnBubblewrap(OnBubblewrap, Layer):
    pass


class Kept(FilesTest):
    def test_only_what_is_gone_or_emptied_is_called_lost(self):
        self.plant(dict.fromkeys(("emptied", "saved", "dir/moved"), "text"))
        line = (": > emptied; mv saved saved~; echo new > saved; rm saved~; "
                "echo more >> dir/moved; mv dir other")
        self.assertIn("does not have: emptied\n", self.sh(self.worker(), line).stderr)

    def test_a_large_file_that_every_run_writes_does_not_fill_the_quota(self):
        self.plant({"db": "x" * (1 << 20)})
        token = self.worker()
        for _ in range(8):
            self.sh(token, "echo >> db", env={"WRIT_UNDO_LIMIT": "5M"})
        self.writ("undo", self.writ_json("undo", "--list", cwd=self.root)["kept"][-1]["run"])
        self.assertEqual(len(self.text("db")), 1 << 20)

    def test_a_reset_on_the_host_drops_what_a_worker_has_staged(self):
        token = self.worker()
        self.sh(token, "git mv README.md moved")
        self.git("status", cwd=self.root)
        self.assertIn("R ", self.sh(token, "git status --short").stdout)
        self.git("reset", "--hard", cwd=self.root)
        self.git("clean", "-fd", cwd=self.root)
        self.assertEqual(self.sh(token, "git status --short").stdout, "")
