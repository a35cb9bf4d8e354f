"""Tests that must hold in either kind of checkout, on several backends and with either git."""
import shutil

from git_harness import CurrentGit, GitTest


class PlacedTest(GitTest):
    """`self.token` works at `self.tree` on `self.branch`, and main is checked out at `self.base`.

    As it stands it runs in a linked worktree on the default backend; see `variants`.
    """

    IN_MAIN_CHECKOUT = False

    def setUp(self):
        if self.BACKEND == "bubblewrap" and not shutil.which("bwrap"):
            self.skipTest("bubblewrap is not installed")
        super().setUp()
        if self.IN_MAIN_CHECKOUT:
            self.token = self.main_checkout_token()
            self.tree, self.base, self.branch = self.repo, self.home / "base", "writ/here"
            self.git("worktree", "add", "-q", self.base, "main")
        else:
            self.base, self.branch = self.repo, "writ/w"
            self.quietly("true")

    def mint(self, actor, *flags, **options):
        allowed = ("--allow", f"sandbox:{self.BACKEND}") if self.BACKEND else ()
        return super().mint(actor, *flags, *allowed, **options)

    def share(self, files):
        """Gives main and the worker's branch these files, before the worker has committed."""
        self.commit(files, "Shared", cwd=self.base)
        self.git("merge", "-q", "--ff-only", "main", cwd=self.tree)

    def published(self, path):
        return self.git("show", f"{self.branch}:{path}")

    def own_paths(self):
        return self.git("diff", "--name-only", f"main...{self.branch}").split()

    def assert_clean_on_both_sides(self):
        self.assert_clean()
        self.assertEqual(self.quietly("git status --porcelain"), "")

    def require_private_layer(self):
        if self.BACKEND == "landlock":
            self.skipTest("landlock has no private layer")


def variants(test):
    """More classes for a PlacedTest, by name. Any two of place, backend and git meet in one."""
    here, bubblewrap = {"IN_MAIN_CHECKOUT": True}, {"BACKEND": "bubblewrap"}
    table = {
        "InMainCheckoutOnCurrentGit": ((CurrentGit,), here),
        "InMainCheckoutOnBubblewrap": ((), {**here, **bubblewrap}),
        "OnBubblewrapAndCurrentGit": ((CurrentGit,), bubblewrap),
        "OnLandlock": ((), {"BACKEND": "landlock"}),
        "OnLandlockAndCurrentGit": ((CurrentGit,), {"BACKEND": "landlock"}),
    }
    return {test.__name__ + name: type(test.__name__ + name, (*mixins, test),
                                       {"__module__": test.__module__, **settings})
            for name, (mixins, settings) in table.items()}
