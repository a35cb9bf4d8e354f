"""For `make freeze`: runs this version's store.sh, and saves the result in WRIT_TEST_FREEZE_TO."""
import gzip
import os
from pathlib import Path

from compat_harness import RELEASES, CompatTest


class Freeze(CompatTest):
    def test_freeze(self):
        out = Path(os.environ["WRIT_TEST_FREEZE_TO"])
        self.make_repo(self.repo, "--template=")
        self.execute("bash", RELEASES / self.writ_json("--version")["version"] / "store.sh")
        # A mark named `unwritten` goes after a minute, and would void its snapshot on a later boot.
        self.execute("tar", "-czf", out / "home.tar.gz", "-C", self.home, "--owner=0", "--group=0",
                     "--numeric-owner", "--sort=name", "--exclude=writd.log",
                     "--exclude=unwritten", ".")
        names = "".join(f"{name}\n" for name in sorted(self.names()))
        (out / "names.txt.gz").write_bytes(gzip.compress(names.encode(), mtime=0))
