"""Scoped tokens, sandboxed runs and checks. It needs `writ` in PATH; see docs/guide/packages.md."""
from .approvals import Answer, Approval
from .errors import Denied, PublishRefused, RunFailed, WritError
from .options import MintOptions, RunOptions
from .report import Denial, Publish, Report
from .runs import Run, Session
from .tokens import Decision, ScopedToken, Token, mint

__all__ = [
    "Answer", "Approval", "Decision", "Denial", "Denied", "MintOptions", "Publish",
    "PublishRefused", "Report", "Run", "RunFailed", "RunOptions", "ScopedToken", "Session",
    "Token", "WritError", "mint",
]
