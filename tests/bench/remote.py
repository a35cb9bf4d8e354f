"""Measures what TLS adds to a run, and what a rate limit adds to a check."""
import contextlib
import os
import socket
import subprocess
import time
from pathlib import Path

from bench import bearing, launch, output, show, time_ms

RUN_ROUNDS = 100
CHECK_ROUNDS = 200
CHECKS = 100  # sent at once, so that the server sets the pace


@contextlib.contextmanager
def server(home, *flags):
    """Gives a token's variables for it, and the last URL that it announces."""
    env = {**os.environ, "WRIT_HOME": home}
    with subprocess.Popen(["writd", *flags], env=env, stderr=subprocess.PIPE, text=True) as writd:
        try:
            url = writd.stderr.readline().split()[-1]
            yield {**bearing(output("writ", "token", "mint", "a", env=env)), "WRIT_HOME": home}, url
        finally:
            writd.terminate()


def measure_tls(home):
    key, certificate = f"{home}/key.pem", f"{home}/certificate.pem"
    output(*"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split(),
           *"-subj /CN=bench -addext subjectAltName=IP:127.0.0.1".split(),
           "-keyout", key, "-out", certificate, stderr=subprocess.DEVNULL)
    flags = ("--listen", "127.0.0.1:0", "--tls-cert", certificate, "--tls-key", key)
    with server(f"{home}/tls", *flags) as (local, url):
        remote = {**local, "WRIT_URL": url, "WRIT_CA_FILE": certificate}
        near, far = zip(*([time_ms("writ", "run", "true", env=env) for env in (local, remote)]
                          for _ in range(RUN_ROUNDS)))
    show("writ run -- true, on the socket", near)
    show("the same over TLS on loopback", far, near)


def time_checks_ms(env):
    body = '{"action":"exec","resource":"ls"}'
    request = ("POST /v1/check HTTP/1.1\r\nHost: x\r\n"
               f"Authorization: Bearer {env['WRIT_TOKEN']}\r\n"
               f"Content-Length: {len(body)}\r\n\r\n{body}").encode()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(f"{env['WRIT_HOME']}/writd.sock")
        started, replies = time.perf_counter(), b""
        connection.sendall(request * CHECKS)
        while replies.count(b"HTTP/1.1 ") < CHECKS:
            replies += connection.recv(1 << 20)
        assert replies.count(b"HTTP/1.1 200") >= CHECKS - 1
        return (time.perf_counter() - started) * 1000


def measure_limit(home):
    with server(f"{home}/free") as (free, _), \
            server(f"{home}/limited", "--rate-limit", "1000000/1s") as (limited, _):
        without, within = zip(*((time_checks_ms(free), time_checks_ms(limited))
                                for _ in range(CHECK_ROUNDS)))
    show(f"{CHECKS} checks", without)
    show("the same under a rate limit", within, without)


def main():
    measure_tls(Path.home())
    measure_limit(Path.home())


if __name__ == "__main__":
    launch(main)
