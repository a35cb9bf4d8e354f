"""A run's pipes. A process that it leaves in a session may hold them, so no end is waited for."""
import contextlib
import os
import select
import subprocess
import threading
from typing import IO

PIPE_MAX_BYTES = 1 << 20
EXIT_POLL_MS = 20


def feed(stream: IO[bytes], data: bytes) -> None:
    def write() -> None:
        with contextlib.suppress(BrokenPipeError), stream:  # a command need not read its input
            if data:
                stream.write(data)
    threading.Thread(target=write, daemon=True).start()


def discard(stream: IO[bytes]) -> None:
    """A server that the command has left would fail at its next line if the pipe were closed."""
    def read() -> None:
        with contextlib.suppress(OSError, ValueError), stream:
            while os.read(stream.fileno(), PIPE_MAX_BYTES):
                pass
    threading.Thread(target=read, daemon=True).start()


def read_until_exit(stream: IO[bytes], process: "subprocess.Popen[bytes]") -> str:
    poller = select.poll()
    poller.register(stream, select.POLLIN)
    data = bytearray()
    has_ended = False
    while not has_ended:
        has_ended = process.poll() is not None  # then one more read takes all that it wrote
        if poller.poll(0 if has_ended else EXIT_POLL_MS):
            data += (chunk := os.read(stream.fileno(), PIPE_MAX_BYTES))
            has_ended |= not chunk
    return data.decode(errors="replace")
