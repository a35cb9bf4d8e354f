"""Measures what the file guard costs real work, and how soon it covers a new secret."""
import os
import shutil
import subprocess
import time
from pathlib import Path

import peers
from bench import launch, output, project, show
from sandboxes import commit_all, enter_worktree, measure_work

SOURCES = Path(__file__).resolve().parents[2]
PACKAGES = "eslint@9.17.0 jest@29.7.0 typescript@5.7.2 webpack@5.97.1".split()
UNPACKED_FILES = 15000
SAVES = 200

# Tests as most are: each imports, works in a directory of its own, and starts a program.
SUITE = """
import json, pathlib, subprocess, tempfile, unittest
class Case(unittest.TestCase):
    def check(self):
        with tempfile.TemporaryDirectory(dir=".") as place:
            path = pathlib.Path(place, "data.json")
            path.write_text(json.dumps(list(range(20000))))
            self.assertEqual(sum(json.loads(path.read_text())), 199990000)
            subprocess.run(["wc", "-c", path], check=True, capture_output=True)
for n in range(100):
    setattr(Case, f"test_{n}", Case.check)
"""

# Prints for each save how many microseconds it could still read the file.
POLLER = """
import sys, time
for line in sys.stdin:
    last = 0
    while True:
        try:
            text = open(".env").read()
            last = time.monotonic_ns() if text.startswith(line) else last
        except PermissionError:
            if open("saved").read() == line:
                break
    print(last, flush=True)
"""


def fill_npm_cache(cache):
    """Writes package.json and its lock file here. False if the packages cannot be had."""
    command = ["npm", "install", "--cache", cache, "--ignore-scripts", "--no-audit", "--no-fund",
               "--omit-lockfile-registry-resolved=false", "--loglevel=error", *PACKAGES]
    Path("package.json").write_text("{}")
    if not shutil.which("npm") or subprocess.run(
            command, env=peers.CALLER, stdout=subprocess.DEVNULL).returncode != 0:
        print("npm ci: skipped, as its packages cannot be installed")
        return False
    # The cache is keyed by the registry's address, which a run's clean environment lacks.
    registry = output("npm", "config", "get", "registry", env=peers.CALLER)
    Path("npm-settings").write_text(f"registry={registry}\n")
    print(f"npm ci installs {sum(1 for _ in Path('node_modules').rglob('*'))} files")
    return True


def make_archive(path):
    for n in range(UNPACKED_FILES):
        Path(f"out/{n // 100}").mkdir(parents=True, exist_ok=True)
        Path(f"out/{n // 100}/{n}.txt").write_text("text")
    output("tar", "--remove-files", "-cf", path, "out")


def measure_gap(worker):
    Path(".env").write_text("first")
    Path("saved").write_text("")
    poller = subprocess.Popen(["writ", "run", "--", "python3", "-c", POLLER], env=worker, text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    time.sleep(1)
    gaps_ms = []
    for n in range(SAVES):
        print(n, file=poller.stdin, flush=True)
        Path("draft").write_text(f"{n}\n")
        saved_ns = time.monotonic_ns()
        os.rename("draft", ".env")
        Path("saved").write_text(f"{n}\n")
        gaps_ms.append(max(0, int(poller.stdout.readline()) - saved_ns) / 1e6)
    poller.communicate()
    show("a secret that is saved anew, until it is covered", gaps_ms)
    print(f"a reader that polls read {sum(gap > 0 for gap in gaps_ms)} of {SAVES} saves")


def main():
    with project():
        shutil.copytree(SOURCES / "base", "base")
        Path("test_suite.py").write_text(SUITE)
        Path(".gitignore").write_text("node_modules\nout\n*.o\n.cache\n__pycache__\n")
        Path("Makefile").write_text("CFLAGS = -O2 -D_GNU_SOURCE -I.\n"
                                    "all: $(patsubst %.c,%.o,$(wildcard base/*.c))\n")
        cache = Path.home() / "npm-cache"
        has_npm = fill_npm_cache(cache)
        make_archive("files.tar")
        commit_all()
        worker = enter_worktree()
        peers.go_offline()

        measure_work(worker, "a compile with make -j2", "make -sBj2", 12)
        measure_work(worker, "a test suite", "python3 -m unittest -q test_suite 2>/dev/null", 30)
        measure_work(worker, f"unpacking and removing {UNPACKED_FILES:,} files",
                     "tar -xf files.tar && rm -r out", 6)
        if has_npm:
            shutil.copytree(cache, ".cache")
            measure_work(worker, "npm ci", "npm ci --offline --cache .cache --ignore-scripts "
                         "--userconfig npm-settings --no-audit --no-fund --no-update-notifier "
                         "--logs-max=0 --loglevel=error", 6)
        measure_gap(worker)


if __name__ == "__main__":
    launch(main)
