"""Passes the asks that a token may approve to a callback."""
import logging
import threading
from dataclasses import dataclass, field
from typing import Callable, Literal

from .client import Client
from .errors import WritError
from .report import Json, record_of

RETRY_S = 1
REASON_MAX_CHARACTERS = 250
log = logging.getLogger("writ")


@dataclass(frozen=True)
class Approval:
    """The resource and the justification are the asker's own words."""

    id: str
    actor: str
    action: str
    resource: str
    right: str | None
    justification: str | None
    worktree: str | None
    json: Json = field(repr=False)  # the API's whole approval object


@dataclass(frozen=True)
class Answer:
    allow: bool
    reason: str | None = None
    scope: Literal["once", "token", "always"] | None = None


Decider = Callable[[Approval], bool | Answer]


def consult(decide: Decider, approval: Approval) -> Answer:
    try:
        answer = decide(approval)
    except Exception:
        log.exception("the callback failed, so approval %s is denied", approval.id)
        return Answer(False, "the approver's callback failed")
    return answer if isinstance(answer, Answer) else Answer(answer)


def send(client: Client, approval: Approval, answer: Answer) -> None:
    reason = answer.reason and answer.reason[:REASON_MAX_CHARACTERS]
    path = f"/v1/approvals/{approval.id}"
    if answer.allow is True:
        client.request("POST", f"{path}/approve", {"scope": answer.scope, "reason": reason})
    else:
        client.request("POST", f"{path}/deny", {"reason": reason})


def watch(client: Client, decide: Decider, closed: threading.Event) -> None:
    """One at a time, since an ask may end while an earlier one is being answered."""
    after = 0
    while not closed.is_set():
        try:
            page = client.request("GET", f"/v1/approvals?limit=1&wait=true&after={after}")
            for ask in page["approvals"]:
                after = ask["sequence"]
                if ask["may_approve"] and not closed.is_set():
                    approval = record_of(Approval, ask, json=ask)
                    send(client, approval, consult(decide, approval))
        except WritError as problem:
            if problem.token_is_dead or closed.is_set():
                break
            log.warning("while answering approvals: %s", problem)
            closed.wait(RETRY_S)
    client.close()
