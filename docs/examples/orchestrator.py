#!/usr/bin/env python3
"""An orchestrator on Writ's HTTP API and `writ run`, with nothing but the standard library.

    cd YOUR_REPOSITORY
    WRIT_TOKEN=$(writ token mint lead --allow 'delegate:*') python3 orchestrator.py

It mints a token for each task, runs the tasks at once, prints what came of them, and revokes the
tokens. Put your agent's command line in TASKS.
"""
import concurrent.futures
import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import urllib.parse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass
class Task:
    actor: str
    owns: str
    command: str


def write_notes(part: str) -> Task:
    return Task(part, f"src/{part}/**",
                f"mkdir -p src/{part} && date >> src/{part}/NOTES && git add src && "
                f"git commit -qm 'Add notes on the {part}'")


TASKS = [write_notes("api"), write_notes("web")]


class Refusal(Exception):
    """The server's own explanation."""


def server_url() -> str:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    home = os.environ.get("WRIT_HOME") or Path(state) / "writ"
    return os.environ.get("WRIT_URL") or f"unix:{home}/writd.sock"


def connect(url: str) -> http.client.HTTPConnection:
    if not url.startswith("unix:"):
        return http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc, timeout=30)
    connection = http.client.HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.settimeout(30)
    connection.sock.connect(url.removeprefix("unix:"))
    return connection


def post(path: str, body: Json) -> Json:
    headers = {"Authorization": f"Bearer {os.environ['WRIT_TOKEN']}",
               "Content-Type": "application/json"}
    with contextlib.closing(connect(server_url())) as connection:
        connection.request("POST", path, json.dumps(body), headers)
        reply = connection.getresponse()
        document: Json = json.load(reply)
    if reply.status >= 300:
        raise Refusal(document["detail"])
    return document


def mint(task: Task) -> Json:
    """The child inherits the repository and the home of the orchestrator's token."""
    return post("/v1/tokens", {"actor": task.actor, "worktree": task.actor, "own": [task.owns],
                               "ttl_seconds": 900})


def run(task: Task, token: Json) -> Json:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "report.json"
        subprocess.run(["writ", "run", "--timeout", "10m", "--report", path, "-c", task.command],
                       env={**os.environ, "WRIT_TOKEN": token["token"]}, stdin=subprocess.DEVNULL)
        report: Json = json.loads(path.read_text())
    return report


def describe(report: Json) -> str:
    publish = report.get("publish") or {}
    if publish.get("status") == "published":
        return f"published {len(publish['commits'])} on {publish['branch']}"
    return f"{report['outcome']} with status {report['exit']}, and published nothing"


def orchestrate() -> bool:
    # The tokens go first, so that Ctrl-C stops the workers that the pool then waits for.
    with concurrent.futures.ThreadPoolExecutor(len(TASKS)) as pool, contextlib.ExitStack() as live:
        tokens = []
        for task in TASKS:
            tokens.append(mint(task))
            live.callback(post, f"/v1/tokens/{tokens[-1]['id']}/revoke", {"reason": "finished"})
        reports = list(pool.map(run, TASKS, tokens))
    for task, report in zip(TASKS, reports):
        print(f"{task.actor}: {describe(report)}")
    return all(report["exit"] == 0 for report in reports)


if __name__ == "__main__":
    if not os.environ.get("WRIT_TOKEN"):
        sys.exit(__doc__)
    try:
        sys.exit(0 if orchestrate() else 1)
    except (Refusal, OSError) as problem:
        sys.exit(f"orchestrator: {problem}")
