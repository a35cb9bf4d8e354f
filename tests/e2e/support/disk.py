"""A disk that fails at the step that a test chooses: a write, a truncation, a rename or a sync.

    for step in disk.steps(stride=5):
        with disk.failing(FULL, step):
            ...

The programs have no part in it: disk_shim.c is preloaded into those that are given `disk.env`.
"""
import contextlib
import errno
import itertools
import os
from typing import NamedTuple

from shims import preload

EVERY_STEP = bool(os.environ.get("WRIT_TEST_EVERY_STEP"))
STEPS, FIRST, LAST, ERROR, SYNCS_ONLY = range(5)  # struct plan
NEVER = 2**62


class Fault(NamedTuple):
    name: str
    error: int  # 0 kills the process
    lasts: bool = False
    syncs_only: bool = False


FULL = Fault("a full disk", errno.ENOSPC, lasts=True)
GLITCH = Fault("one I/O error", errno.EIO)
NO_SYNC = Fault("failing syncs", errno.EIO, lasts=True, syncs_only=True)
CRASH = Fault("a kill", 0)

# How an error names its cause: in the C library's words, SQLite's or git's.
CAUSES = "No space left|Input/output error|disk is full|disk I/O error|Out of diskspace"


class Disk:
    def __init__(self, test):
        self.env, self.plan = preload(test, "disk_shim.c", "TEST_DISK_PLAN", 5)
        self.struck = False
        self.strikes = 0

    @contextlib.contextmanager
    def failing(self, fault=FULL, step=1):
        """Afterwards `struck` says whether the programs came as far as that step."""
        self.plan[ERROR], self.plan[SYNCS_ONLY] = fault.error, fault.syncs_only
        self.plan[STEPS], self.plan[FIRST] = 0, step
        self.plan[LAST] = NEVER if fault.lasts else step
        try:
            yield
        finally:
            self.plan[LAST] = 0
            self.struck = self.plan[STEPS] >= step
            self.strikes += self.struck

    def steps(self, stride):
        """Until one is not reached. Without WRIT_TEST_EVERY_STEP, only one in `stride`."""
        for step in itertools.count(1, 1 if EVERY_STEP else stride):
            yield step
            if not self.struck:
                assert step > 1, "nothing was written, or the shim is not loaded"
                return
