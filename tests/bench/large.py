"""Measures a run in a large repository, and what work inside a sandbox costs."""
import itertools
import statistics
import subprocess
from pathlib import Path

from bench import launch, output, project, show
from sandboxes import WRIT, commit_all, enter_worktree, find_others, in_turns

TREE_SHAPE = (50, 100, 10)  # packages, folders in each, files in each
REFS = 5000
RUN_ROUNDS = 40
WORK_ROUNDS = 60

SOURCE = "".join(f"#include <{header}.h>\n" for header in "math stdio stdlib string".split())
SOURCE += "".join(f'int f{n}(char *s) {{ return printf("%f", sin(atoi(s) + {n})); }}\n'
                  for n in range(100))
WORK = {"git status": "git status --short", "a compile": "cc -O2 -c -o main.o main.c"}

# Prints the microseconds that a command takes, the second time, and so without the run's start.
STOPWATCH = ('"$@" >/dev/null; from=$EPOCHREALTIME; "$@" >/dev/null || exit;'
             " echo $((${EPOCHREALTIME/./} - ${from/./}))")


def fill():
    for package, folder, file in itertools.product(*map(range, TREE_SHAPE)):
        path = Path(f"package{package}/folder{folder}/file{file}.c")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"int value = {file};\n")
    Path("main.c").write_text(SOURCE)
    commit_all()
    refs = "".join(f"create refs/tags/v{n} HEAD\n" for n in range(REFS))
    subprocess.run(["git", "update-ref", "--stdin"], input=refs, text=True, check=True)
    output("git", "pack-refs", "--all")


def measure_runs(worker, others):
    ours, *theirs = in_turns(RUN_ROUNDS, [WRIT, *others.values()], worker)
    for name, samples in zip(others, theirs):
        show(f"{name}, running true among 50,000 files", samples)
    show("writ run -- true, among 50,000 files", ours, *theirs)


def measure_work(worker, name, line):
    timed = ["bash", "-c", STOPWATCH, "bash", *line.split()]
    turns = [[int(output(*prefix, *timed, env=worker)) / 1000
              for prefix in ([], ["writ", "run", "--"])] for _ in range(WORK_ROUNDS)]
    outside, inside = zip(*turns)
    show(f"{name}, outside", outside)
    show("the same inside a run", inside, outside)
    low, _, high = statistics.quantiles(within / without for without, within in turns)
    print(f"half of the turns lie between {low:.2f}x and {high:.2f}x")


def main():
    others = find_others("codex")
    with project():
        fill()
        worker = enter_worktree()
        measure_runs(worker, others)
        for name, line in WORK.items():
            measure_work(worker, name, line)


if __name__ == "__main__":
    launch(main)
