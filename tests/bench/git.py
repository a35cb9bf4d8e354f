"""Measures the verbs that work on a repository, beside the git commands that they stand for."""
import os
import time
from pathlib import Path

from bench import bearing, launch, output, project, show
from sandboxes import SETTLE_S, commit_all, spawn_ms

FOLDERS, FILES_IN_EACH = 110, 10
WORKTREES = 13
COMMITS = 60
LISTINGS = 20
MERGES = 10

# Git compares times in whole seconds, and reads every file of a checkout that is younger.
AGEING_S = 1.1


def timed(line, folder=".", env=os.environ):
    here = Path.cwd()
    os.chdir(folder)
    time.sleep(SETTLE_S)
    elapsed_ms = spawn_ms(line.split(), env)
    os.chdir(here)
    return elapsed_ms


def compare(theirs, ours, turns, target=None):
    bare, own = zip(*turns)
    show(theirs, bare)
    show(f"{ours}, target {target}x" if target else ours, own, bare)


def edit(folder, name):
    with open(Path(folder, name), "a") as file:
        file.write("int more;\n")
    return folder


def fill():
    for number in range(FOLDERS * FILES_IN_EACH):
        path = Path(f"part{number // 100}/folder{number // FILES_IN_EACH}/file{number}.c")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"int value = {number};\n" * 200)
    for name in "base.c", "ours.c", "theirs.c":
        Path(name).touch()
    commit_all()
    output("git", "gc", "-q")


def measure_listing(name, theirs, rounds, target=None):
    turns = [(sum(timed("git status --porcelain", folder) for folder in theirs),
              timed("writ worktree list")) for _ in range(1 + rounds)]
    print(f"the first listing takes {turns[0][1]:.0f} ms, and git {turns[0][0]:.0f} ms")
    compare(f"git status in {WORKTREES} {name} worktrees", "writ worktree list", turns[1:], target)


def commit(theirs, ours, worker):
    return (timed("git commit -qam More", edit(theirs, "theirs.c")),
            timed("writ run -- git commit -qam More", edit(ours, "ours.c"), worker))


def measure_merging(theirs, ours, worker):
    diffs, updates, merges = [], [], []
    for _ in range(1 + MERGES):
        commit(theirs, ours, worker)
        timed("git commit -qam Base", edit(".", "base.c"))
        diffs.append((timed("git diff --merge-base main", theirs),
                      timed("writ worktree diff w0 --all")))
        updates.append((timed("git rebase -q main", theirs), timed("writ worktree update w0")))
        timed("git commit -qam Base", edit(".", "base.c"))
        merges.append((timed("git merge -q --no-edit g0"), timed("writ worktree merge w0")))
    compare("git diff --merge-base", "writ worktree diff --all", diffs[1:])
    compare("git rebase of one commit", "writ worktree update", updates[1:])
    compare("git merge", "writ worktree merge", merges[1:])


def main():
    output("git", "config", "--global", "user.name", "Bench")
    output("git", "config", "--global", "user.email", "bench@example.com")
    with project() as repo:
        fill()
        worker = bearing(output("writ", "token", "mint", "worker", "--worktree", "w0"))

        # Each side has its own worktrees, since `git status` refreshes the index for the other.
        ours = [f"{repo}.worktrees/w{n}" for n in range(WORKTREES)]
        output("git", "clone", "-q", ".", f"{repo}.clone")
        listed = [f"{repo}.others/c{n}" for n in range(WORKTREES)]
        compare("git worktree add, 1,100 files", "writ worktree add",
                [(timed(f"git worktree add -q {listed[n]}", f"{repo}.clone"),
                  timed(f"writ worktree add w{n}")) for n in range(WORKTREES)], 1.1)
        time.sleep(AGEING_S)
        measure_listing("new", listed, LISTINGS, 1.2)
        for folder in listed + ours:
            edit(folder, "ours.c")
        measure_listing("edited", listed, LISTINGS // 2)

        theirs = f"{repo}.others/g0"
        output("git", "worktree", "add", "-q", theirs)
        time.sleep(AGEING_S)
        compare("git commit of one file", "the same in a run, published",
                [commit(theirs, ours[0], worker) for _ in range(2 + COMMITS)][2:], 2.5)
        assert output("git", "rev-list", "--count", "main..writ/w0") == str(2 + COMMITS)
        measure_merging(theirs, ours[0], worker)


if __name__ == "__main__":
    launch(main)
