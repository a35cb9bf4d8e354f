"""Listings of a small and of a large store, and what a run's admission and end cost the server."""
import contextlib
import http.client
import json
import socket
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import launch, output, project, show, time_ms

CLIENTS = 8
ROUNDS = 5
RUNS = 1000
SIZES = {"small": (10, 100), "large": (10000, 100000)}  # tokens, and audit records
LIVE_RUNS = 200
REPORT = {"outcome": "exited", "status": 0, "denials": [], "duration_ms": 12}
VERBS = "token list", "audit", "audit --search absent", "audit verify", "ps", "server backup copy"


class Api(http.client.HTTPConnection):
    """The admin's connection to the server of this home."""

    def __init__(self):
        super().__init__("localhost")
        self.home = Path.home() / ".local/state/writ"
        self.admin = (self.home / "admin.token").read_text().strip()

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(str(self.home / "writd.sock"))

    def fetch(self, path, body=None, token=None, method="POST"):
        self.request("GET" if body is None else method, f"/v1/{path}",
                     None if body is None else json.dumps(body).encode(),
                     {"Authorization": f"Bearer {token or self.admin}"})
        reply = self.getresponse()
        text = reply.read()
        assert reply.status < 300, text
        return text

    def call(self, *request):
        return json.loads(self.fetch(*request))

    def mint(self, actor):
        return self.call("tokens", {"actor": actor, "repo": "/srv/project", "worktree": "w"})

    def admit(self, token):
        return self.call("runs", {"shell": "make test", "worktree": "w"}, token["token"])

    def finish(self, run):
        self.call(f"runs/{run['id']}/finish", {"report": REPORT}, run["lease"])


def fill(tokens, records):
    """Adds so many tokens, and then runs until the log has grown by so many records."""
    def share(client):
        with contextlib.closing(Api()) as api:
            minted = [api.mint(f"worker-{i}") for i in range(client, tokens, CLIENTS)]
            for i in range((records - tokens) // 2 // CLIENTS):
                api.finish(api.admit(minted[i % len(minted)]))
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(share, range(CLIENTS)))


def server_cpu_us(api):
    threads = Path(f"/proc/{api.call('server')['pid']}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1000


def measure_runs(api):
    """Beside the least that any durable change costs: a checkpoint of the log."""
    def timed(name, action, items, baseline=None):
        samples, results, before_us = [], [], server_cpu_us(api)
        for item in items:
            started = time.perf_counter()
            results.append(action(item))
            samples.append((time.perf_counter() - started) * 1000)
        cpu_us = (server_cpu_us(api) - before_us) / len(items)
        show(f"{name} ({cpu_us:.0f} us of the server's)", samples, baseline)
        return samples, results

    least, _ = timed("a checkpoint", lambda _: api.call("audit/checkpoint", {}), range(RUNS))
    _, runs = timed("an admission", api.admit, [api.mint("runner")] * RUNS, least)
    timed("a run's end", api.finish, runs, least)


def measure_verbs(name, tokens, records):
    fill(tokens, records)
    with contextlib.closing(Api()) as api:
        runner = api.mint("runner")
        for _ in range(min(tokens, LIVE_RUNS)):
            api.admit(runner)
    for verb in VERBS:
        samples = []
        for _ in range(ROUNDS):
            samples.append(time_ms("writ", *verb.split(), stderr=subprocess.DEVNULL))
            Path("copy").unlink(missing_ok=True)
        print(f"{f'writ {verb}, {name}':44} median {statistics.median(samples):7.1f} ms")


def main():
    with project():
        output("writ", "token", "list")
        for name, size in SIZES.items():
            measure_verbs(name, *size)
        with contextlib.closing(Api()) as api:
            measure_runs(api)


if __name__ == "__main__":
    launch(main)
