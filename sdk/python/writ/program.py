"""Calls `writ`, which knows the server, the credentials and the repository."""
import json
import os
import subprocess
import sys
from typing import Any

from .errors import WritError
from .report import Json


def spawn(words: list[str], token: str | None, **options: Any) -> "subprocess.Popen[bytes]":
    """With no token, `writ` chooses the credential as it does in a shell."""
    env = {**os.environ, **(options.pop("env", None) or {})}
    if token is not None:
        env["WRIT_TOKEN"] = token
    try:
        return subprocess.Popen(words, env=env, **options)
    except OSError as problem:
        raise WritError("system", f"cannot start {words[0]}: {problem}") from problem


def reply_of(process: "subprocess.Popen[bytes]", input: bytes | None = None) -> Json:
    """What a verb prints with --json. Its warnings go on to our standard error."""
    printed, errors = (data.decode(errors="replace") for data in process.communicate(input))
    reply: Json = json.loads(printed or "{}")
    if process.returncode != 0:
        message = reply.get("message") or errors.strip() or "writ was interrupted"
        raise WritError(reply.get("error", "system"), message)
    if errors:
        print(errors, end="", file=sys.stderr)
    return reply


def call(token: str | None, verb: str, *arguments: str) -> Json:
    return reply_of(spawn(["writ", *verb.split(), "--json", *arguments], token,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
