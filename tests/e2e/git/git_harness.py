"""What the git tests share. Each runs on the system's git, and again on a current one."""
import os
import shlex
import shutil
from pathlib import Path

from harness import UNCHECKED, WritTest, write

CURRENT_GIT = os.environ.get("WRIT_TEST_CURRENT_GIT")


class GitTest(WritTest):
    """`self.token` may do anything in the worktree `w`, which is at `self.tree`."""

    MINT_FLAGS = ()

    def setUp(self):
        super().setUp()
        self.tree = self.worktree("w")
        self.token = self.mint("worker", "--worktree", "w")

    def mint(self, actor, *flags, **options):
        return super().mint(actor, *flags, *self.MINT_FLAGS, **options)

    def owner(self, *paths):
        """A token for `w` that may commit only these paths."""
        flags = [word for path in paths for word in ("--only", f"commit:{path}")]
        return self.mint("owner", "--worktree", "w", *flags)

    def main_checkout_token(self, *flags, **options):
        """Puts the main checkout on a branch that may be published."""
        self.git("switch", "-qc", "writ/here", **options)
        return self.mint("here", *flags, **options)

    def quietly(self, line, token=None, **options):
        """Runs a line that must succeed with nothing on standard error, and gives its output."""
        result = self.sh(token or self.token, f"set -e; {line}", **options)
        self.assertEqual(result.stderr, "", line)
        return result.stdout.rstrip("\n")

    def run_line(self, line, token=None, **options):
        return self.sh(token or self.token, f"set -e; {line}", **options).stdout.rstrip("\n")

    def refused(self, line, token=None, **options):
        """Runs a line whose commits publishing itself must refuse, and gives standard error."""
        before = self.git("for-each-ref", "refs/heads", **options)
        result = self.sh(token or self.token, f"set -e; {UNCHECKED}{line}", status=123, **options)
        self.assertNotIn("this commit was not made", result.stderr)
        self.assertEqual(self.git("for-each-ref", "refs/heads", **options), before)
        return result.stderr

    def begin(self, token=None):
        """Starts a shell in the sandbox, for `say` to talk to."""
        return self.start(token or self.token, "echo ready; exec sh")

    def say(self, shell, line):
        """Has a live shell run the line, and gives its output as one line."""
        shell.stdin.write(f'out=$(set -e; {line}); echo "$?:"$out\n')
        shell.stdin.flush()
        status, _, output = self.read_line(shell.stdout).partition(":")
        self.assertEqual(status, "0", line)
        return output

    def subjects(self, revisions="main..writ/w", **options):
        return self.git("log", "--format=%s", revisions, **options).splitlines()

    def assert_clean(self, tree=None):
        self.assertEqual(self.git("status", "--porcelain", cwd=tree or self.tree), "")

    def assert_sound(self, **options):
        self.git("fsck", "--strict", "--no-dangling", **options)

    def prune_everything(self):
        self.git("reflog", "expire", "--expire=now", "--all")
        self.git("gc", "-q", "--prune=now")

    def wrap_git(self, script):
        """The environment in which `script` runs before each git that Writ starts on the host."""
        real = shutil.which("git", path=self.env["PATH"])
        # One that is started ahead of need has a socket, and takes its turn when that has ended.
        script = ('if [ -S /dev/stdin ]; then\n'
                  f'input=$(mktemp -p {self.scratch}); cat > $input; exec < $input\nfi\n{script}')
        # A sandbox has neither the scratch home's config nor, perhaps, the real git.
        body = f'#!/bin/sh\nif [ -f {self.home}/.gitconfig ]; then\n{script}\nfi\n'
        body += f'[ -x {real} ] && exec {real} "$@"\nexec /usr/bin/git "$@"\n'
        wrapper = write(self.scratch / "wrapper/bin/git", body, 0o755)
        return {"PATH": f"{wrapper.parent}:{self.env['PATH']}"}


def change(path, text, message=None):
    """A shell line that appends to a file and commits it."""
    path = shlex.quote(path)
    return (f"mkdir -p \"$(dirname {path})\"; echo {text} >> {path}; git add -f {path}; "
            f"git commit -qm {message or text}")


def plant(path, text):
    """A shell line that commits a file without writing it."""
    return (f"git update-index --add --cacheinfo 100644,$(echo {text} | git hash-object -w --stdin)"
            f",{path}; git commit -qm Planted")


class CurrentGit:
    """Put before a GitTest class to run its tests on the git in $WRIT_TEST_CURRENT_GIT."""

    MINT_FLAGS = ("--allow", f"read:{Path(CURRENT_GIT).parent}/**") if CURRENT_GIT else ()

    def setUp(self):
        if not CURRENT_GIT:
            self.skipTest("WRIT_TEST_CURRENT_GIT names no directory with a current git")
        super().setUp()

    def make_repo(self, *arguments):
        if not self.env["PATH"].startswith(CURRENT_GIT):
            self.env["PATH"] = f"{CURRENT_GIT}:{self.env['PATH']}"
        return super().make_repo(*arguments)
