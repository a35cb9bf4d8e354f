"""What was stored with each release still opens, and what was written against it still runs."""
import gzip

from clock import Clock
from compat_harness import RELEASES, CompatTest
from upstream import start_upstream

YEAR_S = 366 * 86400


class Release:
    def open_home(self, seconds_later):
        self.execute("tar", "-xzf", self.FOLDER / "home.tar.gz", "-C", self.home, cwd=self.home)
        stored_at = int((self.home / "stored-at").read_text())
        self.env.update(Clock(self, at=stored_at + seconds_later).env)

    def test_its_script_runs_on_its_home(self):
        self.open_home(60)
        upstream = start_upstream(self, address=("127.0.0.1", 8080))
        self.execute("bash", self.FOLDER / "use.sh")
        self.assertEqual([(each.path, each.headers["Authorization"]) for each in upstream.requests],
                         [("/v1/echo", "Bearer key-of-the-mock")])

    def test_its_home_opens_years_later(self):
        self.open_home(5 * YEAR_S)
        self.writ("audit", "verify", "--checkpoint", self.home / "audit.checkpoint")
        self.writ("verify", "main..writ/api")
        refusal = self.writ_json("whoami", "--token-file", self.home / "api.jwt", status=1)
        self.assertEqual(refusal["error"], "expired")
        self.sh(self.mint("later", "--worktree", "draft"), "git log idea | grep 'A private idea'")

    def test_none_of_its_names_is_gone(self):
        self.repo.mkdir()
        names = gzip.decompress((self.FOLDER / "names.txt.gz").read_bytes()).decode().splitlines()
        self.assertIn("writ run --worktree", names)
        self.assertEqual(set(names) - self.names(), set())


class Release_0_1_0(Release, CompatTest):
    FOLDER = RELEASES / "0.1.0"


class Release_0_2_0(Release, CompatTest):
    FOLDER = RELEASES / "0.2.0"
