"""Measures what the way out of a sandbox costs a connection and a download."""
import socket
import statistics
import threading

from bench import bearing, launch, output, project, show

TRANSFER_ROUNDS = 5
TRANSFER_BYTES = 2 << 30
CONNECT_ROUNDS = 300

# Prints the milliseconds that each of ROUNDS connections takes to fetch SIZE bytes from PORT.
DOWNLOADER = """
import socket, sys, time
port, size, rounds = map(int, sys.argv[1:])
space = bytearray(1 << 20)
for _ in range(rounds):
    started = time.perf_counter()
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(size.to_bytes(8, "big"))
        assert sum(iter(lambda: connection.recv_into(space), 0)) == size
    print((time.perf_counter() - started) * 1000)
"""


def serve_bytes(server):
    block = bytes(1 << 20)
    while True:
        with server.accept()[0] as connection:
            size = int.from_bytes(connection.recv(8, socket.MSG_WAITALL), "big")
            for start in range(0, size, len(block)):
                connection.sendall(memoryview(block)[: size - start])


def measure_egress():
    server = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve_bytes, args=[server], daemon=True).start()
    port = server.getsockname()[1]
    worker = bearing(output("writ", "token", "mint", "worker", "--allow", f"net:localhost:{port}"))

    def both(size, rounds):
        command = ["python3", "-c", DOWNLOADER, str(port), str(size), str(rounds)]
        outputs = output(*command), output("writ", "run", "--", *command, env=worker)
        return [[float(line) for line in text.split()] for text in outputs]

    direct, relayed = both(1, CONNECT_ROUNDS)
    show("a connection and one byte, direct", direct)
    show("the same through egress", relayed, direct)
    turns = [both(TRANSFER_BYTES, 1) for _ in range(TRANSFER_ROUNDS)]
    direct, relayed = (
        TRANSFER_BYTES / statistics.median(ms for (ms,) in side) / 1e6 for side in zip(*turns)
    )
    print(f"{'a download on loopback, direct':44} {direct:6.2f} GB/s")
    print(f"{'the same through egress':44} {relayed:6.2f} GB/s {relayed / direct:6.2f}x")


def main():
    with project():
        measure_egress()


if __name__ == "__main__":
    launch(main)
