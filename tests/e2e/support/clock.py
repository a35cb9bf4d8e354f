"""A clock that a test moves while the programs under it run. The machine's own is not touched.

    clock = Clock(self)
    self.env.update(clock.env)    # for every program from now on; or self.serve(env=clock.env)
    clock.move(-3600)

The programs have no part in it: clock_shim.c is preloaded into them. It does not reach into a
sandbox, and the times of files stay real.
"""
import time

from shims import preload

STOPPED, WALL_NS, SLEPT_NS = range(3)  # struct dial
NS_PER_S = 10**9


class Clock:
    """Starts at the Unix time `at`, or now. A `stopped` one moves only when it is told to."""

    def __init__(self, test, at=None, stopped=False):
        self.env, self.dial = preload(test, "clock_shim.c", "TEST_CLOCK_DIAL", 3)
        self.dial[STOPPED] = stopped
        self.set(time.time() if at is None else at)

    def origin_ns(self):
        return 0 if self.dial[STOPPED] else time.time_ns()

    def now(self):
        return (self.origin_ns() + self.dial[WALL_NS]) / NS_PER_S

    def set(self, unix_s):
        self.dial[WALL_NS] = round(unix_s * NS_PER_S) - self.origin_ns()

    def move(self, seconds):
        """Steps the wall clock alone, forwards or backwards, as an admin or NTP would."""
        self.dial[WALL_NS] += round(seconds * NS_PER_S)

    def suspend(self, seconds):
        """As if the machine had slept: CLOCK_BOOTTIME moves too, and CLOCK_MONOTONIC does not."""
        self.dial[SLEPT_NS] += round(seconds * NS_PER_S)
        self.move(seconds)
