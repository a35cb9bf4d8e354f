"""What the benchmarks share. Each group is a script beside this file, named in the Makefile.

A group measures Writ beside what it is compared with, in one run and in a scratch home.
"""
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TREE = "setsid sleep 600 & (sleep 600 &); trap '' TERM; echo ready; sleep 600"
GIT = "git -c user.name=Bench -c user.email=bench@example.com".split()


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


def show(name, samples, baseline=None, target=None):
    """`target` is the highest ratio to the baseline that is wanted."""
    median, p99 = statistics.median(samples), statistics.quantiles(samples, n=100)[-1]
    ratio = median / statistics.median(baseline) if baseline else None
    verdict = f"{ratio:6.2f}x" if baseline else ""
    if baseline and target:
        verdict += f"   target {target}x" + (": missed" if round(ratio, 2) > target else "")
    print(f"{name:44} median {median:6.2f} ms   p99 {p99:6.2f} ms {verdict}")


@contextlib.contextmanager
def project():
    """Works in a new repository, and stops the server that `writ` starts for it."""
    repo = tempfile.mkdtemp(dir=Path.home())
    with contextlib.chdir(repo):
        output(*GIT, "init", "-q", "-b", "main")
        output(*GIT, "commit", "-q", "--allow-empty", "-m", "Start")
        try:
            yield Path(repo)
        finally:
            output("writ", "server", "stop")


def launch(main):
    """Calls `main` in an empty folder of a scratch home, with the build first on the PATH."""
    if len(sys.argv) != 2:
        sys.exit(f"usage: {sys.argv[0]} BUILD")
    build = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory(prefix="writ-bench-", dir="/var/tmp") as home:
        os.environ.clear()
        os.environ.update(HOME=home, PATH=f"{build}:/usr/bin:/bin")
        with contextlib.chdir(tempfile.mkdtemp(dir=home)):
            main()
