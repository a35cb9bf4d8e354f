"""What a run does early or remembers, for speed, changes nothing that a command can see."""
import os
import re
import select
import shutil
import time

from harness import WritTest, write
from processes import children, descendants
from test_approvals_cli import QueueTest
from test_run_guards import GuardTest

FOLDERS = 600  # enough for a second thread to check them
SETTLED_S = 3


class RememberedDirectories(GuardTest):
    def directories_read(self, token):
        self.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # the leak checker cannot run under a tracer
        trace = self.scratch / "trace"
        tracer = ("strace", "-fy", "-o", trace, "-e", "trace=getdents64")
        self.execute(*tracer, "writ", "run", "true", token=token)
        return len(set(re.findall(r"/deep/\d+/(\d+)>", trace.read_text())))

    def test_only_unchanged_directories_are_taken_from_memory(self):
        kind = self.execute("stat", "-fc", "%T", self.root).stdout.strip()
        if kind not in ("ext2/ext3", "xfs", "tmpfs", "btrfs", "f2fs"):
            self.skipTest(f"directories on {kind} are not remembered")
        for n in range(FOLDERS):
            write(self.root / f"deep/{n % 10}/{n}/notes.txt", "canary")
        write(self.root / "deep/0/0/.env", "canary")
        for twin in "deep/3.twin", "deep/3/3.twin":  # these sort among the paths below deep/3
            (self.root / twin).mkdir()
        made = time.time()
        self.wait_until(lambda: time.time() > made + SETTLED_S, "the directories have settled")
        self.assertEqual(self.directories_read(self.token), FOLDERS)
        self.assertEqual(self.directories_read(self.token), 0)
        self.assertEqual(self.held("cat deep/0/0/.env"), "canary")

        before = (self.root / "deep/1/591").stat()
        write(self.root / "deep/1/591/.env", "canary")
        os.utime(self.root / "deep/1/591", ns=(before.st_atime_ns, before.st_mtime_ns))
        self.assertEqual(self.held("cat deep/1/591/.env"), "canary")
        self.assertEqual(self.directories_read(self.token), 1)

        (self.root / "deep/3/3").rename(self.root / "deep/4/moved")
        write(self.root / "deep/3/3/new/.env", "canary")
        self.assertEqual(self.held("cat deep/3/3/new/.env"), "canary")

        # What one worker's walk remembers must not open a directory that another is denied.
        narrow = self.worker("--deny", "read:**/1??")
        self.refused("cat deep/5/105/notes.txt", narrow)
        self.assertEqual(self.sh(self.token, "cat deep/5/105/notes.txt").stdout, "canary")
        self.refused("cat deep/5/105/notes.txt", narrow)

        self.assertEqual(self.sh(self.token, "cat deep/5/5/notes.txt").stdout, "canary")
        self.refused("cat deep/5/5/notes.txt", self.worker("--deny", "read:**/*.txt"))

        (memory,) = self.writ_home.glob("worktrees/*/listings")
        memory.write_bytes(memory.read_bytes().replace(b"\x08.env", b"\x08.enx"))
        self.refused("cat deep/0/0/.env")


class EarlySandbox(QueueTest):
    def test_it_ends_with_a_refused_or_killed_run(self):
        for ending in "deny", "kill":
            run, ask = self.queued()
            (supervisor,) = children(run.pid)
            (init,) = descendants(supervisor)
            self.assertEqual(children(init), [])
            handle = os.pidfd_open(init)
            self.addCleanup(os.close, handle)
            if ending == "deny":
                self.writ("approvals", "deny", ask)
            else:
                os.kill(supervisor, 9)
            self.finish(run, 126 if ending == "deny" else 125)
            self.wait_until(lambda: select.select([handle], [], [], 0)[0], "init has ended")
        self.assertFalse((self.repo / "made").exists())

    def test_the_command_may_use_each_of_the_callers_processors(self):
        line = "grep Cpus_allowed_list /proc/self/status"
        self.assertEqual(self.sh(self.token, line).stdout, self.execute(*line.split()).stdout)

    def test_a_mount_that_is_made_during_admission_is_seen(self):
        (self.repo / "disk").mkdir()
        token = self.mint("worker", "--ask", "exec:cat *")
        run = self.spawn("unshare", "-Urm", "writ", "run", "cat", "disk/file", token=token)
        ask = self.awaited(run)
        mount = f"mount -t tmpfs none {self.repo}/disk && echo mounted > {self.repo}/disk/file"
        self.execute("nsenter", f"-t{run.pid}", "-U", "-m", "--preserve-credentials",
                     "sh", "-c", mount)
        self.writ("approvals", "approve", ask)
        self.assertEqual(self.finish(run).stdout, "mounted\n")


class InstalledJail(WritTest):
    def jail_of(self, writ, token):
        """Where the jail was executed from. Only the backend `none` lets a command see that."""
        run = (writ, "run", "--backend", "none", "-c", "readlink /proc/$PPID/exe")
        return self.execute(*run, token=token, env={"WRIT_ALLOW_UNSANDBOXED": "1"}).stdout.strip()

    def test_a_jail_beside_writ_is_used_only_if_it_is_the_same_and_as_closed(self):
        token = self.mint("worker", "--allow", "sandbox:none")
        writ = shutil.copy(shutil.which("writ", path=self.env["PATH"]), self.scratch)
        os.chmod(writ, 0o755)
        in_memory = self.jail_of(writ, token)
        self.assertIn("memfd:writ-jail", in_memory)

        jail = self.scratch / "writ-jail"
        self.execute(writ, "run", "--backend", "none", "-c", f"cp /proc/$PPID/exe {jail}",
                     token=token, env={"WRIT_ALLOW_UNSANDBOXED": "1"})
        for mode, expected in ((0o644, in_memory), (0o757, in_memory), (0o755, str(jail))):
            jail.chmod(mode)
            self.assertEqual(self.jail_of(writ, token), expected)
        for backend in "native", "bubblewrap":
            if backend == "native" or shutil.which("bwrap"):
                self.execute(writ, "run", "--backend", backend, "true", token=token)

        program = jail.read_bytes()
        build_id = program.index(b"\3\0\0\0GNU\0") + 8
        jail.write_bytes(program[:build_id] + bytes(20) + program[build_id + 20:])
        self.assertEqual(self.jail_of(writ, token), in_memory)
