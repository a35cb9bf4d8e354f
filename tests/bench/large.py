"""Measures a run in a large repository, and what work inside a sandbox costs."""
import itertools
import os
import subprocess
import time
from pathlib import Path

from bench import launch, output, project, show
from sandboxes import WRIT, commit_all, enter_worktree, find_others, in_turns, measure_work

TREE_SHAPE = (50, 100, 10)  # packages, folders in each, files in each
REFS = 5000
RUN_ROUNDS = 40
WORK_ROUNDS = 30
SETTLED_S = 3  # a directory is remembered only once it is this old


def fill():
    for package, folder, file in itertools.product(*map(range, TREE_SHAPE)):
        path = Path(f"package{package}/folder{folder}/file{file}.c")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"int value = {file};\n")
    commit_all()
    refs = "".join(f"create refs/tags/v{n} HEAD\n" for n in range(REFS))
    subprocess.run(["git", "update-ref", "--stdin"], input=refs, text=True, check=True)
    output("git", "pack-refs", "--all")


def measure_runs(worker, others):
    os.sync()
    time.sleep(SETTLED_S)
    ours, *theirs = in_turns(RUN_ROUNDS, [WRIT, *others.values()], worker)
    for name, samples in zip(others, theirs):
        show(f"{name}, running true among 50,000 files", samples)
    show("writ run -- true, among 50,000 files", ours, *theirs, target=0.3)


def main():
    others = find_others("codex")
    with project():
        fill()
        worker = enter_worktree()
        measure_runs(worker, others)
        measure_work(worker, "git status", "git status --short", WORK_ROUNDS)


if __name__ == "__main__":
    launch(main)
