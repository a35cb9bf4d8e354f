"""The report of a run, as docs/reference/cli.md describes it."""
from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, TypeVar

if TYPE_CHECKING:
    Record = TypeVar("Record")

Json = dict[str, Any]
Outcome = Literal["exited", "signaled", "revoked", "expired", "timed_out", "killed",
                  "policy_changed", "abandoned", "refused", "not_found", "not_started"]


def record_of(kind: type[Record], document: Json, **parsed: object) -> Record:
    """Leaves out the members that the dataclass lacks, as a newer Writ may send some."""
    names = (member.name for member in fields(kind))
    return kind(**{**{name: document.get(name) for name in names}, **parsed})


@dataclass(frozen=True)
class Denial:
    action: str
    resource: str
    reason: str


@dataclass(frozen=True)
class Publish:
    status: Literal["published", "nothing", "refused", "private", "kept", "failed"]
    branch: str | None
    old: str | None
    new: str | None
    commits: list[str]
    paths: list[str]  # those that were refused
    message: str | None
    others: list[Publish]


@dataclass(frozen=True)
class Report:
    outcome: Outcome
    exit: int
    command_exit: int | None
    message: str | None
    publish: Publish
    denials: list[Denial]
    lost: list[str]
    run: str | None
    worktree: str | None
    backend: str | None
    directory: str | None
    output: str | None  # with `capture`: standard output and error, as they came
    json: Json = field(repr=False)  # every member, also those that have no attribute here


def publish_of(document: Json) -> Publish:
    return record_of(Publish, document, commits=document.get("commits") or [],
                     paths=document.get("paths") or [],
                     others=[publish_of(other) for other in document.get("others", [])])


def report_of(document: Json, output: str | None) -> Report:
    return record_of(Report, document, publish=publish_of(document["publish"]), output=output,
                     denials=[record_of(Denial, denial) for denial in document["denials"]],
                     json=document)
