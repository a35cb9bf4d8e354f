"""Tokens: one that we were given, and one that we minted and look after."""
from __future__ import annotations

import functools
import inspect
import logging
import os
import subprocess
import threading
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Callable, Literal, Mapping, TypeVar, cast

from . import approvals, program
from .client import Client
from .errors import Denied, WritError
from .options import MintOptions, RunOptions, Stream, flags_of
from .report import Json
from .runs import Command, Run, Runner, Session

if TYPE_CHECKING:
    from typing_extensions import Unpack

Tool = TypeVar("Tool", bound=Callable[..., Any])
SomeToken = TypeVar("SomeToken", bound="Token")

RENEWALS_PER_LIFE = 4
# Waits are short, because the time that the machine sleeps does not count for them.
SHORTEST_WAIT_S, LONGEST_WAIT_S = 0.25, 30
# It reads the end of its input when we die, so the token is revoked even after SIGKILL.
REVOKER = 'read -r _; exec writ token revoke --json --reason "its program is done with it" "$0"'

log = logging.getLogger("writ")


@dataclass(frozen=True)
class Decision:
    """True only for an allow."""

    decision: Literal["allow", "ask", "deny"]
    reason: str

    def __bool__(self) -> bool:
        return self.decision == "allow"


class Token(Runner):
    """A token that somebody else renews and revokes; by default, $WRIT_TOKEN."""

    def __init__(self, text: str | None = None) -> None:
        self.text = (os.environ.get("WRIT_TOKEN", "") if text is None else text).strip()
        if not self.text:
            raise WritError("no_token", "there is no token: pass one, or set WRIT_TOKEN")
        self._client = Client(lambda: self.text)
        self._closed = threading.Event()

    @property
    def id(self) -> str:
        return str(self._client.settings()["id"])

    def delegate(self, actor: str, **options: Unpack[MintOptions]) -> ScopedToken:
        """Mints a child, which has no more than this token."""
        return ScopedToken(self, actor, options)

    def _start(self, command: Command, streams: tuple[Stream, Stream, Stream],
               options: Mapping[str, Any]) -> Run:
        return Run(self.text, command, streams, options)

    def session(self, name: str, **options: Unpack[RunOptions]) -> Session:
        """The options go to each of its commands."""
        return Session(self, name, options)

    def _put(self, path: str, action: str, resource: str) -> Json:
        question = {"action": action, "resource": resource, **self._client.settings()["check"]}
        return self._client.request("POST", path, question)

    def check(self, action: str, resource: str) -> Decision:
        """The server's decision. Nobody is asked for approval."""
        reply = self._put("/v1/check", action, resource)
        return Decision(reply["decision"], reply["reason"])

    def require(self, action: str, resource: str) -> None:
        """Returns once the action is allowed or approved, and otherwise raises."""
        reply = self._put("/v1/check", action, resource)
        if reply["decision"] == "ask":
            reply = self._put("/v1/approvals", action, resource)
        while reply["decision"] == "ask" and (reply["approval"] or {}).get("state") == "pending":
            reply = self._client.request("POST", "/v1/approvals",
                                         {"approval": reply["approval"]["id"]})
        if reply["decision"] != "allow":
            raise Denied("denied", f"refused: {action} {resource}: {reply['reason']}")

    def guard(self, action: str, resource: str | Callable[..., str]) -> Callable[[Tool], Tool]:
        """A decorator that puts `require` before each call. A `resource` that is a function gets
        the call's arguments."""
        def require(*args: Any, **kwargs: Any) -> None:
            self.require(action, resource(*args, **kwargs) if callable(resource) else resource)

        def decorate(tool: Tool) -> Tool:
            def guarded(*args: Any, **kwargs: Any) -> Any:
                require(*args, **kwargs)
                return tool(*args, **kwargs)

            async def guarded_coroutine(*args: Any, **kwargs: Any) -> Any:
                import asyncio  # slow to load, and already loaded if we are here
                await asyncio.to_thread(functools.partial(require, *args, **kwargs))
                return await tool(*args, **kwargs)

            wrapper: Any = guarded_coroutine if inspect.iscoroutinefunction(tool) else guarded
            return cast(Tool, functools.wraps(tool)(wrapper))
        return decorate

    def on_approval(self, decide: approvals.Decider) -> None:
        """Until `close`, calls `decide` in a thread for each ask that this token may approve.
        Only True, or an Answer that allows, approves it."""
        if inspect.iscoroutinefunction(decide):
            raise TypeError("the callback runs in a thread, so it cannot be async")
        client = Client(lambda: self.text)
        client.settings()
        threading.Thread(target=approvals.watch, args=(client, decide, self._closed),
                         daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def __enter__(self: SomeToken) -> SomeToken:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class ScopedToken(Token):
    """A token that is renewed until `close`, and then revoked with its descendants and runs."""

    def __init__(self, parent: Token | None, actor: str, options: MintOptions) -> None:
        self._parent, self._ttl = parent, options.get("ttl") or "1h"
        minted = self._as_parent("token mint", *flags_of(options), "--", actor)
        super().__init__(minted["token"])
        self.actor, self._id = actor, str(minted["id"])
        self._closing = threading.Lock()
        self._revoker = program.spawn(
            ["/bin/sh", "-c", REVOKER, self._id], self.text, start_new_session=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        threading.Thread(target=self._keep_renewing, args=[minted], daemon=True).start()

    @property
    def id(self) -> str:
        return self._id

    def _as_parent(self, verb: str, *arguments: str) -> Json:
        return program.call(self._parent.text if self._parent else None, verb, *arguments)

    def _keep_renewing(self, record: Json) -> None:
        """It goes by the expiry that the server gave, which the parent's may have cut short."""
        server_ahead_s = record["issued_at"] - time.time()
        while True:
            left_s = record["expires_at"] - server_ahead_s - time.time()
            due = time.time() + max(left_s / RENEWALS_PER_LIFE, SHORTEST_WAIT_S)
            while (wait_s := due - time.time()) > 0:
                if self._closed.wait(min(wait_s, LONGEST_WAIT_S)):
                    return
            try:
                record = self._as_parent("token renew", f"--ttl={self._ttl}", self._id)
                self.text = record["token"]
            except WritError as problem:
                if problem.token_is_dead or problem.code == "conflict" or left_s < 0:
                    return
                log.warning("cannot renew the token of %s: %s", self.actor, problem)

    def close(self) -> None:
        """Returns once the runs have ended."""
        with self._closing:
            super().close()
            try:
                if self._revoker.returncode is None:
                    program.reply_of(self._revoker, b"\n")
            except WritError as problem:
                if not problem.token_is_dead:
                    raise


def mint(actor: str, **options: Unpack[MintOptions]) -> ScopedToken:
    """Mints as `writ token mint` does: with $WRIT_TOKEN, else the login, else admin.token."""
    return ScopedToken(None, actor, options)
