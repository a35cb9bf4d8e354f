"""Each option is the flag of the same name, with `_` for `-`. A time is text, such as "30m"."""
import os
from typing import IO, Any, Literal, Mapping, TypedDict, Union

Path = Union[str, "os.PathLike[str]"]
Stream = Union[int, IO[Any], None]


class MintOptions(TypedDict, total=False):
    preset: str
    allow: list[str]
    ask: list[str]
    deny: list[str]
    only: list[str]
    repo: Path
    worktree: str
    own: list[str]
    replace: bool
    team: list[str]
    unlisted: Literal["ask", "deny"]
    delegate_only: bool
    ttl: str
    max_runs: int
    max_children: int
    memory: str
    pids: int
    cpu: float


class RunOptions(TypedDict, total=False):
    worktree: str
    timeout: str
    standing: bool
    failure_log: Path
    backend: str
    team: str
    join: str
    home_seed: list[Path]
    no_setup: bool
    keep_cd: bool
    trace: bool
    ask_timeout: str
    no_ask: bool
    force: bool
    # These two are not flags: they are for the process of `writ run`.
    cwd: Path
    env: Mapping[str, str]


def flags_of(options: Mapping[str, object]) -> list[str]:
    flags = []
    for name, given in options.items():
        flag = "--" + name.replace("_", "-")
        for value in given if isinstance(given, (list, tuple, set)) else [given]:
            if value is not None and value is not False:
                text = os.fspath(value) if isinstance(value, os.PathLike) else value
                flags.append(flag if value is True else f"{flag}={text}")
    return flags
