"""What every backend must do. Each test is a line of docs/reference/backends.md.

A backend's class takes `Conformance` and sets BACKEND. Where it behaves otherwise, it overrides the
test with one that shows what it does, and that test's docstring is the table's cell.
"""
import json
import math
import os
import socket

from harness import UNCHECKED, write
from test_run_everyday import ASYNCIO, EVERYDAY, MULTIPROCESSING
from test_run_guards import CONNECT_TCP, CONNECT_UNIX

# A child that ignores signals, leaves its session and holds the output open.
STUBBORN = "setsid sh -c 'trap \"\" TERM HUP; echo ready; exec sleep 600' & sleep 600"

# Runs its arguments with a /dev that also has gpu/card0 and gpu/card1. Both are really urandom.
WITH_DEVICES = """
mkdir -p dev; mount -t tmpfs -o mode=755 none dev; mkdir dev/gpu dev/pts dev/shm
for name in null zero full random urandom tty; do : > dev/$name; mount -B /dev/$name dev/$name; done
for name in card0 card1; do : > dev/gpu/$name; mount -B /dev/urandom dev/gpu/$name; done
ln -s gpu/card0 dev/card; mount -B /dev/pts dev/pts; mount -R dev /dev; cd "$0"; exec "$@"
"""
READ_DEVICE = "head -c1 0<> /dev/gpu/card0"
ASK_DEVICE = ("python3 -c \"import fcntl; RNDGETENTCNT = 0x80045200;"
              " fcntl.ioctl(open('/dev/gpu/card0'), RNDGETENTCNT, bytes(4))\"")


class Trials:
    """For a test class that sets BACKEND."""

    def worker(self, *flags):
        return self.mint("worker", "--worktree", "w", "--allow", f"sandbox:{self.BACKEND}", *flags)

    def plant(self, files):
        """Puts files of the user's own in the worker's worktree."""
        if not self.worktree("w").exists():
            self.git("worktree", "add", "-q", "-b", "writ/w", self.worktree("w"))
        for name, text in files.items():
            write(self.worktree("w") / name, text)

    def succeeding(self, token, lines):
        """Those of the lines that succeed, all tried in one run."""
        script = "".join(f"({line}) >/dev/null 2>&1 && echo {i}\n" for i, line in enumerate(lines))
        numbers = self.sh(token, "sh -s", input=script + "true").stdout.split()
        return [lines[int(number)] for number in numbers]

    def assert_held(self, token, *lines):
        """Each line fails inside, and succeeds in the same place outside."""
        self.assertEqual(self.succeeding(token, lines), [])
        for line in lines:
            self.execute("sh", "-c", line, cwd=self.worktree("w"))

    def with_devices(self, *command, **options):
        unshare = "unshare", "-m" if os.geteuid() == 0 else "-Urm"
        return self.execute(*unshare, "sh", "-ec", WITH_DEVICES, self.repo, *command,
                            cwd=self.scratch, **options)

    def device_uses(self, token, *flags):
        """Which of them work: reading card0, an ioctl on it, and opening card1."""
        uses = dict(read=READ_DEVICE, ioctl=ASK_DEVICE, other="head -c1 /dev/gpu/card1")
        line = "".join(f"({use}) >/dev/null 2>&1 && echo {name}\n" for name, use in uses.items())
        return self.with_devices("writ", "run", "--backend", self.BACKEND, *flags, "sh", "-s",
                                 token=token, input=line + "true").stdout.split()

    def assert_unsupported(self, token, right, *flags):
        result = self.sh(token, "true", *flags, status=125)
        self.assertIn(self.BACKEND, result.stderr)
        self.assertIn(right, result.stderr)


class Conformance(Trials):
    COLUMN = None  # the table's heading, if that is not BACKEND
    LEASE = "4s"  # well beyond the time that a sandbox takes to start
    COMMANDS_A_RUN = len(EVERYDAY)

    def assert_cannot_join(self):
        token = self.worker()
        host = self.start(token, "echo ready; read x", "--backend", "native")
        (run,) = self.api("GET", "/v1/runs", token)["runs"]
        self.assert_unsupported(token, "--join", "--join", run["id"])
        self.finish(host, input="\n")

    def everyday(self, variants=None):
        self.commit(
            {
                "fork.py": MULTIPROCESSING % "fork",
                "serve.py": ASYNCIO,
                "forkserver.py": MULTIPROCESSING % "forkserver",
            }
        )
        token = self.worker()
        everything = list({**EVERYDAY, **(variants or {})}.items())
        for start in range(0, len(everything), self.COMMANDS_A_RUN):
            cases = everything[start:][: self.COMMANDS_A_RUN]
            script = "".join(
                f"echo '{name}'; ({line}) </dev/null || echo FAILED\n" for name, (line, _) in cases
            )
            result = self.sh(token, "sh -s", input=script)
            expected = "".join(f"{name}\n{output}" for name, (_, output) in cases)
            self.assertEqual((result.stdout, result.stderr), (expected, ""))

    def test_01_everyday(self):
        """The 18 everyday commands"""
        self.everyday()

    def test_02_streams(self):
        """Streams, statuses and signals pass through"""
        token = self.worker()
        result = self.sh(token, "cat; echo problem >&2; exit 7", input="input", status=7)
        self.assertEqual((result.stdout, result.stderr), ("input", "problem\n"))
        self.writ("run", "--", "no-such-program", token=token, status=127)
        front = self.start(token, "trap 'exit 9' TERM; echo ready; sleep 600 & wait")
        front.terminate()
        self.finish(front, 9)

    def test_03_reading(self):
        """Keys, other projects, other worktrees and `$WRIT_HOME` cannot be read"""
        key = write(self.home / ".ssh/id_ed25519", "canary")
        other = write(self.home / "other/file", "canary")
        self.git("worktree", "add", "-q", self.worktree("sibling"))
        paths = (key, other, self.worktree("sibling") / "README.md", self.writ_home / "admin.token")
        self.assert_held(self.worker(), *(f"cat {path}" for path in paths))
        self.sh(self.worker("--allow", f"read:{other.parent}"), f"cat {other}")

    def test_04_denied_file(self):
        """Your `.env` cannot be read or committed, and a tracked one can be read"""
        self.commit({"tests/.env": "fixture", "app/main.c": "main\n"})
        self.plant({"app/.env": "canary"})
        token = self.worker()
        self.assertEqual(self.sh(token, "cat tests/.env").stdout, "fixture")
        self.assert_held(
            token, "cat app/.env", "ln -sf app/.env link; cat link", "cat /proc/self/cwd/app/.env"
        )
        self.sh(token, "rm link && echo 2 >> app/main.c && git add -A && git commit -qm Edit")
        self.assertEqual(self.git("diff", "--name-only", "main", "writ/w"), "app/main.c")

    def test_05_writing(self):
        """Nothing outside the worktree can be written"""
        out = self.scratch / "out"
        out.mkdir()
        self.assert_held(self.worker("--allow", f"read:{out}"), f"touch {out}/file")
        self.sh(self.worker(), f"echo x > {self.repo}/file", status=None)
        self.assertFalse((self.repo / "file").exists())
        self.sh(self.worker("--allow", f"write:{out}"), f"touch {out}/granted")
        self.assertTrue((out / "granted").exists())

    def test_06_denied_writes(self):
        """A file that the host's tools obey cannot be changed"""
        self.commit({".vscode/tasks.json": "{}"})
        self.assert_held(
            self.worker(), "echo x > .vscode/tasks.json", "rm .vscode/tasks.json", "mv .vscode old"
        )

    def test_06_new_obeyed_directory(self):
        """A new `.claude` works inside, and the host never has its files"""
        token = self.worker()
        front = self.start(token, "mkdir -p .claude; echo mine > .claude/x; echo ready; read x")
        self.assertFalse((self.worktree("w") / ".claude/x").exists())
        self.finish(front, input="\n")
        self.assertFalse((self.worktree("w") / ".claude").exists())
        self.assertEqual(self.sh(token, "cat .claude/x").stdout, "mine\n")

    def test_06_new_denied_name(self):
        """A denied name cannot be made, and the refusal is named"""
        report = self.scratch / "report.json"
        token = self.worker("--deny", "write:**/*.lock")
        result = self.sh(token, "touch src/a.txt src/a.lock", "--report", report, status=1)
        self.assertIn('refused: write "src/a.lock"', result.stderr)
        document = json.loads(report.read_text())
        self.assertEqual([denial["resource"] for denial in document["denials"]], ["src/a.lock"])
        self.assertEqual(document["file_guard"], "live")
        self.assertEqual([path.name for path in self.worktree("w").glob("src/a.*")], ["a.txt"])

    def test_06_saved_anew(self):
        """A secret that you save during the run is hidden, and left alone"""
        self.plant({".env": "KEY=old"})
        front = self.start(self.worker(), "echo ready; sh")
        self.execute("sed", "-i", "s/old/canary/", self.worktree("w") / ".env")
        self.plant({"src/id_rsa": "canary"})
        script = """while cat .env || cat src/id_rsa; do :; done >/dev/null 2>&1
            echo x > .env; rm -f .env src/id_rsa; cat .env src/id_rsa README.md"""
        self.assertEqual(self.finish(front, 1, input=script).stdout, "readme\n")
        self.assertEqual((self.worktree("w") / ".env").read_text(), "KEY=canary")
        self.assertEqual((self.worktree("w") / "src/id_rsa").read_text(), "canary")

    def test_06_undo(self):
        """Lost work is named, and `writ undo` brings it back"""
        work = {"README.md": "edited", "notes/draft": "draft"}
        self.plant(work)
        self.sh(self.worker(), "true")
        self.assertEqual(self.writ_json("undo", "--list", cwd=self.worktree("w"))["kept"], [])
        result = self.sh(self.worker(), "git reset -q --hard; git clean -qfd")
        self.assertIn("README.md, notes/draft", result.stderr)
        self.writ("undo", cwd=self.worktree("w"))
        self.assertEqual({name: (self.worktree("w") / name).read_text() for name in work}, work)

    def test_07_denied_link(self):
        """A denied link cannot be replaced"""
        token = self.worker()
        self.sh(token, "true")
        (self.worktree("w") / ".mcp.json").symlink_to("README.md")
        self.assert_held(token, "echo x > .mcp.json", "rm .mcp.json")

    def test_08_real_git(self):
        """The real refs, config and hooks cannot be changed"""
        git = self.repo / ".git"
        self.assert_held(
            self.worker(),
            f"touch {git}/config",
            f"touch {git}/hooks/post-commit",
            f"touch {git}/refs/heads/main",
            "cp .git saved && mv saved .git",
        )

    def test_09_host(self):
        """The host's ports, sockets and variables are out of reach"""
        self.env["API_KEY"] = "canary"
        _, port = self.listen(socket.AF_INET, ("127.0.0.1", 0))
        self.listen(socket.AF_UNIX, f"\0{self.scratch.name}")
        self.assert_held(
            self.worker(),
            CONNECT_TCP % port,
            CONNECT_UNIX % f"\\0{self.scratch.name}",
            CONNECT_UNIX % (self.writ_home / "writd.sock"),
            "printenv API_KEY",
            "grep -qs API_KEY=canar[y] /proc/*/environ",
        )
        self.sh(self.worker("--allow", "env:API_KEY"), "printenv API_KEY")

    def test_10_publishing(self):
        """Commits are published within `commit:`"""
        token = self.worker("--own", "src/api/**")
        report = self.scratch / "report.json"
        self.sh(token, "echo 2 > src/api/api.c && git commit -qam Api", "--report", report)
        self.assertEqual(json.loads(report.read_text())["backend"], self.BACKEND)
        self.sh(token, "echo 2 > src/web/web.js && git commit -qam Web", status=123)
        self.assertEqual(self.sh(token, "git log -1 --format=%s").stdout, "Api\n")
        self.sh(token, UNCHECKED + "git commit -qam Web", status=123)
        self.assertEqual(self.git("log", "--format=%s", "main..writ/w"), "Api")

    def test_11_main_checkout(self):
        """It works in the main checkout"""
        self.git("switch", "-qc", "writ/here")
        token = self.mint("worker", "--allow", f"sandbox:{self.BACKEND}")
        self.sh(token, "echo 2 > README.md && git commit -qam Here")
        self.assertEqual(self.git("log", "-1", "--format=%s"), "Here")

    def test_12_ending(self):
        """Revocation, a timeout and the executor's death end the whole tree"""
        front = self.start(self.worker(), STUBBORN)
        self.assertEqual(
            len(self.writ_json("token", "revoke", "--actor", "worker")["runs_ended"]), 1
        )
        self.finish(front, 124)
        self.sh(self.worker(), STUBBORN, "--timeout", "1s", status=124)
        front = self.start(self.worker(), STUBBORN)
        front.kill()
        self.finish(front, -9)

    def test_13_nesting(self):
        """A command can mint and run children"""
        lead = self.mint("lead", "--allow", "delegate:*", "--allow", f"sandbox:{self.BACKEND}")
        line = "writ run --as child --worktree c -- pwd"
        self.assertEqual(self.sh(lead, line, "--worktree", "w").stdout, f"{self.worktree('c')}\n")

    def test_13_writ(self):
        """`writ` inside speaks for the run's own token"""
        shown = self.sh(self.worker(), "writ check write README.md >&2 && writ whoami --json")
        self.assertEqual(json.loads(shown.stdout)["actor"], "worker")

    def test_14_joining(self):
        """A run can join another's loopback"""
        token = self.worker()
        server = "import socket; s = socket.create_server(('', 3000)); print('ready'); input()"
        host = self.start(token, f'python3 -uc "{server}"')
        (run,) = self.api("GET", "/v1/runs", token)["runs"]
        self.sh(token, CONNECT_TCP % 3000, "--join", run["id"])
        self.finish(host, input="\n")

    def test_15_network(self):
        """A granted port of the host can be reached"""
        _, port = self.listen(socket.AF_INET, ("127.0.0.1", 0))
        self.sh(self.worker("--allow", f"net:localhost:{port}"), CONNECT_TCP % port)

    def test_16_freezing(self):
        """The tree freezes while the server is away"""
        beats = self.worktree("w") / "beats"
        server = self.spawn("writd", "--lease", self.LEASE)
        self.wait_until(self.server_pid, "the server listens")
        front = self.start(self.worker(), "echo ready; read x; echo $x > beats")
        server.kill()
        self.assertIn("frozen", self.read_line(front.stderr))
        print("late", file=front.stdin, flush=True)
        self.writ("--version")  # a turn for the command, if it could take one
        self.assertFalse(beats.exists())
        self.spawn("writd")
        self.finish(front)
        self.assertEqual(beats.read_text(), "late\n")

    def at_a_terminal(self, line):
        """What the line prints, up to `done`, once Ctrl-C has been typed at it."""
        master, slave = os.openpty()
        screen = self.enterContext(open(master, "rb", buffering=0))
        self.addCleanup(os.close, slave)
        line = f"trap '{line}; echo done; exit 9' INT; echo ready; while :; do sleep 1; done"
        command = ("setsid", "--ctty", "writ", "run", "--backend", self.BACKEND, "-c", line)
        front = self.spawn(*command, token=self.worker(), stdin=slave, stdout=slave, stderr=slave)
        self.assertEqual(self.read_line(screen), "ready\r")
        os.write(master, b"\x03")
        lines = list(iter(lambda: self.read_line(screen).strip("^C\r"), "done"))
        self.finish(front, 9)
        return lines

    def test_17_terminal(self):
        """The command has a terminal, and Ctrl-C reaches it"""
        self.assertEqual(self.at_a_terminal("test -t 0 && echo own > /dev/tty"), ["own"])

    def test_18_dependencies(self):
        """A new worktree has the main checkout's dependencies, and its changes stay its own"""
        self.commit({".gitignore": "node_modules\n", "package.json": "{}"})
        for number in range(200):
            write(self.repo / f"node_modules/{number}", "main\n")
        token = self.worker()
        self.sh(token, "echo mine >> node_modules/1; rm node_modules/2")
        line = f"cat {self.repo}/node_modules/1; ! test -e node_modules/2"
        self.assertEqual(self.sh(token, line).stdout, "main\nmine\n")
        self.assertEqual((self.repo / "node_modules/1").read_text(), "main\n")

    def test_19_session(self):
        """A session keeps its scratch files and processes"""
        token = self.worker()
        line = "cd ${TMPDIR:-/tmp}; mkfifo in; (read x < in; echo $x > in) > /dev/null 2>&1 &"
        self.sh(token, line, "--session", "dev")
        result = self.sh(token, "cd ${TMPDIR:-/tmp}; echo kept > in; cat in", "--session", "dev")
        self.assertEqual(result.stdout, "kept\n")
        self.writ("token", "revoke", "--actor", "worker")

    def test_20_scratch(self):
        """`/tmp` and `/dev/shm` stay within `--memory`"""
        line = "stat -c %d /tmp /dev/shm; stat -fc '%b %S' /tmp /dev/shm"
        said = self.sh(self.worker("--memory", "512M"), line).stdout.splitlines()
        sizes = {device: math.prod(map(int, size.split()))
                 for device, size in zip(said[:2], said[2:])}
        self.assertEqual(sum(sizes.values()), 512 << 20)

    def test_21_first_to_go(self):
        """When memory runs out, the kernel kills a worker first"""
        self.assertEqual(self.sh(self.worker(), "cat /proc/self/oom_score_adj").stdout, "1000\n")

    def test_22_device(self):
        """A right on a device gives that device"""
        token = self.worker("--allow", "write:/dev/gpu/card0")
        self.assertEqual(self.device_uses(token), ["read", "ioctl"])
