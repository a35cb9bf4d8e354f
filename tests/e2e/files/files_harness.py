"""For tests of the file guard: a worker's worktree with the user's own files in it."""
import json
import os
import shutil
import stat
import unittest
from pathlib import Path

from conformance import Trials
from harness import WritTest
from processes import children


def describe(path):
    """All that a change to the file could alter."""
    status = path.lstat()
    content = (
        os.readlink(path) if path.is_symlink()
        else path.read_bytes() if stat.S_ISREG(status.st_mode) else None
    )
    return stat.filemode(status.st_mode), content


def all_below(root):
    """Paths from the root, with no link followed, and without git's."""
    return sorted(
        str(Path(directory, name).relative_to(root))
        for directory, folders, files in os.walk(root)
        for name in folders + files
        if Path(directory, name) != root / ".git"
    )


class FilesTest(Trials, WritTest):
    BACKEND = "native"

    def setUp(self):
        super().setUp()
        self.root = self.worktree("w")
        self.report = self.scratch / "report.json"

    def denials(self):
        return [
            f"{denial['action']}:{denial['resource']}"
            for denial in json.loads(self.report.read_text())["denials"]
        ]

    def text(self, name):
        return (self.root / name).read_text()

    def guard_of(self, front):
        (supervisor,) = children(front.pid)
        return self.wait_until(
            lambda: [
                pid
                for pid in children(supervisor)
                if Path(f"/proc/{pid}/comm").read_text() in ("file-guard\n", "sandbox-warden\n")
            ],
            "the guard has started",
        )[0]


@unittest.skipUnless(shutil.which("bwrap"), "bubblewrap is not installed")
class OnBubblewrap:
    BACKEND = "bubblewrap"


class OnLandlock:
    BACKEND = "landlock"
