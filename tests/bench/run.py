"""Measures a run of `true` beside other sandboxes."""
import shutil

from bench import bearing, launch, output, project, show, time_ms

RUN_ROUNDS = 300
BUBBLEWRAP = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev true".split()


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


def main():
    with project():
        measure_runs()


if __name__ == "__main__":
    launch(main)
