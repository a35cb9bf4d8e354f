from .report import Report


class WritError(Exception):
    """`code` is one of the API's error codes. The message says what happened and what to do."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return self.message

    @property
    def token_is_dead(self) -> bool:
        return self.code in ("revoked", "expired")


class Denied(WritError):
    """`require` or a guard did not let an action pass."""


class RunFailed(WritError):
    """`code` is the report's outcome."""

    report: Report


class PublishRefused(RunFailed):
    """The run made or tried a commit that is not on its branch."""
