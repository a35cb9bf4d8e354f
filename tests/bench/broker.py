"""Measures what the broker adds to a request, against an upstream on loopback that does nothing."""
import contextlib
import http.client
import os
import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench import launch, show
from load import Writd

ROUNDS = 2000
EMPTY_SERVER = Path(sys.argv[-1]).resolve() / "tests/bench/empty_server"
PATH = "/repos/shop/issues"
RIGHTS = dict(allow=["secret:api GET /repos/shop/**"], deny=["secret:api * /repos/*/keys/**"])


@contextlib.contextmanager
def upstream():
    with socket.create_server(("127.0.0.1", 0)) as listener, \
            subprocess.Popen([EMPTY_SERVER], stdin=listener) as process:
        try:
            yield listener.getsockname()[1]
        finally:
            process.terminate()


def requester(port, path, token):
    connection = http.client.HTTPConnection("127.0.0.1", port)

    def request():
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        assert connection.getresponse().read() == b"{}"
    return request


def time_call_ms(function):
    started = time.perf_counter()
    function()
    return (time.perf_counter() - started) * 1000


def main():
    with upstream() as port, Writd() as writd, open("synced", "wb", buffering=0) as file:
        secret = {"key": "made-up-key-0123456789", "url": f"http://127.0.0.1:{port}"}
        writd.call("PUT", "/v1/secrets/api", secret, writd.admin)
        free = writd.mint("free", **RIGHTS)
        counted = writd.mint("counted", **RIGHTS, max_requests=ROUNDS)
        sides = (requester(port, PATH, free),
                 requester(writd.port, f"/v1/broker/api{PATH}", free),
                 requester(writd.port, f"/v1/broker/api{PATH}", counted),
                 lambda: (os.pwrite(file.fileno(), bytes(4096), 0), os.fdatasync(file.fileno())))
        direct, brokered, budgeted, synced = zip(
            *([time_call_ms(side) for side in sides] for _ in range(ROUNDS)))
    show("a request on loopback, direct", direct)
    show("the same through the broker", brokered, direct)
    show("the same under --max-requests", budgeted, direct)
    show("one synced write to this disk", synced)
    added = statistics.median(brokered) - statistics.median(direct)
    print(f"{'the broker adds':44} median {added:6.2f} ms")


if __name__ == "__main__":
    launch(main)
