"""What the `worktree` verbs do with files that git does not have."""
import re
from pathlib import Path

from git_harness import change
from harness import write
from worktree_harness import WorktreeTest

REPOSITORY = "git init -q build/lib; git -C build/lib commit -q --allow-empty -m Inner"


class KeptTest(WorktreeTest):
    FILES = {**WorktreeTest.FILES, ".gitignore": ".env\ndata\nbuild\nnode_modules\n.vscode\n"}

    def rescued(self, name):
        """The texts that `writ undo` gets back."""
        self.writ("undo", name, "--to", "rescued", cwd=self.scratch)
        top = self.scratch / "rescued"
        return {str(path.relative_to(top)): path.read_text(errors="replace")
                for path in top.rglob("*") if path.is_file()}


class Files(KeptTest):
    def test_ignored_files_are_named_and_kept_whoever_made_them(self):
        self.quietly(change("a", "one") + "; mkdir -p data build node_modules/x; "
                     "echo 1,2 > data/results.csv; touch node_modules/x/y build/CACHEDIR.TAG")
        write(self.tree / ".env", "KEY=1\n")
        said = self.verb("merge", "w", "--rm").stdout
        self.assertIn("kept for 14 days: .env, data/results.csv\n", said)
        self.assertFalse(self.tree.exists())
        name = re.search(r"writ undo (\S+) --to DIR", said)[1]
        self.assertEqual(self.rescued(name), {".env": "KEY=1\n", "data/results.csv": "1,2\n"})
        self.quietly("true")
        self.writ("undo", cwd=self.tree)
        self.assertEqual((self.tree / ".env").read_text(), "KEY=1\n")

    def test_a_clean_worktree_leaves_nothing(self):
        self.quietly("true")
        removed = self.verb_json("rm", "w")
        self.assertEqual([removed[key] for key in ("kept_files", "undo", "private")],
                         [[], None, []])

    def test_a_runs_mark_on_a_directory_does_not_cost_the_users_files(self):
        self.quietly("mkdir data; touch data/CACHEDIR.TAG data/pyvenv.cfg")
        write(self.tree / "data/mine", "mine\n")
        self.assertEqual(self.verb_json("rm", "w")["kept_files"], ["data/mine"])

    def test_force_keeps_uncommitted_files(self):
        self.quietly("echo edit > README.md; echo new > new")
        write(self.tree / "staged", "staged\n")
        self.git("add", "staged", cwd=self.tree)
        self.assertEqual(self.rescued(self.verb_json("rm", "w", "--force")["undo"]),
                         {"README.md": "edit\n", "new": "new\n", "staged": "staged\n"})

    def test_the_users_clone_is_kept_whole(self):
        self.quietly("true")
        self.make_repo(self.tree / "data/clone")
        self.rescued(self.verb_json("rm", "w")["undo"])
        self.assert_clean(self.scratch / "rescued/data/clone")
        self.assert_sound(cwd=self.scratch / "rescued/data/clone")

    def test_nothing_is_removed_if_something_cannot_be_kept(self):
        self.quietly("true")
        write(self.tree / ".env", "KEY=1\n")
        write(self.tree / "data/big", "x" * 2_000_000)
        said = self.declined("rm", "w", "--force", env={"WRIT_UNDO_LIMIT": "1M"})
        self.assertIn("data/big cannot be kept", said)
        self.assertEqual(self.writ_json("undo", "--list", "--worktree", "w")["kept"], [])
        self.verb("rm", "w")

    def test_a_committed_file_never_replaces_an_ignored_one(self):
        self.quietly(change(".env", "theirs"))
        write(self.repo / ".env", "mine\n")
        self.assertIn(".env", self.declined("merge", "w"))
        self.commit({"data/results.csv": "theirs\n"})
        write(self.tree / "data/results.csv", "mine\n")
        self.assertIn("data/results.csv", self.declined("update", "w"))

    def test_files_that_were_moved_aside_are_named_and_stay(self):
        self.quietly("true")
        [state] = self.writ_home.glob("worktrees/*")
        write(state / "aside/1/.env", "key\n")
        self.assertIn(f"moved aside, in {state}/aside", self.verb("list").stdout)
        self.assertEqual(Path(self.verb_json("rm", "w")["aside"], "1/.env").read_text(), "key\n")


class Layer(KeptTest):
    def setUp(self):
        super().setUp()
        self.run_line(f"{REPOSITORY}; mkdir .vscode; echo x > .vscode/tasks.json; "
                      "git init -q .vscode/plugin")

    def assert_shown(self, entries):
        self.assertEqual([(entry["path"], entry["repository"]) for entry in entries], [
            (".vscode", False), (".vscode/plugin/.git", True), ("build/lib/.git", True)])
        self.assertEqual(Path(entries[0]["location"], "tasks.json").read_text(), "x\n")
        self.git("clone", "-q", entries[2]["location"], self.scratch / "taken")
        self.assertEqual(self.subjects("HEAD", cwd=self.scratch / "taken"), ["Inner"])

    def test_list_shows_it(self):
        self.assert_shown(self.listed()["w"]["private"])
        self.assertIn("  the repository build/lib/.git is at /", self.verb("list").stdout)

    def test_an_item_can_be_dropped(self):
        location = self.listed()["w"]["private"][0]["location"]
        self.execute("rm", "-r", location, f"{location}.at")
        self.run_line("test ! -e .vscode; mkdir .vscode")

    def test_rm_keeps_it_out_of_the_hosts_way(self):
        removed = self.verb_json("rm", "w")
        self.assert_shown(removed["private"])
        self.assertEqual(removed["kept_files"], [])
