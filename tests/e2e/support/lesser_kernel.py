"""Runs `writ` on a kernel that seems to lack something; lesser_kernel.c says what it can hide."""
import ctypes
import functools
from pathlib import Path

ABI = ctypes.CDLL(None).syscall(444, 0, 0, 1)  # landlock_create_ruleset, asked for its version
NO_LANDLOCK = "landlock_create_ruleset"


class OnLesserKernel:
    """Each `writ run` and `writ doctor` lacks what `self.lacks` names."""

    lacks = ""

    @functools.cached_property
    def hider(self):
        program, source = self.scratch / "lesser_kernel", Path(__file__).with_suffix(".c")
        self.execute("cc", "-D_GNU_SOURCE", "-o", program, source, "-lseccomp")
        return program

    def spawn(self, *command, env=None, **options):
        if self.lacks and command[:2] in (("writ", "run"), ("writ", "doctor")):
            if self.BACKEND and command[1] == "run" and "--backend" not in command:
                command = (*command[:2], "--backend", self.BACKEND, *command[2:])
            command = (self.hider, *self.lacks.split(), "--", *command)
            # The leak checker would have to trace what is traced already.
            env = {"ASAN_OPTIONS": self.env["ASAN_OPTIONS"] + ":detect_leaks=0", **(env or {})}
        return super().spawn(*command, env=env, **options)
