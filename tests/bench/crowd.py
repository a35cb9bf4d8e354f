"""How long a revocation takes while other clients read all that they can, or hold on to it."""
import contextlib
import multiprocessing
import signal
import sys
import time
from pathlib import Path

from bench import TREE, launch, output, project, show
from listings import Api, fill
from revoke import mint_child, revoke_ms, running

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e/server"))
import crowds  # noqa: E402

TURNS = 5
ROUNDS = 20
READS = {
    "pages of 1,000 tokens": "tokens?limit=1000",
    "pages of 1,000 audit records": "audit?limit=1000",
    "searches that find nothing": "audit?search=absent&actor=*",
    "copies of a policy of 20,000 rules": "policy",
}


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
def apart(target, argument):
    """In a process of its own, since its descriptors would slow each program that we start."""
    ready = multiprocessing.Event()
    process = multiprocessing.Process(target=target, args=[argument, ready], daemon=True)
    process.start()
    assert ready.wait(60)
    yield
    process.kill()
    process.join()


def keep_reading(path, ready):
    api = Api()
    while True:
        api.fetch(path)
        ready.set()


def revocations_by_api(api):
    """Each after a pause, so that it comes at any point of a read."""
    for token in [api.mint("lead") for _ in range(ROUNDS)]:
        time.sleep(0.002)
        started = time.perf_counter()
        api.fetch(f"tokens/{token['id']}/revoke", {})
        yield (time.perf_counter() - started) * 1000


def measure_beside_reads():
    fill(2000, 2000)
    api = Api()
    usual = api.call("policy")["rules"]
    rules = [dict(effect="deny", actor="*", action="exec", resource=f"t{i}") for i in range(20000)]
    api.fetch("policy", {"rules": usual + rules}, method="PUT")
    alone, beside = [], {name: [] for name in READS}
    for _ in range(TURNS):
        for name, path in READS.items():
            alone += revocations_by_api(api)
            with apart(keep_reading, path):
                beside[name] += revocations_by_api(api)
    show("a revocation through the API, alone", alone)
    for name, samples in beside.items():
        show(f"beside {name}", samples, alone)


def measure_in_crowd():
    quiet, crowded = [], []
    crowds.allow_all_files()
    bearer = output("writ", "token", "mint", "crowd")
    for _ in range(TURNS):
        quiet += revocations()
        with apart(gather, bearer):
            crowded += revocations()
        time.sleep(1)  # the server closes them
    show("a revocation, on a quiet server", quiet)
    show("among 10,096 idle, slow and oversized clients", crowded, quiet)


def main():
    with project():
        measure_in_crowd()
        measure_beside_reads()


if __name__ == "__main__":
    launch(main)
