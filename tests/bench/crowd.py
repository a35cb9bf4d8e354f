"""How long a revocation takes while other clients hold on to whatever they can."""
import contextlib
import multiprocessing
import signal
import sys
import time
from pathlib import Path

from bench import TREE, launch, output, project, show
from revoke import mint_child, revoke_ms, running

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e/server"))
import crowds  # noqa: E402

TURNS = 5
ROUNDS = 20


def revocations():
    for _ in range(ROUNDS):
        with running(TREE, mint_child()) as run:
            yield revoke_ms([run])[0]


def gather(bearer, ready):
    crowd = crowds.Crowd(str(Path.home() / ".local/state/writ/writd.sock"))
    crowd.add(5000)
    crowd.add(5000, crowds.SLOW_HEAD)
    crowd.add(32, crowds.stalled(bearer, crowds.MIB, crowds.MIB - 1))
    crowd.add(32, crowds.stalled(None, 16 * crowds.MIB, 2 * crowds.MIB))
    crowd.add(32, crowds.MORE_THAN_A_SOCKET_HOLDS)
    ready.set()
    signal.pause()


@contextlib.contextmanager
def crowd_apart(bearer):
    """In a process of its own, since its descriptors would slow each program that we start."""
    ready = multiprocessing.Event()
    process = multiprocessing.Process(target=gather, args=[bearer, ready], daemon=True)
    process.start()
    assert ready.wait(60)
    yield
    process.kill()
    process.join()
    time.sleep(1)  # the server closes them


def main():
    quiet, crowded = [], []
    with project():
        crowds.allow_all_files()
        bearer = output("writ", "token", "mint", "crowd")
        for _ in range(TURNS):
            quiet += revocations()
            with crowd_apart(bearer):
                crowded += revocations()
    show("a revocation, on a quiet server", quiet)
    show("among 10,096 idle, slow and oversized clients", crowded, quiet)


if __name__ == "__main__":
    launch(main)
