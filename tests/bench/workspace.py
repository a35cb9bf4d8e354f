"""Measures how soon a new worktree has its dependencies, and what they cost a test suite there."""
import itertools
import os
import random
import statistics
import time
from pathlib import Path

import peers
from bench import bearing, launch, output, project, show, time_ms
from files import fill_npm_cache
from sandboxes import commit_all

SIZES = (6000, 60000)
ROUNDS = 5
SUITE_SIZES = (5, 40)
SUITE_ROUNDS = 15

# Each test loads a large package, as tests of real projects do.
JEST_TEST = """
const ts = require("typescript");
test("compiles", () => expect(ts.transpile("let a: number = %d")).toContain("var a"));
"""
SUITE = "node_modules/.bin/jest --runInBand --no-cache --silent 2>/dev/null"

names = (f"w{number}" for number in itertools.count())


def fill_to(count):
    """Adds packages of 40 files in 5 directories, with sizes as uneven as real ones."""
    dice = random.Random(count)
    present = sum(len(files) for _, _, files in os.walk("node_modules"))
    for number in range(present, count):
        path = Path(f"node_modules/filler{number // 40}/lib/{number % 3}/{number}.js")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(dice.randbytes(int(dice.lognormvariate(7.3, 1.3))))


def used_kb(*paths):
    return int(output("du", "-skc", *paths).split()[-2])


def settle():
    """So that no command pays for the writing that the one before it has caused."""
    os.sync()
    time.sleep(1)


def by_copying(repo):
    root = repo.with_name(next(names))
    settle()
    line = f"git worktree add -q {root} && cp -a node_modules {root}/"
    return time_ms("sh", "-c", line), used_kb(root)


def by_writ(repo):
    """Until a command has read a dependency there. The disk counts Writ's state too."""
    name = next(names)
    places = (Path.home() / ".local/state/writ/worktrees", Path.home() / ".local/state/writ/shared",
              repo.with_name(f"{repo.name}.worktrees"))
    before = used_kb(*filter(Path.exists, places))
    settle()
    elapsed_ms = time_ms("writ", "run", "--as", name, "--worktree", name, "--",
                         "cat", "node_modules/marker")
    return elapsed_ms, used_kb(*filter(Path.exists, places)) - before


def measure_ready(repo, count):
    fill_to(count)
    rounds = []
    for _ in range(ROUNDS):
        output("rm", "-rf", Path.home() / ".local/state/writ/shared")
        rounds.append((by_copying(repo), by_writ(repo), by_writ(repo)))
    print(f"{count:,} dependency files, {used_kb('node_modules') // 1024} MB:")
    labels = ("git worktree add and cp -a", "the first worker", "a further worker")
    columns = [list(zip(*column)) for column in zip(*rounds)]
    for label, (times, sizes) in zip(labels, columns):
        show(label, times, columns[0][0])
        size = statistics.median(sizes)
        print(f"{'':44} disk {size:9,} KB {size / statistics.median(columns[0][1]):21.4f}x")


def measure_suite(count):
    """Whole runs, each with overlays that have just been mounted, against the main checkout."""
    for number in range(count):
        Path(f"{number}.test.js").write_text(JEST_TEST % number)
    commit_all()
    name = next(names)
    worker = bearing(output("writ", "token", "mint", name, "--worktree", name))
    turns = [(time_ms("sh", "-c", SUITE), time_ms("writ", "run", "-c", SUITE, env=worker))
             for _ in range(1 + SUITE_ROUNDS)]
    outside, inside = zip(*turns[1:])
    show(f"Jest on {count} files in the main checkout", outside)
    show("the same as a run in a worktree", inside, outside)


def main():
    with project() as repo:
        Path(".gitignore").write_text("node_modules\n")
        Path("jest.config.js").write_text("module.exports = {transform: {}}")
        has_npm = fill_npm_cache(Path.home() / "npm-cache")
        commit_all()
        peers.go_offline()
        Path("node_modules").mkdir(exist_ok=True)
        Path("node_modules").rename("../packages")
        Path("node_modules").mkdir()
        Path("node_modules/marker").write_text("ready")
        output("writ", "run", "--as", "starter", "true")
        measure_ready(repo, SIZES[0])
        output("cp", "-a", "../packages/.", "node_modules")
        measure_ready(repo, SIZES[1])
        for count in SUITE_SIZES if has_npm else ():
            measure_suite(count)


if __name__ == "__main__":
    launch(main)
