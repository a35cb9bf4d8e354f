"""POST /v1/check, beside an empty handler, OPA and the cost of a signature."""
import contextlib
import ctypes
import itertools
import os
import socket
import time

import peers
from bench import launch
from load import Load, Server, Writd, free_port, median, questions, show_load

ROUNDS = 3
QUESTIONS = 120000  # more than one turn reaches
OPA_QUESTIONS = 30000
KNOWN_TOKENS = 100
NEW_TOKENS = 10000

# The same answers as Writ gives, from a short policy and with no token.
REGO = """
package writ
default allow := false
denied if { input.action == "write"; glob.match("**/.env", ["/"], input.resource) }
denied if { input.action == "write"; glob.match(".{claude,vscode}/**", ["/"], input.resource) }
allow if { input.action == "write"; not denied }
allow if { input.action == "exec"; glob.match("git *", null, input.resource) }
allow if { input.action == "net"; glob.match("*.example.com:443", null, input.resource) }
"""


def start_empty():
    with socket.create_server(("127.0.0.1", 0), backlog=128) as listener:
        listener.setblocking(False)
        program = os.environ["PATH"].split(":")[0] + "/tests/bench/empty_server"
        return Server(listener.getsockname()[1], program, stdin=listener)


def start_opa(program):
    port = free_port()
    opa = Server(
        port,
        program,
        "run",
        "--server",
        "--disable-telemetry",
        "--log-level",
        "error",
        "--addr",
        f"127.0.0.1:{port}",
    )
    opa.call("PUT", "/v1/policies/writ", REGO)
    for question in questions(3):
        assert opa.call("POST", "/v1/data/writ/allow", {"input": question})["result"]
    return opa


def verification():
    sodium = ctypes.CDLL("libsodium.so.23")
    sodium.sodium_init()
    public, secret, signature = (ctypes.create_string_buffer(size) for size in (32, 64, 64))
    message, size = bytes(1000), ctypes.c_ulonglong(1000)
    sodium.crypto_sign_keypair(public, secret)
    sodium.crypto_sign_detached(signature, None, message, size, secret)
    started = time.process_time()
    for _ in range(5000):
        assert sodium.crypto_sign_verify_detached(signature, message, size, public) == 0
    cpu_us = (time.process_time() - started) * 1e6 / 5000
    return Load(1e6 / cpu_us, cpu_us / 1000, cpu_us)


def mint_workers(writd, count):
    return [writd.mint(f"w{i}", allow=["net:*.example.com:443"]) for i in range(count)]


def main():
    program = peers.find("opa")
    peers.go_offline()
    with start_empty() as empty, Writd() as writd, contextlib.ExitStack() as stack:
        opa = program and stack.enter_context(start_opa(program))
        tokens = mint_workers(writd, KNOWN_TOKENS)
        for token, question in zip(tokens, questions(3)):
            assert writd.call("POST", "/v1/check", question, token)["decision"] == "allow"
        rounds = []
        for turn in range(ROUNDS):
            asked = list(zip(itertools.cycle(tokens), questions(QUESTIONS, turn * QUESTIONS)))
            inputs = [("none", {"input": question}) for _, question in asked[:OPA_QUESTIONS]]
            rounds.append((
                empty.load("/v1/check", asked),
                writd.load("/v1/check", asked),
                opa and opa.load("/v1/data/writ/allow", inputs),
            ))
        bare, ours, theirs = (side[0] and median(side) for side in zip(*rounds))
        show_load("an empty libmicrohttpd handler", bare)
        if opa:
            show_load(f"OPA, in {opa.memory_mb():.0f} MB", theirs)
        show_load(f"check, each question new, in {writd.memory_mb():.1f} MB", ours,
                  ("the empty handler", bare, 0.6), ("OPA", theirs, 5), most_p99_ms=1)
        new = list(zip(mint_workers(writd, NEW_TOKENS), questions(NEW_TOKENS)))
    with Writd() as writd:
        show_load("one Ed25519 verification", limit := verification())
        show_load(
            "check, each token new since a restart",
            writd.load("/v1/check", new, once=True),
            ("a verification", limit, 0.7),
        )


if __name__ == "__main__":
    launch(main)
