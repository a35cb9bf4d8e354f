"""Measures Writ beside what it is compared with, in one run and in a scratch home.

usage: bench.py BUILD
"""
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

RUN_ROUNDS = 300
REVOKE_ROUNDS = 100
BUBBLEWRAP = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev true".split()
TREE = "setsid sleep 600 & (sleep 600 &); trap '' TERM; echo ready; sleep 600"

TRANSFER_ROUNDS = 5
TRANSFER_BYTES = 2 << 30
CONNECT_ROUNDS = 300

# Prints the milliseconds that each of ROUNDS connections takes to fetch SIZE bytes from PORT.
DOWNLOADER = """
import socket, sys, time
port, size, rounds = map(int, sys.argv[1:])
space = bytearray(1 << 20)
for _ in range(rounds):
    started = time.perf_counter()
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(size.to_bytes(8, "big"))
        assert sum(iter(lambda: connection.recv_into(space), 0)) == size
    print((time.perf_counter() - started) * 1000)
"""


def output(*command, **options):
    return subprocess.run(
        command, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, **options
    ).stdout.strip()


def time_ms(*command, **options):
    started = time.perf_counter()
    output(*command, **options)
    return (time.perf_counter() - started) * 1000


def bearing(token):
    return {**os.environ, "WRIT_TOKEN": token}


def show(name, samples, baseline=None):
    median, p99 = statistics.median(samples), statistics.quantiles(samples, n=100)[-1]
    ratio = f"{median / statistics.median(baseline):6.2f}x" if baseline else ""
    print(f"{name:44} median {median:6.2f} ms   p99 {p99:6.2f} ms {ratio}")


def measure_runs():
    worker = bearing(output("writ", "token", "mint", "worker", "--worktree", "w"))
    output("writ", "run", "--", "true", env=worker)
    peer = shutil.which(BUBBLEWRAP[0])
    ours, theirs = [], []
    for _ in range(RUN_ROUNDS):
        ours.append(time_ms("writ", "run", "--", "true", env=worker))
        if peer:
            theirs.append(time_ms(*BUBBLEWRAP))
    if peer:
        show("bubblewrap alone, running true", theirs)
    else:
        print("bubblewrap: skipped, as it is not installed")
    show("writ run -- true, in a linked worktree", ours, theirs)


def measure_revocation():
    samples = []
    for _ in range(REVOKE_ROUNDS):
        lead = output("writ", "token", "mint", "lead", "--allow", "delegate:*")
        child = output("writ", "token", "mint", "child", "--worktree", "w", env=bearing(lead))
        with subprocess.Popen(
            ["writ", "run", "-c", TREE],
            env=bearing(child),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as run:
            assert run.stdout.readline() == b"ready\n"
            samples.append(time_ms("writ", "token", "revoke", "--actor", "lead"))
        assert run.returncode == 124
    show("writ token revoke, until a child's tree is dead", samples)


def serve_bytes(server):
    block = bytes(1 << 20)
    while True:
        with server.accept()[0] as connection:
            size = int.from_bytes(connection.recv(8, socket.MSG_WAITALL), "big")
            for start in range(0, size, len(block)):
                connection.sendall(memoryview(block)[: size - start])


def measure_egress():
    server = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve_bytes, args=[server], daemon=True).start()
    port = server.getsockname()[1]
    worker = bearing(output("writ", "token", "mint", "worker", "--allow", f"net:localhost:{port}"))

    def both(size, rounds):
        command = ["python3", "-c", DOWNLOADER, str(port), str(size), str(rounds)]
        outputs = output(*command), output("writ", "run", "--", *command, env=worker)
        return [[float(line) for line in text.split()] for text in outputs]

    direct, relayed = both(1, CONNECT_ROUNDS)
    show("a connection and one byte, direct", direct)
    show("the same through egress", relayed, direct)
    turns = [both(TRANSFER_BYTES, 1) for _ in range(TRANSFER_ROUNDS)]
    direct, relayed = (
        TRANSFER_BYTES / statistics.median(ms for (ms,) in side) / 1e6 for side in zip(*turns)
    )
    print(f"{'a download on loopback, direct':44} {direct:6.2f} GB/s")
    print(f"{'the same through egress':44} {relayed:6.2f} GB/s {relayed / direct:6.2f}x")


def main(build):
    with tempfile.TemporaryDirectory(prefix="writ-bench-", dir="/var/tmp") as home:
        os.environ.clear()
        os.environ.update(HOME=home, PATH=f"{build}:/usr/bin:/bin")
        output("git", "init", "-q", "-b", "main", f"{home}/repo")
        os.chdir(f"{home}/repo")
        output(
            "git",
            "-c",
            "user.name=Bench",
            "-c",
            "user.email=bench@example.com",
            "commit",
            "-q",
            "--allow-empty",
            "-m",
            "Start",
        )
        try:
            measure_runs()
            measure_revocation()
            measure_egress()
        finally:
            output("writ", "server", "stop")
            os.chdir("/")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
