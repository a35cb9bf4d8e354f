"""Commands in a sandbox, through `writ run`."""
from __future__ import annotations

import json
import subprocess
import tempfile
from typing import IO, TYPE_CHECKING, Any, Mapping, Sequence

from . import program
from .errors import PublishRefused, RunFailed, WritError
from .options import Path, RunOptions, Stream, flags_of
from .report import Report, report_of
from .streams import discard, feed, read_until_exit

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .tokens import Token

Command = str | Sequence[Path]
COMMITS_REFUSED = 123


def failure_of(report: Report, check: bool) -> RunFailed | None:
    publish = report.publish
    reasons = [f"{denial.action} {denial.resource}: {denial.reason}" for denial in report.denials]
    gave_up = publish.status == "nothing" and any(
        denial.action in ("commit", "branch") for denial in report.denials)
    if (publish.status in ("refused", "failed") or gave_up or check and publish.status == "private"
            or report.exit == COMMITS_REFUSED != report.command_exit):
        return PublishRefused(report.outcome, publish.message or "\n".join(
            ["a commit was refused", *reasons]))
    if check and report.exit != 0:
        return RunFailed(report.outcome, report.message or "\n".join(
            [f"the command exited with {report.exit}", *reasons]))
    return None


class Run:
    """A command that has been started. `process` is `writ run`, which passes signals on."""

    def __init__(self, token: str, command: Command, streams: tuple[Stream, Stream, Stream],
                 options: Mapping[str, Any]) -> None:
        flags = dict(options)
        place = {name: flags.pop(name, None) for name in ("cwd", "env")}
        words: list[Any] = [f"-c={command}"] if isinstance(command, str) else ["--", *command]
        # It has no name, and the command does not inherit it.
        self._file = tempfile.TemporaryFile()
        self._report: Report | None = None
        descriptor = self._file.fileno()
        self.process = program.spawn(
            ["writ", "run", f"--report=/dev/fd/{descriptor}", "--no-prompt", *flags_of(flags),
             *words], token, pass_fds=[descriptor], stdin=streams[0], stdout=streams[1],
            stderr=streams[2], **place)

    @property
    def stdin(self) -> IO[bytes]:
        return piped(self.process.stdin, "stdin")

    @property
    def stdout(self) -> IO[bytes]:
        return piped(self.process.stdout, "stdout")

    @property
    def stderr(self) -> IO[bytes]:
        return piped(self.process.stderr, "stderr")

    def wait(self, *, check: bool = True) -> Report:
        """Closes a piped input, and drops what is left in piped output. Raises as `run` does."""
        return self._finish(check, None, False)

    def _finish(self, check: bool, input: bytes | None, capture: bool) -> Report:
        if not self._report:
            try:
                if self.process.stdin:
                    feed(self.process.stdin, input or b"")
                output = read_until_exit(self.stdout, self.process) if capture else None
                for stream in filter(None, (self.process.stdout, self.process.stderr)):
                    discard(stream)
                self.process.wait()
            except BaseException:
                self.process.terminate()
                raise
            with self._file as file:
                file.seek(0)
                text = file.read()
            if not text:
                raise WritError("system", f"writ run ended with status {self.process.returncode} "
                                          "and left no report")
            self._report = report_of(json.loads(text), output)
        if failure := failure_of(self._report, check):
            failure.report = self._report
            raise failure
        return self._report


def piped(stream: IO[bytes] | None, name: str) -> IO[bytes]:
    if stream is None:
        raise ValueError(f"start the run with {name}=subprocess.PIPE")
    return stream


class Runner:
    """What tokens and sessions share. A command is a shell line, or a list of words."""

    def _start(self, command: Command, streams: tuple[Stream, Stream, Stream],
               options: Mapping[str, Any]) -> Run:
        raise NotImplementedError

    def start(self, command: Command, *, stdin: Stream = subprocess.DEVNULL, stdout: Stream = None,
              stderr: Stream = None, **options: Unpack[RunOptions]) -> Run:
        """The streams are as for subprocess.Popen."""
        return self._start(command, (stdin, stdout, stderr), options)

    def run(self, command: Command, *, input: str | bytes | None = None, capture: bool = False,
            check: bool = True, **options: Unpack[RunOptions]) -> Report:
        """Raises PublishRefused for a refused commit, and with `check` RunFailed for any other
        status than 0."""
        stdin = subprocess.DEVNULL if input is None else subprocess.PIPE
        output = (subprocess.PIPE, subprocess.STDOUT) if capture else (None, None)
        return self._start(command, (stdin, *output), options)._finish(
            check, input.encode() if isinstance(input, str) else input, capture)


class Session(Runner):
    """A sandbox that stays up from its first command until `close`."""

    def __init__(self, token: Token, name: str, options: Mapping[str, Any]) -> None:
        self._token, self.name, self._options = token, name, options

    def _start(self, command: Command, streams: tuple[Stream, Stream, Stream],
               options: Mapping[str, Any]) -> Run:
        return self._token._start(command, streams,
                                  {**self._options, **options, "session": self.name})

    def close(self) -> None:
        try:
            own = (self._token.id, self.name)
            for run in program.call(self._token.text, "ps")["runs"]:
                if (run["token"], run.get("session")) == own and not run["command"]:
                    program.call(self._token.text, "kill", run["id"])
        except WritError as problem:
            if not problem.token_is_dead and problem.code != "not_found":
                raise

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
