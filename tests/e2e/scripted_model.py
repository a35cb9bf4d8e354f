"""Runs Codex against a model that makes the tool calls on standard input, and prints their results.

usage: scripted_model.py CODEX    with a scratch $HOME
It first enters a network namespace that has loopback alone.
"""
import ctypes
import fcntl
import http.server
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
FAREWELL = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "output_text", "text": "done"}],
}
CONFIG = """\
model = "gpt-5.5"
model_provider = "script"
[model_providers.script]
name = "script"
base_url = "http://127.0.0.1:{port}/v1"
wire_api = "responses"
"""


def leave_the_network():
    uid, gid = os.getuid(), os.getgid()
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "unshare")
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
    Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


class Model(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        history = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        results = [item["output"] for item in history if item["type"].endswith("_call_output")]
        self.server.results = results
        calls = self.server.calls[len(results) :]  # noqa: E203
        item = {**calls[0], "call_id": f"call{len(results)}"} if calls else FAREWELL
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in (
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "response"}},
        ):
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())


def main(codex):
    leave_the_network()
    server = http.server.HTTPServer(("127.0.0.1", 0), Model)
    server.calls, server.results = json.load(sys.stdin), []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    (Path.home() / ".codex/config.toml").write_text(CONFIG.format(port=server.server_port))
    flags = ["--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access"]
    subprocess.run(
        [codex, "exec", *flags, "Go"], stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True
    )
    json.dump(server.results, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])
