"""Measures how long revoked runs live on, and the memory that a live run takes."""
import contextlib
import resource
import subprocess
import time
from pathlib import Path

from bench import TREE, bearing, launch, output, project, show

ROUNDS = 200
CROWD = 500


def mint_child():
    lead = output("writ", "token", "mint", "lead", "--allow", "delegate:*")
    return bearing(output("writ", "token", "mint", "child", "--worktree", "w", env=bearing(lead)))


@contextlib.contextmanager
def running(line, env):
    with subprocess.Popen(["writ", "run", "-c", line], env=env, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        try:
            assert run.stdout.readline() == b"ready\n"
            yield run
        finally:
            run.kill()


def revoke_ms(runs):
    """Gives the times until every tree is dead, and until every `writ run` has returned."""
    started = time.perf_counter()
    output("writ", "token", "revoke", "--actor", "lead")
    dead = time.perf_counter()
    assert all(run.wait() == 124 for run in runs)
    return (dead - started) * 1000, (time.perf_counter() - started) * 1000


def measure_one():
    samples = []
    for _ in range(ROUNDS):
        with running(TREE, mint_child()) as run:
            samples.append(revoke_ms([run]))
    dead, returned = zip(*samples)
    show("writ token revoke, until a child's tree is dead", dead)
    show("until its `writ run` has returned", returned)


def memory_kib(pid, fields):
    """Of a process and its descendants, other than the command."""
    if Path(f"/proc/{pid}/comm").read_text() not in ("writ\n", "sandbox-init\n"):
        return 0
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return (sum(int(line.split()[1]) for line in lines if line.startswith(fields))
            + sum(memory_kib(child, fields) for child in children))


def measure_crowd():
    child = mint_child()
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(running("echo ready; exec sleep 600", child))
                for _ in range(CROWD)]
        # A page that only a run's own processes share is private to the run.
        private_kib = sum(memory_kib(run.pid, ("Pss_Anon:",)) for run in runs) / CROWD
        dead_ms, returned_ms = revoke_ms(runs)
    print(f"{f'the same for {CROWD} runs':44} dead in {dead_ms:.0f} ms,"
          f" returned in {returned_ms:.0f} ms")
    print(f"{'private memory of a supervised run':44} {private_kib:.0f} KiB")


def main():
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with project():
        measure_one()
        measure_crowd()


if __name__ == "__main__":
    launch(main)
