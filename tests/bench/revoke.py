"""Measures how long a revoked run lives on."""
import subprocess

from bench import TREE, bearing, launch, output, project, show, time_ms

REVOKE_ROUNDS = 100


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


def main():
    with project():
        measure_revocation()


if __name__ == "__main__":
    launch(main)
