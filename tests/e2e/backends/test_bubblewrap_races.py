"""bwrap mounts by path, and a live command can swap a path while the next sandbox is made."""
import shutil
import unittest

from harness import unread, write
from net_harness import NetTest, mount_over

# Stands in for bwrap, and runs the real one without one mount, as if that had gone astray.
STRAY = """#!/usr/bin/python3
import os, sys
options = os.pread(int(sys.argv[2]), 1 << 20, 0)
path = open("%s/astray", "rb").read()
options = options.replace(b"--ro-bind\\0" + (path + b"\\0") * 2, b"")
os.ftruncate(int(sys.argv[2]), os.pwrite(int(sys.argv[2]), options, 0))
os.execv("%s/bwrap", sys.argv)
"""


@unittest.skipUnless(shutil.which("bwrap"), "bubblewrap is not installed")
class RacesTest(NetTest):
    BACKEND = "bubblewrap"

    def test_a_read_only_mount_that_lands_elsewhere_stops_the_run(self):
        kept = write(self.scratch / "out/kept/file", "data").parent
        program = shutil.which("bwrap")
        shutil.copy(program, self.scratch)
        mount_over(program, write(self.scratch / "stray", STRAY % ((self.scratch,) * 2), 0o755))
        token = self.mint("worker", "--allow", f"write:{kept.parent}", "--deny", f"write:{kept}")
        line = f"touch {kept}/new || echo held"
        write(self.scratch / "astray", "/none")
        self.assertEqual(self.sh(token, unread(line)).stdout, "held\n")
        write(self.scratch / "astray", str(kept))
        self.assertIn("changed while", self.sh(token, unread(line), status=125).stderr)
