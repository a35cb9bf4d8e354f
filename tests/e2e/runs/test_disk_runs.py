"""Runs on a disk that fails. No commit is lost, and no failure passes for success."""
import json
import shlex
from pathlib import Path

from disk import CAUSES, EVERY_STEP, FULL, GLITCH, NO_SYNC, Disk
from git_harness import GitTest, change
from harness import WritTest


class Publishing(GitTest):
    def sweep(self, strides):
        """The faults reach `writ` and each git that it starts on the host, but not the command."""
        disk, report = Disk(self), self.scratch / "report.json"
        assignments = " ".join(f"{name}={shlex.quote(text)}" for name, text in disk.env.items())
        env = {**disk.env, **self.wrap_git(f"export {assignments}")}
        self.run_line(change("file", "first"))
        for fault, stride in strides.items():
            for step in disk.steps(stride):
                subject, before = f"{fault.error}-{step}-{disk.strikes}", self.subjects()
                line = f"set -e; {change('file', subject)}; echo committed"
                with self.subTest(fault=fault.name, step=step):
                    with disk.failing(fault, step):
                        result = self.sh(self.token, line, "--report", report, status=None, env=env)
                    expected = [subject] * ("committed" in result.stdout) + before
                    if result.returncode == 0:
                        self.assertEqual(self.subjects(), [subject, *before], result.stderr)
                        self.assertEqual(json.loads(report.read_text())["publish"]["status"],
                                         "published")
                    else:
                        self.assertIn(result.returncode, (123, 125), result.stderr)
                        self.assertRegex(result.stderr, f"{CAUSES}|couldn't write")
                        self.assertNotIn("damaged", result.stderr)
                    self.assertEqual(self.run_line("git status --porcelain"), "", result.stderr)
                    self.assertEqual(self.subjects(), expected, result.stderr)
                    self.assert_clean()
        self.assert_sound()
        if EVERY_STEP:
            print(f"a run: {disk.strikes} faults")

    def test_a_full_disk(self):
        self.sweep({FULL: 13})

    def test_an_io_error(self):
        self.sweep({GLITCH: 23, NO_SYNC: 3})


class FullFileSystem(WritTest):
    """The home is a small tmpfs, in a namespace that each program of the test enters."""

    def make_repo(self, path):
        self.enter = ()
        script = ("config=$(cat ~/.gitconfig); mount -t tmpfs -o size=48m,mode=700 none ~;"
                  f'echo "$config" > ~/.gitconfig; mkdir {path}; echo ready; read never')
        holder = self.spawn("unshare", "-Urm", "sh", "-ec", script)
        self.assertEqual(self.read_line(holder.stdout), "ready")
        self.enter = ("nsenter", "--preserve-credentials", "-U", "-m", "-t", str(holder.pid),
                      "env", "-C", path)
        self.writ_home = Path(f"/proc/{holder.pid}/root{self.writ_home}")
        self.git("init", "-q")
        self.git("commit", "-q", "--allow-empty", "-m", "Start")
        return path

    def spawn(self, *command, **options):
        return super().spawn(*self.enter, *command, **{**options, "cwd": self.scratch})

    def fill(self):
        self.wait_until(lambda: self.execute("sh", "-c", "cat /dev/zero >> ~/rest", status=1)
                        and self.writ("token", "mint", "other", status=None).returncode,
                        "the server has no room")

    def start_filling(self, token, first):
        """Its command takes whatever room there is, for as long as it lives."""
        flood = "cat /dev/zero >> filler 2> /dev/null"
        run = self.start(token, f"{first}; {flood}; echo ready; while :; do {flood}; done")
        self.fill()
        return run

    def free_megabytes(self):
        return int(self.execute("df", "-m", "--output=avail", ".").stdout.split()[1])

    def test_a_revocation_outlasts_a_restart_and_the_workers_commit_is_kept(self):
        token, other = self.mint("worker", "--worktree", "w"), self.mint("bystander")
        run = self.start_filling(token, change("file", "work"))
        revoked = self.writ_json("token", "revoke", "--actor", "worker", "--reason", "flood")
        self.assertEqual((len(revoked["runs_ended"]), revoked["runs_unanswered"]), (1, []))
        self.assertIn("revoked", self.finish(run, 124).stderr)
        refusal = self.writ("token", "revoke", "--actor", "worker", "--block", status=1).stderr
        self.assertIn("disk is full", refusal)
        for _ in range(2):
            self.stop_server(9)
            self.fill()
            self.assertRegex(self.writ("whoami", token=token, status=1).stderr, "revoked.*flood")
            self.writ("whoami", token=other)

        self.execute("rm", self.home / "rest", self.worktree("w") / "filler")
        self.sh(self.mint("heir", "--worktree", "w"), "true")
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/w"), "work")
        self.stop_server(9)
        self.writ("audit", "verify")
        self.assertEqual(self.writ("audit").stdout.count("token.revoke"), 1)
        self.assertIn("revoked", self.sh(token, "true", status=126).stderr)

    def test_rm_and_gc_free_what_a_live_worker_has_filled(self):
        self.writ("worktree", "add", "w")
        self.execute("sh", "-c", f"yes | head -c 4M > {self.worktree('w')}/mine")
        token = self.mint("worker", "--worktree", "w")
        run = self.start_filling(token, "git switch -qc unpublished; echo draft > notes;"
                                        "head -c 2M /dev/urandom > file; git add file;"
                                        "git commit -qm work")
        removed = self.writ_json("worktree", "rm", "w", "--force")
        self.finish(run, 124)
        self.assertEqual(removed["dropped_files"], ["filler"])
        self.assertLessEqual({"mine", "notes"}, set(removed["kept_files"]))
        self.assertEqual(self.git("log", "-1", "--format=%s", removed["kept"][0]["ref"]), "work")
        self.assertGreater(self.free_megabytes(), 15)
        self.wait_until(lambda: "run.kill" in self.writ("audit").stdout, "the kill is recorded")

        self.fill()
        self.writ("gc", "--kept", "--worktree", "w")
        self.assertGreater(self.free_megabytes(), 4)
        self.fill()
        self.writ("gc")

    def test_rm_keeps_a_huge_file_while_there_is_room(self):
        self.sh(self.mint("worker", "--worktree", "w"), "yes | head -c 4M > results")
        removed = self.writ_json("worktree", "rm", "w", "--force")
        self.assertEqual(removed["kept_files"], ["results"])

    def test_a_merge_that_fills_the_disk_is_finished_by_the_next(self):
        """The file is small in git, and too large for what is left of the disk."""
        token = self.mint("worker", "--worktree", "w")
        self.sh(token, "yes | head -c 2M > big; echo a > a; git add .; git commit -qm Big")
        self.execute("sh", "-c", "echo x > draft; cat /dev/zero > ~/rest; truncate -s -1M ~/rest")
        self.assertRegex(self.writ("worktree", "merge", "w", status=1).stderr, "disk is full")
        self.assertEqual(self.git("log", "--format=%s"), "Start")
        self.execute("rm", self.home / "rest")
        self.writ("worktree", "merge", "w")
        self.execute("cmp", "big", self.worktree("w") / "big")
        self.assertEqual(self.git("status", "-s"), "?? draft")
