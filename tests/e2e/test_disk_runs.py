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
        script = ("config=$(cat ~/.gitconfig); mount -t tmpfs -o size=8m,mode=700 none ~;"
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

    def test_a_worker_that_fills_the_disk_can_be_stopped_and_its_commit_is_kept(self):
        token = self.mint("worker", "--worktree", "w")
        run = self.start(token, f"{change('file', 'work')}; cat /dev/zero > filler;"
                                "echo ready; exec sleep 600")
        self.wait_until(lambda: self.execute("sh", "-c", "cat /dev/zero >> ~/rest", status=1)
                        and self.writ("token", "mint", "other", status=None).returncode,
                        "the server has no room")
        refusal = self.writ("token", "revoke", "--actor", "worker", status=1).stderr
        self.assertRegex(refusal, "disk is full.*are stopped")
        self.assertIn("revoked", self.finish(run, 124).stderr)

        self.execute("rm", self.home / "rest", self.worktree("w") / "filler")
        self.sh(self.mint("heir", "--worktree", "w"), "true")
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/w"), "work")
        self.stop_server(9)
        self.writ("audit", "verify")
        self.assertIn("revoked", self.sh(token, "true", status=126).stderr)

    def test_a_merge_that_fills_the_disk_is_finished_by_the_next(self):
        """The file is small in git, and too large for what is left of the disk."""
        token = self.mint("worker", "--worktree", "w")
        self.sh(token, "yes | head -c 2M > big; echo a > a; git add .; git commit -qm Big")
        self.execute("sh", "-c", "echo x > draft; cat /dev/zero > ~/rest; truncate -s -1M ~/rest")
        self.assertRegex(self.writ("worktree", "merge", "w", status=1).stderr, "No space left")
        self.assertEqual(self.git("log", "--format=%s"), "Start")
        self.execute("rm", self.home / "rest")
        self.writ("worktree", "merge", "w")
        self.execute("cmp", "big", self.worktree("w") / "big")
        self.assertEqual(self.git("status", "-s"), "?? draft")
