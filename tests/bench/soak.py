"""Mixed work for SOAK_SECONDS, which fails if memory, descriptors, mounts or processes grow."""
import collections
import concurrent.futures
import contextlib
import http.server
import itertools
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

from bench import GIT, TREE, bearing, launch, output, project
from load import Writd, questions, worker

SECONDS = int(os.environ.get("SOAK_SECONDS", 600))
ROUNDS = 10
WARM_UP_ROUNDS = 3  # while the caches and the record of decisions fill
MEMORY_SLACK = 1.1

Sample = collections.namedtuple(
    "Sample", "server_mb server_descriptors run_mb run_descriptors processes mounts"
)


class Greeting(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


def start_run(token, line):
    run = subprocess.Popen(["writ", "run", "-c", line], env=bearing(token), text=True,
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert run.stdout.readline() == "ready\n"
    return run


class Work:
    """Each method does one piece of one kind of work."""

    def __init__(self, writd, port):
        self.writd, self.net = writd, ["--allow", f"net:localhost:{port}"]
        self.fetch = f"curl -fsS http://localhost:{port}/"
        self.lead = writd.mint("lead", worktree=None, allow=["delegate:*"], ttl_seconds=86400)
        self.resident = start_run(
            output("writ", "token", "mint", "resident", "--worktree", "resident", "--ttl", "24h",
                   *self.net),
            f"echo ready; while read -r _; do {self.fetch}; echo $?; done",
        )

    def call(self, number):
        token = self.writd.call("POST", "/v1/tokens", worker(f"w{number % 50}", ttl_seconds=5),
                                self.lead)
        for question in questions(9):
            self.writd.call("POST", "/v1/check", question, token["token"])
        assert self.writd.send("POST", "/v1/runs", {"shell": "true"}, token["token"])[0] == 403
        if number % 2:
            self.writd.call("POST", f"/v1/tokens/{token['id']}/revoke", {}, self.lead)
        time.sleep(0.005)

    def publish(self, number):
        output("writ", "run", "--as", "author", "--ttl", "20s", "--worktree", "author", *self.net,
               "-c", f"{self.fetch} && echo {number} > file && git add file && "
               f"{' '.join(GIT)} commit -qm Change", stderr=subprocess.DEVNULL)

    def revoke(self, _):
        token = output("writ", "token", "mint", "victim", "--worktree", "victim", "--ttl", "20s")
        with start_run(token, TREE) as run:
            output("writ", "token", "revoke", "--actor", "victim")
        assert run.returncode == 124

    def manage(self, number):
        output("writ", "policy", "remove" if number % 2 else "add", "deny", "tool:spare")
        output("writ", "audit", "--limit", "20")
        print(file=self.resident.stdin, flush=True)
        assert self.resident.stdout.readline() == "0\n"
        time.sleep(0.2)


def processes_of(home):
    """Those that work in it, or in a sandbox that shows it."""
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (path / "cwd").readlink().is_relative_to(home) or (
                f"HOME={home}".encode() in (path / "environ").read_bytes()
            ):
                yield path


def anonymous_mb(paths):
    fields = (path.joinpath("status").read_text().split("RssAnon:")[1] for path in paths)
    return round(sum(int(each.split()[0]) for each in fields) * 1024 / 1e6, 1)


def descriptors(paths):
    return sum(len(os.listdir(path / "fd")) for path in paths)


def sample(writd):
    time.sleep(1)  # for what is ending
    everything = list(processes_of(Path.home()))
    server = Path(f"/proc/{writd.process.pid}")
    run = [path for path in everything if path not in (server, Path("/proc/self").resolve())]
    return Sample(anonymous_mb([server]), descriptors([server]), anonymous_mb(run),
                  descriptors(run), len(everything),
                  Path("/proc/self/mountinfo").read_text().count("\n"))


def soak(work):
    kinds = work.call, work.publish, work.revoke, work.manage
    counts = {kind: itertools.count() for kind in kinds}

    def repeat(kind):
        end = time.monotonic() + SECONDS / ROUNDS
        while time.monotonic() < end:
            kind(next(counts[kind]))

    print(*Sample._fields, sep="  ")
    with concurrent.futures.ThreadPoolExecutor(len(kinds)) as pool:
        for _ in range(ROUNDS):
            list(pool.map(repeat, kinds))
            yield (now := sample(work.writd))
            print(*(f"{value:{len(name)}}" for name, value in now._asdict().items()), sep="  ",
                  flush=True)
    print(", ".join(f"{next(count):,} of {kind.__name__}" for kind, count in counts.items()))


def main():
    site = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Greeting)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    with Writd() as writd:
        os.environ["WRIT_HOME"] = str(writd.home)
        with project():
            work = Work(writd, site.server_port)
            with work.resident:
                samples = list(soak(work))
    grown = [
        name for name, values in zip(Sample._fields, zip(*samples))
        if values[-1] > max(values[:WARM_UP_ROUNDS]) * (MEMORY_SLACK if "_mb" in name else 1)
    ]
    if grown:
        sys.exit(f"These grew: {', '.join(grown)}")


if __name__ == "__main__":
    launch(main)
