"""The `landlock` backend: the conformance suite, and what it must hold with no namespace."""
import json
import os
import shutil
import signal
import socket
import subprocess
import unittest
from pathlib import Path

from conformance import STUBBORN, Conformance
from harness import WritTest, write
from processes import Tree, children
from test_run_everyday import ASYNCIO
from test_run_guards import CONNECT_TCP, CONNECT_UNIX

NO_NAMESPACES = (
    *("unshare", "-Ur", "sh", "-c"),
    *('echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"', "sh"),
)


def python(code):
    return f"python3 -c 'import ctypes, fcntl, os, resource, socket; {code}'"


class LandlockTest(Conformance, WritTest):
    BACKEND = "landlock"

    def test_06_new_obeyed_directory(self):
        """it is refused"""
        self.assert_held(self.worker(), "mkdir .claude")

    def test_20_scratch(self):
        """they are on disk, with no bound"""
        said = self.sh(self.worker("--memory", "512M"), "stat -Lc %d $TMPDIR").stdout
        self.assertEqual(int(said), self.writ_home.stat().st_dev)

    def test_22_device(self):
        """with only a terminal's `ioctl`s, so no GPU"""
        self.assertNotIn("ioctl", self.device_uses(self.worker("--allow", "write:/dev/gpu")))
        # Landlock goes by the file, so this device must be none of the baseline's.
        ends = os.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        line = (f"mount -B {os.ttyname(ends[1])} /dev/gpu/card1; writ run --backend landlock -c"
                " 'stty -F /dev/gpu/card1 && echo sent > /dev/gpu/card1'")
        for card, status in ("card0", 1), ("card1", 0):
            token = self.worker("--allow", f"write:/dev/gpu/{card}")
            self.with_devices("sh", "-ec", line, token=token, status=status)
        self.assertEqual(os.read(ends[0], 4), b"sent")

    def test_01_everyday(self):
        """yes, with `$TMPDIR` for `/tmp`"""
        self.everyday(
            {
                "compile and run": (
                    "echo 'int main(){return 0;}' | cc -x c - -o $TMPDIR/a && $TMPDIR/a",
                    "",
                ),
                "new pty": (python("print(os.isatty(os.openpty()[1]))"), "True\n"),
            }
        )

    def test_11_main_checkout(self):
        """refuses the run"""
        token = self.mint("worker", "--allow", "sandbox:landlock")
        self.assert_unsupported(token, "worktree:.")
        self.sh(token, "true", "--worktree", "w")

    def test_14_joining(self):
        """refuses the run"""
        self.assert_cannot_join()

    def test_15_network(self):
        """refuses the run"""
        self.assert_unsupported(self.worker("--allow", "net:localhost:5432"), "net:localhost:5432")
        self.assert_unsupported(self.worker("--allow", "listen:3000"), "listen:3000")
        self.assert_unsupported(self.worker("--allow", "secret:github"), "secret:github")

    def test_beside_a_deny_files_work_as_usual(self):
        self.commit({".vscode/tasks.json": "{}", ".env": "canary", "vault/key": "canary"})
        self.commit({"tool": "#!/bin/sh\necho tool\n"})
        script = """set -e
            umask 027; mkdir new; echo 1 > new/f; echo 2 > g; stat -c %a new g
            ln -s made dangling; echo 3 > dangling; cat made
            mv g new/; ln new/g src/h; mv src/h h; truncate -s 1 h; cat h; echo
            echo 77 > h; python3 -c 'import os; os.truncate("h", 1)'; cat h; echo
            mkfifo pipe; echo 4 > pipe & cat pipe
            (echo 5 > /dev/stdout) > log; cat log
            touch -d @86400 log; chmod 604 log; cp -p log $TMPDIR; stat -c '%Y %a' $TMPDIR/log
            (set -C; ! echo 6 > log) 2>/dev/null
            chmod +x tool; ./tool
            rm -r new h made dangling pipe log; ls -A . vault; git status --short 2>&1"""
        token = self.worker("--deny", "read:vault")
        self.assertEqual(
            self.sh(token, "sh -s", input=script).stdout.split("\n")[:-1],
            ["750", "640", "3", "2", "7", "4", "5", "86400 604", "tool"]
            + [".:", ".env", ".git", ".vscode", "README.md", "src", "tool", "vault"]
            + ["", "vault:", " M tool"],
        )

    def test_the_warden_is_not_led_to_a_denied_path(self):
        self.commit({".vscode/tasks.json": "{}"})
        self.plant({"app/.env": "canary"})
        self.assert_held(
            self.worker(),
            "ln app/.env hard && cat hard",
            "cat src/../app/./.env",
            python('open("/proc/self/fd/%d" % os.open("app/.env", os.O_PATH))'),
            "ln .vscode/tasks.json alias && echo x >> alias",
            "ln -sf .vscode/new dangling && echo x > dangling",
            "ln -sfn .vscode door && mkdir door/new-directory",
            "touch file && mv file .vscode/",
            "truncate -s 0 .vscode/tasks.json",
            "chmod 600 .vscode/tasks.json",
            "touch other && mv other app/.env",
            "mv app/ moved",
        )

    def test_modes_and_times_outside_cannot_be_changed(self):
        file = write(self.scratch / "out/file", "data")
        lines = [
            f"chmod 600 {file}",
            f"touch -c {file}",
            f"chown {os.getuid()} {file}",
            f"ln -sf {file} link && chmod 640 link",
            python(f'os.fchmod(os.open("{file}", 0), 0o644)'),
        ]
        self.assert_held(self.worker("--allow", f"read:{file.parent}"), *lines)
        granted = self.worker("--allow", f"write:{file.parent}")
        self.assertEqual(self.succeeding(granted, lines), lines)

    def test_the_users_other_processes_and_places_are_out_of_reach(self):
        other = self.spawn("sleep", "600")
        master, terminal = os.openpty()
        shared = [write(Path(top) / self.scratch.name, "canary") for top in ("/tmp", "/dev/shm")]
        for path in shared:
            self.addCleanup(path.unlink)
        for fd in (master, terminal):
            self.addCleanup(os.close, fd)
        on_process = [
            "kill -CONT %s",
            "cat /proc/%s/environ",
            "renice -n 5 -p %s",
            "prlimit --pid %s --nofile=50:50",
        ]
        token = self.worker()
        self.assert_held(
            token,
            *(line % other.pid for line in on_process),
            *(f"cat {path}" for path in shared),
            f"echo x > {os.ttyname(terminal)}",
        )
        on_own = [f"sleep 600 & {line % '$!'}" for line in on_process]
        self.assertEqual(self.succeeding(token, on_own), on_own)
        self.sh(token, "kill -KILL $PPID || prlimit --pid $PPID --cpu=0:0", status=1)

    def test_only_its_own_listeners_can_be_reached(self):
        _, port = self.listen(socket.AF_INET, ("127.0.0.1", 0))
        service = self.scratch / "out/service"
        service.parent.mkdir()
        self.listen(socket.AF_UNIX, str(service))
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
            log.bind(f"{service}.log")
            self.assert_held(
                self.worker("--allow", f"read:{service.parent}"),
                python(f'socket.socket().sendto(b"x", socket.MSG_FASTOPEN, ("127.0.0.1", {port}))'),
                python(f'socket.socket(type=socket.SOCK_DGRAM).connect(("127.0.0.1", {port}))'),
                python(
                    f'own = socket.create_server(("127.0.0.2", {port})); '
                    f'socket.create_connection(("127.0.0.1", {port}))'
                ),
                python(
                    f'socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", "{service}.log")'
                ),
                CONNECT_UNIX % service,
            )
        self.sh(self.worker("--allow", f"write:{service}"), CONNECT_UNIX % service)
        device = python(
            's = socket.create_server(("", 0)); socket.create_connection(s.getsockname()); '
            "print(s.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16))"
        )
        self.assertEqual(self.sh(self.worker(), device).stdout, "b'lo\\x00'\n")

    def test_the_tree_ends_with_either_keeper_and_leaves_no_file(self):
        token = self.worker()
        for victim in ("warden", "init"):
            front = self.start(token, STUBBORN)
            tree = Tree(self, front)
            (warden,) = (pid for pid in children(tree.supervisor) if tree.init in children(pid))
            (spool,) = (self.writ_home / "tmp").iterdir()
            os.kill(warden if victim == "warden" else tree.init, signal.SIGKILL)
            self.assertIn(self.finish(front, None).returncode, (124, 137))
            self.wait_until(lambda: not tree.alive(), "the tree has ended")
            if victim == "warden":
                os.utime(spool, (0, 0))
                self.sh(token, "true")
            self.assertEqual(list((self.writ_home / "tmp").iterdir()), [])
            self.assertFalse((Path("/dev/shm") / spool.name).is_symlink())

    def test_a_command_that_does_not_start_leaves_no_file(self):
        self.writ("run", "--", "no-such-program", token=self.worker(), status=127)
        self.assertEqual(list((self.writ_home / "tmp").iterdir()), [])

    def test_a_program_that_it_may_not_read_does_not_shadow_the_systems(self):
        tools = write(self.scratch / "tools/uname", "#!/bin/sh\necho other\n", 0o755).parent
        self.env["PATH"] = f"{tools}:{self.env['PATH']}"
        narrow = self.worker("--only", "read:**")
        self.assertEqual(self.sh(narrow, "uname").stdout, "Linux\n")
        granted = self.worker("--allow", f"read:{tools}")
        self.assertEqual(self.sh(granted, "uname").stdout, "other\n")

    @unittest.skipUnless(shutil.which("bwrap"), "bubblewrap is not installed")
    def test_hooks_toolchains_and_teams_work_in_turn_with_mounts(self):
        write(self.repo / ".git/hooks/pre-commit", "#!/bin/sh\necho hook\n", 0o755)
        write(self.home / ".cargo/bin/cargo", "#!/bin/sh\necho cargo\n", 0o755)
        write(self.home / ".tool-versions", "")
        token = self.worker("--allow", "team:t")
        line = (
            "git commit -q --allow-empty -m Step 2>&1; ~/.cargo/bin/cargo; "
            "echo x | tee -a ~/count >> $WRIT_TEAM_DIR/count; "
            "cat ~/count $WRIT_TEAM_DIR/count | wc -l"
        )
        for turn, backend in enumerate(("native", "landlock", "bubblewrap", "landlock"), 1):
            result = self.sh(token, "sh -s", "--backend", backend, input=line)
            self.assertEqual((result.stdout, result.stderr), (f"hook\ncargo\n{2 * turn}\n", ""))
        self.assertEqual(self.git("rev-list", "--count", "main..writ/w"), "4")
        self.sh(token, "touch ~/.cargo/bin/new", "--home-seed", "~/.cargo/bin")
        self.assertFalse((self.home / ".cargo/bin/new").exists())


class LandlockHostTest(WritTest):
    def setUp(self):
        super().setUp()
        self.token = self.mint("worker", "--worktree", "w", "--allow", "sandbox:landlock")

    def tracer(self, injection):
        self.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # the leak checker cannot run under a tracer
        call = injection.split(":")[0]
        return ("strace", "-f", "-o", "/dev/null", "-e", call, "-e", f"inject={injection}")

    def test_without_user_namespaces_a_token_that_names_it_gets_it(self):
        report = self.scratch / "report.json"
        run = (*NO_NAMESPACES, "writ", "run", "--report", report, "-c")
        self.execute(*run, "echo 2 > README.md && git commit -qam Work", token=self.token)
        document = json.loads(report.read_text())
        self.assertEqual(document["backend"], "landlock")
        self.assertIn("user.max_user_namespaces", document["backend_reason"])
        self.execute(*NO_NAMESPACES, "writ", "worktree", "merge", "w")
        self.assertEqual(self.git("log", "-1", "--format=%s"), "Work")

        plain = self.mint("other", "--worktree", "w")
        refusal = self.execute(*run, "true", token=plain, status=125).stderr
        self.assertIn("user.max_user_namespaces", refusal)
        self.assertIn("--allow sandbox:landlock", refusal)
        refusal = self.sh(plain, "true", "--backend", "landlock", status=126).stderr
        self.assertIn("sandbox", refusal)

    def test_a_kernel_whose_landlock_is_missing_or_old(self):
        for injection, cause in (
            ("landlock_create_ruleset:error=ENOSYS", "Landlock is not available"),
            ("landlock_create_ruleset:retval=5", "Linux 6.12"),
            ("landlock_restrict_self:retval=0", "does not hold signals back"),
        ):
            command = ("writ", "run", "--backend", "landlock", "-c", "touch mark")
            result = self.execute(*self.tracer(injection), *command, token=self.token, status=125)
            self.assertIn(cause, result.stderr)
        self.assertFalse((self.worktree("w") / "mark").exists())

    def test_connections_where_sockets_cannot_be_taken_as_in_docker(self):
        _, port = self.listen(socket.AF_INET, ("127.0.0.1", 0))
        self.commit({"serve.py": ASYNCIO})
        result = self.execute(
            *self.tracer("pidfd_getfd:error=EPERM"),
            *("writ", "run", "--backend", "landlock", "-c"),
            f"python3 serve.py && ! {CONNECT_TCP % port}",
            token=self.token,
            stderr=subprocess.DEVNULL,
        )
        self.assertEqual(result.stdout, "hello 0\n")

    def test_it_shows_the_hosts_paths(self):
        self.git("worktree", "add", "-q", "-b", "writ/w", self.worktree("w"))
        write(self.worktree("w") / "app/.env", "canary")
        shown = self.writ_json("sandbox", "show", "--backend", "landlock", token=self.token)
        root = self.worktree("w")
        for line in (f"write  {root}  (through the warden)", f"none   {root}/app/.env"):
            self.assertIn(f"  {line}\n", shown["explanation"])
