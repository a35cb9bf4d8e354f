"""Measures three servers on one PostgreSQL database, which syncs each commit."""
import concurrent.futures
import contextlib
import http.client
import json
import os
import subprocess
import sys
import time
import unittest
from pathlib import Path

from bench import TREE, launch, output, show

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e/support"))
import postgres  # noqa: E402

REVOKE_ROUNDS = 100
REVOKE_GOAL_MS = 250
REQUESTS = 4000
CALLERS = 32


def cpu_us(*pids):
    tasks = [task for pid in pids for task in Path(f"/proc/{pid}/task").iterdir()]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1000


class Server:
    def __init__(self, stack, home, store):
        self.process = stack.enter_context(subprocess.Popen(
            ["writd", "--store", store, "--listen", "127.0.0.1:0", "--lease", "10m"],
            env={**os.environ, "WRIT_HOME": home}, stderr=subprocess.PIPE, text=True))
        stack.callback(self.process.terminate)
        self.url = self.process.stderr.readline().split()[-1]
        self.admin = Path(home, "admin.token").read_text().strip()

    def bearing(self, token):
        return {**os.environ, "WRIT_URL": self.url, "WRIT_TOKEN": token}

    def resident_bytes(self):
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def post_each(self, requests):
        replies = []
        address = self.url.removeprefix("http://")
        with contextlib.closing(http.client.HTTPConnection(address)) as connection:
            for path, bearer, body in requests:
                connection.request("POST", path, json.dumps(body).encode(),
                                   {"Authorization": f"Bearer {bearer}"})
                response = connection.getresponse()
                replies.append(json.load(response))
                assert response.status < 300, replies[-1]
        return replies


def measure_revocation(first, second, third):
    admin = third.bearing(third.admin)
    samples = []
    for _ in range(REVOKE_ROUNDS):
        lead = output("writ", "token", "mint", "lead", "--allow", "delegate:*", env=admin)
        child = output("writ", "token", "mint", "child", env=third.bearing(lead))
        with subprocess.Popen(["writ", "run", "-c", TREE], env=second.bearing(child),
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL) as run:
            assert run.stdout.readline() == b"ready\n"
            started = time.perf_counter()
            output("writ", "token", "revoke", "--actor", "lead", env=first.bearing(first.admin))
            assert run.wait() == 124
            samples.append((time.perf_counter() - started) * 1000)
    show("revoke on one server, run dead on another", samples)
    missed = sum(sample >= REVOKE_GOAL_MS for sample in samples)
    print(f"{missed} of {len(samples)} took {REVOKE_GOAL_MS} ms or more;"
          f" the slowest took {max(samples):.0f} ms")


class Costs:
    """Sends to one server. A backend is the database's process for one server."""

    def __init__(self, database, servers):
        self.database, self.servers = database, servers
        self.backends = database("SELECT pid FROM pg_stat_activity WHERE application_name = 'writd'"
                                 " ORDER BY backend_start").split()
        print(f"\n{'CPU microseconds, and bytes, for each':38} server backend  other backend"
              " memory   disk  a second")

    def meters(self):
        asked, other = self.servers[:2]
        disk = int(self.database("SELECT pg_database_size(current_database())"))
        return [cpu_us(asked.process.pid), cpu_us(self.backends[0]), cpu_us(other.process.pid),
                cpu_us(self.backends[1]), other.resident_bytes(), disk]

    def measure(self, name, requests, callers=CALLERS):
        before, started = self.meters(), time.perf_counter()
        with concurrent.futures.ThreadPoolExecutor(callers) as pool:
            shares = [requests[at::callers] for at in range(callers)]
            replies = sum(pool.map(self.servers[0].post_each, shares), [])
        rate = len(requests) / (time.perf_counter() - started)
        costs = [(end - start) / len(requests) for start, end in zip(before, self.meters())]
        print(f"{name:37}", *(f"{cost:7.0f}" for cost in costs), f"{rate:7.0f}")
        return replies


def measure_costs(database, servers):
    costs, admin = Costs(database, servers), servers[0].admin
    mint = ("/v1/tokens", admin, {"actor": "worker", "repo": "/srv/project", "worktree": "api"})
    costs.measure("mint, one at a time", [mint] * (REQUESTS // 4), callers=1)
    tokens = [reply["token"] for reply in costs.measure("mint", [mint] * REQUESTS)]
    costs.measure("check", [("/v1/check", token, {"action": "exec", "resource": "make test"})
                            for token in tokens] * 4)
    runs = costs.measure("admission", [("/v1/runs", token, {"shell": "make", "worktree": "api"})
                                       for token in tokens])
    costs.measure("lease", [(f"/v1/runs/{run['id']}/lease", run["lease"],
                             {"version": run["version"]}) for run in runs] * 4)
    costs.measure("end of a run", [(f"/v1/runs/{run['id']}/finish", run["lease"], {})
                                   for run in runs])


def main():
    with contextlib.ExitStack() as stack:
        host = stack.enter_context(postgres.scratch())
        host.start(settings="")
        name = host.create()
        servers = [Server(stack, f"{Path.home()}/{each}", host.url(name)) for each in "abc"]
        measure_revocation(*servers)
        measure_costs(lambda statement: host.sql(name, statement), servers)


if __name__ == "__main__":
    try:
        launch(main)
    except unittest.SkipTest as why:
        print(f"skipped, as {why}")
