"""A scratch home, repository and server for each test."""
import contextlib
import errno
import http.client
import json
import os
import re
import select
import shlex
import socket
import subprocess
import tempfile
import threading
import time
import unittest
from pathlib import Path

import lesser_kernel
import openapi

BIN = Path(os.environ["WRIT_TEST_BIN"])
SANITIZED = b"__asan_init" in (BIN / "writd").read_bytes()
# Only so that a hang fails; no test depends on speed.
PATIENCE_S = int(os.environ.get("WRIT_TEST_PATIENCE", 60))

# What the leak checker notes, with no finding, when a process is killed while it is being checked.
KILLED_IN_LEAK_CHECK = re.compile(
    r"^==\d+==(Unable to get registers from thread|Running thread \d+ was not suspended).*$", re.M
)

# What `npm test` runs in the README's example: an edit for one worker, and a wait for the other.
README_CHECK = """#!/bin/sh
case $PWD in */api) echo paging >> src/api/api.c;; *) %s; sleep 600;; esac
"""

# Put before a shell line so that git runs no hook, and only publishing can refuse its commits.
UNCHECKED = """export GIT_CONFIG_PARAMETERS="'core.hookspath=/dev/null'"; """

GITCONFIG = """\
[user]
\tname = Test
\temail = test@example.com
[init]
\tdefaultBranch = main
"""


def write(path, text, mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    if mode is not None:
        path.chmod(mode)
    return path


def removes(directory):
    """False if a process that is just ending has put something there meanwhile."""
    try:
        directory.cleanup()
    except OSError as error:
        if error.errno != errno.ENOTEMPTY:
            raise
        return False
    return True


def unread(line):
    """The line in a form that the gate cannot read, so that only the sandbox holds it."""
    return f'eval "$(printf %s {shlex.quote(line)})"'


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost", timeout=PATIENCE_S)
        self.socket_path = path

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(str(self.socket_path))


def accept_in_threads(listener, carry, accepted):
    """Calls `carry` with each connection, after adding it to `accepted`."""
    def accept():
        with contextlib.suppress(OSError):
            while True:
                accepted.append(client := listener.accept()[0])
                threading.Thread(target=carry, args=[client], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


class WritTest(unittest.TestCase):
    """`self.repo` has one commit on main. The first managing verb starts the server."""

    maxDiff = None
    BACKEND = os.environ.get("WRIT_TEST_BACKEND")  # for each `writ run` that names none
    FILES = {"README.md": "readme\n", "src/api/api.c": "api\n", "src/web/web.js": "web\n"}

    def setUp(self):
        if self.BACKEND == "landlock" and lesser_kernel.ABI < 6:
            self.skipTest("the landlock backend needs Linux 6.12")
        # Not /tmp, which is private and writable in every sandbox.
        scratch = tempfile.TemporaryDirectory(prefix="writ-", dir="/var/tmp")
        self.addCleanup(self.wait_until, lambda: removes(scratch), f"{scratch.name} is removed")
        self.scratch = Path(scratch.name).resolve()
        self.home = self.scratch / "home"
        self.writ_home = self.home / ".local/state/writ"
        write(self.home / ".gitconfig", GITCONFIG)
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "WRIT_CONTAINER_ENGINE": "absent",  # or `writ doctor` would start the host's
            "ASAN_OPTIONS": f"log_path={self.scratch}/sanitizer",
            "TSAN_OPTIONS": f"log_path={self.scratch}/sanitizer",
            "UBSAN_OPTIONS": f"log_path={self.scratch}/sanitizer:print_stacktrace=1",
        }
        self.repo = self.make_repo(self.home / "project")
        self.addCleanup(self.assert_no_sanitizer_report)
        self.addCleanup(self.stop_server)
        self.addCleanup(self.end_sessions)

    def assert_no_sanitizer_report(self):
        logs = (path.read_text() for path in self.scratch.glob("sanitizer.*"))
        reports = [log for log in logs if KILLED_IN_LEAK_CHECK.sub("", log).strip()]
        self.assertFalse(reports, "\n".join(reports))

    # Programs

    def spawn(self, *command, token=None, env=None, cwd=None, **options):
        """Starts a program, and kills it at the end of the test if it is still there."""
        if self.BACKEND and command[:2] == ("writ", "run") and "--backend" not in command:
            command = (*command[:2], "--backend", self.BACKEND, *command[2:])
        environment = {**self.env, **({"WRIT_TOKEN": token} if token else {}), **(env or {})}
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                   "text": True, "errors": "surrogateescape", **options}
        process = subprocess.Popen(command, env=environment, cwd=cwd or self.repo, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0, input=None):
        """Waits for the process. A `status` of None accepts any."""
        stdout, stderr = process.communicate(input, timeout=PATIENCE_S)
        if status is not None:
            self.assertEqual(process.returncode, status, f"{process.args}\n{stdout}\n{stderr}")
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def execute(self, *command, status=0, input=None, **options):
        return self.finish(self.spawn(*command, **options), status, input)

    def wait_until(self, condition, what):
        """For a state that announces itself by no event."""
        deadline = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            self.assertLess(time.monotonic(), deadline, f"gave up waiting until {what}")
            time.sleep(0.01)
        return result

    def read_line(self, stream):
        """One line from a pipe, unbuffered so that `finish` gets the rest."""
        line = b""
        while not line.endswith(b"\n"):
            self.assertTrue(select.select([stream], [], [], PATIENCE_S)[0], "no line came")
            byte = os.read(stream.fileno(), 1)
            self.assertTrue(byte, f"the stream ended after {line}")
            line += byte
        return line.decode().rstrip("\n")

    def await_logged(self, server, text):
        """Gives the next line of the server's log that has the text."""
        lines = []
        try:
            while text not in (line := self.read_line(server.stderr)):
                lines.append(line)
        except AssertionError as silence:
            raise AssertionError(f"the server never said {text!r}: {lines}") from silence
        return line

    def await_ready(self, server):
        """Its first chores may be logged before that."""
        return self.await_logged(server, "is ready")

    def listen(self, family, address):
        server = socket.socket(family)
        self.addCleanup(server.close)
        server.bind(address)
        server.listen()
        return server.getsockname()

    # git

    def git(self, *arguments, **options):
        return self.execute("git", *arguments, **options).stdout.rstrip("\n")

    def make_repo(self, path, *init_options):
        path.mkdir(parents=True)
        self.git("init", "-q", *init_options, cwd=path)
        self.commit(self.FILES, "Start", cwd=path)
        return path

    def commit(self, files, message="Change", cwd=None):
        for name, text in files.items():
            write((cwd or self.repo) / name, text)
        self.git("add", "-f", "--", *files, cwd=cwd)
        self.git("commit", "-qm", message, cwd=cwd)

    def worktree(self, name):
        return self.repo.with_name(self.repo.name + ".worktrees") / name

    # writ

    def writ(self, *arguments, **options):
        return self.execute("writ", *arguments, **options)

    def writ_json(self, *arguments, **options):
        return json.loads(self.writ(*arguments, "--json", **options).stdout)

    def mint(self, actor, *flags, **options):
        return self.writ("token", "mint", actor, *flags, **options).stdout.strip()

    def sh(self, token, line, *flags, **options):
        """Runs a shell line in the sandbox."""
        return self.writ("run", *flags, "-c", line, token=token, **options)

    def start(self, token, line, *flags, **options):
        """Starts a shell line in the sandbox, and returns once it has printed `ready`."""
        process = self.spawn("writ", "run", *flags, "-c", line, token=token, **options)
        self.assertEqual(self.read_line(process.stdout), "ready")
        return process

    # The server

    def admin_token(self):
        return (self.writ_home / "admin.token").read_text().strip()

    def api(self, method, path, token=None, body=None, status=200, headers=None):
        connection = UnixConnection(self.writ_home / "writd.sock")
        try:
            headers = {"Content-Type": "application/json", **(headers or {})}
            if token:
                headers["Authorization"] = f"Bearer {token}"
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            reply = connection.getresponse()
            document = json.loads(reply.read())
        finally:
            connection.close()
        openapi.check(method, path, body, reply, document)
        if status is not None:
            self.assertEqual(reply.status, status, document)
        return document

    def server_pid(self):
        """The process that listens on this test's socket, or None."""
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(self.writ_home / "writd.sock")) != 0:
                return None
            credentials = probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            return memoryview(credentials).cast("i")[0]

    def stop_server(self, signal_number=15):
        if pid := self.server_pid():
            handle = os.pidfd_open(pid)
            os.kill(pid, signal_number)
            ended = select.select([handle], [], [], PATIENCE_S)[0]
            os.close(handle)
            self.assertTrue(ended, "the server did not stop")

    def end_sessions(self):
        """They would outlast the test, as they do their commands."""
        if (self.writ_home / "sessions").exists() and self.server_pid():
            for run in self.api("GET", "/v1/runs", self.admin_token())["runs"]:
                if not run["command"]:
                    self.api("POST", f"/v1/runs/{run['id']}/kill", self.admin_token(), {})

    def add_rules(self, *rules):
        policy = self.api("GET", "/v1/policy", self.admin_token())
        policy["rules"] += rules
        self.api("PUT", "/v1/policy", self.admin_token(), policy)
