"""Servers on one processor, and wrk with 32 connections on another."""
import collections
import contextlib
import http.client
import json
import os
import socket
import subprocess
import time
from pathlib import Path

from bench import output

SERVER_CPU, LOAD_CPU = (
    ["taskset", "-c", str(pick(os.sched_getaffinity(0)))] for pick in (min, max)
)
SECONDS = 2
Load = collections.namedtuple("Load", "rate p99_ms cpu_us")

# Sends the requests of a file in turn; with "once", until each has been answered. A line of the
# file is the head of a request, with | for each line end, or the number of a head and then a body.
SCRIPT = r"""
local requests, sent, answered = {}, 0, 0
function init(arguments)
  local heads = {}
  for line in io.lines(arguments[1]) do
    local number, body = line:match("^(%d+) (.*)")
    if number then
      requests[#requests + 1] = heads[tonumber(number)] .. #body .. "\r\n\r\n" .. body
    else
      heads[#heads + 1] = line:gsub("|", "\r\n")
    end
  end
  if arguments[2] ~= "once" then response = nil end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function response()
  answered = answered + 1
  if answered == #requests then wrk.thread:stop() end
end
function done(summary, latency)
  local failed = 0
  for _, count in pairs(summary.errors) do failed = failed + count end
  print(summary.requests, summary.duration, latency:percentile(99), failed)
end
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server(contextlib.AbstractContextManager):
    def __init__(self, port, *command, **options):
        started = time.perf_counter()
        self.port = port
        self.log = Path(f"{port}.log")
        self.process = subprocess.Popen(
            [*SERVER_CPU, *command], stdout=subprocess.DEVNULL, stderr=self.log.open("w"), **options
        )
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        self.retry(lambda: self.send("GET", "/healthz"))
        self.start_s = time.perf_counter() - started

    def __exit__(self, *_):
        self.connection.close()
        self.process.terminate()
        self.process.wait()

    def retry(self, action):
        for _ in range(6000):
            with contextlib.suppress(OSError, AssertionError):
                return action()
            self.connection.close()
            assert (
                self.process.poll() is None
            ), f"{self.process.args} has ended: {self.log.read_text()}"
            time.sleep(0.01)
        return action()

    def send(self, method, path, body=None, token=None):
        data = body if body is None or isinstance(body, str) else json.dumps(body)
        self.connection.request(method, path, data, {"Authorization": f"Bearer {token}"})
        reply = self.connection.getresponse()
        return reply.status, reply.read()

    def call(self, *request):
        status, text = self.send(*request)
        assert status < 300, text
        return json.loads(text or "{}")

    def cpu_s(self):
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9

    def memory_mb(self, field="VmHWM"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6

    def load(self, path, requests, once=False):
        """`requests` are pairs of a token and a body. Each reply must be a success."""
        Path("load.lua").write_text(SCRIPT)
        heads = {}
        with open("requests", "w") as file:
            for token, body in requests:
                if token not in heads:
                    heads[token] = len(heads) + 1
                    file.write(
                        f"POST {path} HTTP/1.1|Host: 127.0.0.1:{self.port}|"
                        f"Authorization: Bearer {token}|Content-Type: application/json|"
                        "Content-Length: \n"
                    )
                file.write(f"{heads[token]} {json.dumps(body)}\n")
        before_s = self.cpu_s()
        printed = output(
            *LOAD_CPU,
            "wrk",
            "-t1",
            "-c32",
            f"-d{SECONDS}",
            "--timeout",
            "30s",
            "-s",
            "load.lua",
            f"http://127.0.0.1:{self.port}",
            "--",
            "requests",
            "once" if once else "",
        )
        count, duration_us, p99_us, failed = map(int, printed.split()[-4:])
        assert failed == 0, printed
        cpu_us = (self.cpu_s() - before_s) * 1e6 / count
        # wrk sleeps out its time even when it has stopped, so only the processor's is known then.
        return Load(1e6 / cpu_us if once else count * 1e6 / duration_us, p99_us / 1000, cpu_us)


class Writd(Server):
    def __init__(self, home="writ"):
        port, self.home = free_port(), Path(home).resolve()
        super().__init__(
            port,
            "writd",
            "--listen",
            f"127.0.0.1:{port}",
            env={**os.environ, "WRIT_HOME": str(self.home)},
        )
        self.admin = (self.home / "admin.token").read_text().strip()

    def mint(self, actor, parent=None, **fields):
        return self.call("POST", "/v1/tokens", worker(actor, **fields), parent or self.admin)[
            "token"
        ]


def worker(actor, **fields):
    return {"actor": actor, "repo": "/home/me/project", "worktree": actor, **fields}


def questions(count, first=0):
    """No two are the same. A third are of a path, a third of a command and a third of a host."""
    kinds = (
        ("write", "src/api/handler%d.c"),
        ("exec", "git commit -m change%d"),
        ("net", "host%d.example.com:443"),
    )
    numbers = range(first, first + count)
    return [dict(action=kinds[i % 3][0], resource=kinds[i % 3][1] % i) for i in numbers]


def against(target, is_met):
    return f" (target {target}{'' if is_met else ': MISSED'})"


def show_load(name, load, *comparisons, most_p99_ms=None):
    """Each comparison is a label, another load or None, and perhaps the ratio to reach."""
    ratios = ""
    for label, other, *least in comparisons:
        if other:
            ratio = load.rate / other.rate
            ratios += f"  {ratio:.2f}x {label}"
            ratios += "".join(against(f"{each}x", ratio >= each) for each in least)
    if most_p99_ms:
        ratios += "  p99" + against(f"{most_p99_ms} ms", load.p99_ms <= most_p99_ms)
    print(
        f"{name:44} {load.rate:7.0f}/s  p99 {load.p99_ms:6.2f} ms  {load.cpu_us:6.1f} us CPU"
        + ratios,
        flush=True,
    )


def median(loads):
    return sorted(loads)[len(loads) // 2]
