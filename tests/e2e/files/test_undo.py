"""`writ undo`: what a run overwrote, removed or moved comes back."""
import os
import re
import shutil
import signal
import stat
import tempfile
from pathlib import Path

from harness import WritTest, write


def snapshot(root):
    """Each path's mode, and its bytes or the text of its link."""
    found = {}
    for path in root.rglob("*"):
        if path.relative_to(root).parts[0] != ".git":
            mode = path.lstat().st_mode
            found[str(path.relative_to(root))] = (oct(mode), (
                os.readlink(path) if stat.S_ISLNK(mode)
                else path.read_bytes() if stat.S_ISREG(mode) else None))
    return found


class UndoTest(WritTest):
    """The worktree `w` has an edited, an untracked and an ignored file."""

    FILES = {**WritTest.FILES, ".gitignore": "data/\nnode_modules/\n"}

    def setUp(self):
        super().setUp()
        self.prepare_home()
        self.tree = self.worktree("w")
        self.token = self.mint("worker", "--worktree", "w")
        self.do("true")
        write(self.tree / "README.md", "edited\n")
        write(self.tree / "notes/plan.sh", "plan\n", 0o750)
        write(self.tree / "data/results.csv", "1,2\n", 0o600)
        (self.tree / "data").chmod(0o700)
        self.before = snapshot(self.tree)

    def prepare_home(self):
        pass

    def do(self, line, **options):
        return self.sh(self.token, f"set -e; {line}", **options)

    def undo(self, *arguments, **options):
        return self.writ("undo", *arguments, **{"cwd": self.tree, **options})

    def undo_json(self, *arguments, **options):
        return self.writ_json("undo", *arguments, **{"cwd": self.tree, **options})

    def lose(self, line):
        """Runs a line that loses work, and gives the run that its notice names."""
        return re.search(r"to put it back, run: writ undo (\S+)", self.do(line).stderr)[1]

    def assert_comes_back(self, line):
        before = snapshot(self.tree)
        self.do(line)
        self.assertNotEqual(snapshot(self.tree), before)
        run = self.undo_json()["run"]
        self.assertEqual(snapshot(self.tree), before)
        again = self.undo_json(run)
        self.assertEqual((again["restored"], again["undo"]), ([], None))
        self.assertEqual(snapshot(self.tree), before)


class Restores(UndoTest):
    def assert_said_and_undone(self, line, lost):
        said = self.do(line).stderr
        self.assertIn(f"removed or reverted work that git does not have: {lost}\n", said)
        self.stop_server()
        self.undo(re.search(r"writ undo (\S+)", said)[1], cwd="/")
        self.assertEqual(snapshot(self.tree), self.before)
        self.assertIsNone(self.server_pid())

    def test_reset_and_clean(self):
        self.assert_said_and_undone("git reset -q --hard; git clean -qfdx",
                                    "README.md, data/results.csv, notes/plan.sh")

    def test_removing_everything(self):
        self.assert_said_and_undone("rm -rf ./*", "README.md, data/results.csv, notes/plan.sh")

    def test_stash(self):
        self.assert_said_and_undone("git stash -qu", "README.md, notes/plan.sh")

    def test_what_is_committed_on_another_branch_is_not_said_to_be_lost(self):
        self.do("git switch -qc mine; echo new > new; git add new README.md; git commit -qm Mine")
        said = self.do("git switch -q writ/w; rm notes/plan.sh").stderr
        self.assertIn("git does not have: notes/plan.sh\n", said)
        self.do("git switch -q mine")
        said = self.do("git switch -q writ/w; git branch -qD mine").stderr
        self.assertRegex(said, "git does not have: .*new\n")

    def test_overwriting(self):
        self.assert_comes_back("echo x > README.md; echo y >> README.md; : > data/results.csv; "
                               "sed -i s/plan/x/ notes/plan.sh; echo x > src/api/api.c")

    def test_links_come_back_as_links(self):
        (self.tree / "notes/dangling").symlink_to("nowhere")
        (self.tree / "shortcut").symlink_to("notes")
        os.link(self.tree / "notes/plan.sh", self.tree / "twin")
        self.assert_comes_back("rm notes/dangling shortcut twin; echo x > notes/plan.sh")

    def test_renames(self):
        for line in ("mv notes docs",
                     "mv notes docs; mv docs src/docs",
                     "echo x > notes/plan.sh; mv notes docs",
                     "mv src lib; rm lib/api/api.c",
                     "mv notes docs; rm -r docs",
                     "mv notes docs; mv docs/plan.sh plan; rmdir docs",
                     "mv notes docs; mkdir notes; echo x > notes/plan.sh",
                     "mv README.md old; echo new > README.md; rm old",
                     "mv notes/plan.sh README.md",
                     "mv notes t; mv data notes; mv t data"):
            with self.subTest(line):
                self.assert_comes_back(line)


class RestoresFromAnotherFileSystem(Restores):
    def prepare_home(self):
        self.writ_home = Path(tempfile.mkdtemp(prefix="writ-", dir="/dev/shm"))
        self.addCleanup(shutil.rmtree, self.writ_home, ignore_errors=True)
        self.addCleanup(self.stop_server)
        self.env["WRIT_HOME"] = str(self.writ_home)


class Care(UndoTest):
    def test_odd_names_come_back_and_stay_text(self):
        for name in ("-rf", "a b", "line\nbreak", "\x1b[2J", "caf\udce9", "é" * 127):
            write(self.tree / "notes" / name, "odd")
        before = snapshot(self.tree)
        run = self.lose("mv notes $(printf 'n\\351'); rm -r n?")
        for shown in (self.undo("--list", run).stdout, self.undo().stdout):
            for escaped in (r"line\x0abreak", r"\x1b[2J", r"caf\xe9"):
                self.assertIn(f"notes/{escaped}", shown)
        self.assertEqual(snapshot(self.tree), before)

    def test_a_link_that_the_run_left_is_not_followed(self):
        outside = write(self.scratch / "outside/plan.sh", "outside")
        self.assert_comes_back(f"rm -r notes README.md; ln -s {outside.parent} notes; "
                               f"ln -s {outside} README.md")
        self.assertEqual(outside.read_text(), "outside")

    def test_a_file_and_a_directory_that_changed_places(self):
        self.assert_comes_back("rm -r notes README.md; echo x > notes; mkdir -p README.md/a; "
                               "echo x > README.md/a/b")

    def test_what_is_in_the_private_layer_never_reaches_the_host(self):
        self.do("mkdir .vscode; echo x > .vscode/tasks.json; echo x > .envrc; git init -q notes")
        self.do("rm -r .vscode notes/.git README.md; echo y > .envrc")
        self.undo()
        self.assertEqual(snapshot(self.tree), self.before)

    def test_a_repository_that_was_made_inside_moves_back_with_its_directory(self):
        self.do("git init -q notes; git -C notes commit -q --allow-empty -m Inner")
        self.assert_comes_back("mv notes docs")
        self.assertEqual(self.do("git -C notes log --format=%s").stdout, "Inner\n")

    def test_new_files_stay(self):
        self.do("rm README.md; echo new > new")
        self.undo()
        self.assertEqual((self.tree / "new").read_text(), "new\n")

    def test_an_undo_can_be_undone_but_only_by_name(self):
        self.do("echo run > README.md; mv notes docs; echo run > docs/plan.sh")
        write(self.tree / "README.md", "later\n")
        later = snapshot(self.tree)
        undone = self.undo_json()
        self.assertEqual(undone["replaced"], ["README.md", "notes/plan.sh"])
        self.assertIn(f"{undone['run']} has been undone already", self.undo(status=1).stderr)
        self.assertEqual(snapshot(self.tree), self.before)
        self.undo(undone["undo"])
        self.assertEqual(snapshot(self.tree), later)

    def test_the_default_is_the_latest_run_that_took_what_git_lacks(self):
        self.assertIn("no run has kept anything", self.undo(status=1).stderr)
        self.lose("rm data/results.csv")
        second = self.lose("rm notes/plan.sh")
        self.do("rm src/api/api.c")
        self.assertEqual(self.undo_json("--worktree", "w", cwd=self.repo)["run"], second)
        self.assertEqual(self.undo_json(cwd=self.tree / "src")["restored"], ["src/api/api.c"])
        self.undo(status=1)
        self.assertFalse((self.tree / "data/results.csv").exists())

    def test_listing_changes_nothing(self):
        run = self.lose("rm README.md src/api/api.c; mv notes docs")
        [shelf] = self.undo_json("--list")["kept"]
        self.assertEqual([shelf[key] for key in ("run", "files", "not_in_git", "moves", "bytes")],
                         [run, 2, 1, 1, 11])
        self.assertRegex(self.undo("--list").stdout, rf"{run} .* 11 B +kept")
        self.assertRegex(self.undo("--list", run[:-3]).stdout, r"moved +- +notes -> docs")
        self.assertFalse((self.tree / "README.md").exists())

    def test_a_name_must_fit_one_run(self):
        self.do("echo 1 > README.md")
        self.undo()
        self.do("echo 2 > README.md")
        self.undo()
        self.assertIn("could be undo-", self.undo("undo", status=2).stderr)
        self.assertIn("nothing is kept", self.undo("../x", status=1).stderr)
        self.undo("", status=2)

    def test_a_worktree_that_is_gone_needs_a_place(self):
        run = self.lose("mv notes docs; rm -r docs")
        self.git("worktree", "remove", "--force", str(self.tree))
        self.assertIn(f"writ undo {run} --to DIR", self.undo(run, cwd="/", status=1).stderr)
        self.assertFalse(self.tree.exists())
        self.undo("--worktree", "w", "--to", "../rescued", cwd=self.repo)
        self.assertEqual(snapshot(self.home / "rescued"),
                         {name: self.before[name] for name in ("notes", "notes/plan.sh")})

    def test_it_is_refused_inside_a_run(self):
        self.assertIn("only on the host", self.do("writ undo", status=1).stderr)

    def test_a_live_run_is_undone_only_by_name(self):
        shell = self.start(self.token, "rm README.md; echo ready; read _; rm README.md")
        run = re.search(r"still live\n.*writ undo (\S+)", self.undo(status=1).stderr)[1]
        self.assertIn("still live", self.undo(run).stderr)
        write(self.tree / "README.md", "edited again\n")
        self.finish(shell, input="\n")
        self.undo()
        self.assertEqual((self.tree / "README.md").read_text(), "edited again\n")

    def test_one_failure_stops_nothing_else(self):
        self.do("rm README.md notes/plan.sh")
        (self.tree / "notes").chmod(0o500)
        self.assertIn("notes/plan.sh: cannot write it: Permission", self.undo(status=1).stderr)
        self.assertTrue((self.tree / "README.md").exists())
        (self.tree / "notes").chmod(0o755)
        self.assertEqual(self.undo_json()["restored"], ["notes/plan.sh"])

    def test_a_killed_undo_is_finished_by_the_next(self):
        for number in range(1500):
            write(self.tree / f"notes/{number}", f"mine {number}")
        before = snapshot(self.tree)
        self.do("mv notes docs; for f in docs/*; do echo run > $f; done")
        undo = self.spawn("writ", "undo", cwd=self.tree)
        while undo.poll() is None and not any(self.writ_home.glob("kept/*/undo-*/9")):
            pass
        undo.send_signal(signal.SIGKILL)
        if self.finish(undo, status=None).returncode != 0:
            self.undo(status=None)
        self.assertEqual(snapshot(self.tree), before)


class Quota(UndoTest):
    def setUp(self):
        super().setUp()
        self.env["WRIT_UNDO_LIMIT"] = "1M"
        for name in "ab":
            write(self.tree / name, name * 600_000)

    def test_a_change_that_cannot_be_kept_is_refused(self):
        self.do("rm a")
        for line in ("rm b", "echo x > b", "mv README.md b"):
            said = self.do(line, status=None).stderr
            self.assertIn("would pass 1 MiB; drop them with `writ gc --kept`", said)
            self.assertEqual((self.tree / "b").read_text(), "b" * 600_000)
        self.do("rm b", env={"WRIT_UNDO_LIMIT": "2M"})

    def test_a_full_quota_does_not_stop_an_undo(self):
        self.do("cp b a")
        self.undo()
        self.assertEqual((self.tree / "a").read_text(), "a" * 600_000)

    def test_shelves_that_were_removed_by_hand_do_not_count(self):
        shutil.rmtree(next(self.writ_home.glob(f"kept/*/{self.lose('rm a')}")))
        self.do("rm b")
