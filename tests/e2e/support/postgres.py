"""Scratch PostgreSQL servers, each on a Unix socket in a directory of its own."""
import contextlib
import fcntl
import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SHARED = "WRIT_TEST_POSTGRES_DIRECTORY"

# PostgreSQL does not run as root.
NOBODY = pwd.getpwnam("nobody")
ACCOUNT = {} if os.geteuid() else dict(user=NOBODY.pw_uid, group=NOBODY.pw_gid, extra_groups=[])


def programs():
    """Debian keeps them off the PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if not found[0]:
        raise unittest.SkipTest("PostgreSQL is not installed")
    return Path(found[0]).resolve().parent


class Postgres:
    def __init__(self, directory):
        self.directory = Path(directory)
        self.data = self.directory / "data"
        self.socket_path = self.directory / ".s.PGSQL.5432"

    def run(self, program, *arguments):
        done = subprocess.run([programs() / program, *arguments], cwd=self.directory, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, **ACCOUNT)
        assert done.returncode == 0, f"{done.args}\n{done.stdout}{done.stderr}"
        return done.stdout.strip()

    def start(self, settings="-c fsync=off -c autovacuum=off -c shared_buffers=32MB"):
        if not self.data.exists():
            self.run("initdb", "-D", self.data, "-U", "writ", "-A", "trust", "-E", "UTF8",
                     "--no-locale", "--no-sync")
        self.run("pg_ctl", "start", "-D", self.data, "-l", self.directory / "log", "-o",
                 f"-k {self.directory} -h '' -N 300 {settings}")

    def is_running(self):
        return (self.data / "postmaster.pid").exists()

    def crash(self):
        """With no checkpoint, so that the next start must recover."""
        if self.is_running():
            self.run("pg_ctl", "stop", "-D", self.data, "-m", "immediate")

    def url(self, name, directory=None):
        return f"postgresql://writ@/{name}?host={directory or self.directory}"

    def sql(self, name, statement):
        return self.run("psql", "-XqAt", "-c", statement, self.url(name))

    def create(self, template="template1"):
        name = f"writ_{secrets.token_hex(6)}"
        self.sql("postgres", f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
        return name


@contextlib.contextmanager
def scratch():
    """One that is not yet started."""
    with tempfile.TemporaryDirectory(prefix="writ-pg-", dir="/var/tmp") as directory:
        os.chown(directory, ACCOUNT.get("user", -1), -1)
        try:
            yield Postgres(directory)
        finally:
            Postgres(directory).crash()


@contextlib.contextmanager
def sharing():
    """Around a whole run of the tests."""
    with scratch() as server:
        os.environ[SHARED] = str(server.directory)
        yield


def shared():
    """The run's own, which the first test to need it starts."""
    server = Postgres(os.environ[SHARED])
    with open(server.directory / "starting", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not server.is_running():
            server.start()
    return server
