"""Each wall around the worktree's files on its own, where another would hide its loss."""
import json
import shlex
import tempfile
from pathlib import Path

from files_harness import FilesTest
from harness import write

RENAME = "python3 -c 'import os, sys; os.rename(*sys.argv[1:])'"

# The guard does not know a longer `struct open_how`, and leaves the call to the kernel.
WRITE_UNJUDGED = "python3 -c " + shlex.quote("""
import ctypes, os, struct, sys
how = struct.pack("4Q", os.O_WRONLY | os.O_TRUNC, 0, 0, 0)
sys.exit(ctypes.CDLL(None).syscall(437, -100, sys.argv[1].encode(), how, ctypes.c_size_t(32)) < 0)
""")

# Holds the one seccomp listener that the kernel allows, as some containers do.
BELOW_A_LISTENER = """
import ctypes, struct, subprocess, sys
libc = ctypes.CDLL(None)
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7fff0000))
seccomp = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(b"seccomp")
assert libc.prctl(38, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
assert libc.syscall(seccomp, 1, 8, struct.pack("HP", 1, ctypes.addressof(allow))) >= 0
sys.exit(subprocess.call(sys.argv[1:]))
"""


class FileWalls(FilesTest):
    def assert_only_the_guard_writes(self, private):
        token = self.worker()
        self.sh(token, f"touch {private} && {WRITE_UNJUDGED} {private}")
        self.sh(token, f"{WRITE_UNJUDGED} README.md", status=1)
        self.assertEqual((self.worktree("w") / "README.md").read_text(), "readme\n")
        self.sh(token, "echo judged > README.md")

    def test_the_private_home_around_a_worktree_gives_no_write_there(self):
        self.assert_only_the_guard_writes("/tmp/file")

    def test_the_private_tmp_around_a_worktree_gives_no_write_there(self):
        directory = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/tmp")))
        self.repo = self.make_repo(directory.resolve() / "project")
        self.assert_only_the_guard_writes("~/file")

    def assert_needs_the_right(self, line):
        self.plant({"src/a.lock": "mine"})
        self.sh(self.worker("--deny", "write:**/*.lock"), line, status=1)
        self.assertEqual(self.text("src/a.lock"), "mine")
        self.sh(self.worker(), line)

    def test_a_write_is_judged(self):
        self.assert_needs_the_right("echo x | tee -a src/a.lock")

    def test_a_removal_is_judged(self):
        self.assert_needs_the_right("rm src/a.lock")

    def test_a_change_of_mode_is_judged(self):
        self.assert_needs_the_right("chmod 700 src/a.lock")

    def test_a_renames_source_is_judged(self):
        self.assert_needs_the_right(f"{RENAME} src/a.lock free")

    def test_a_renames_target_is_judged(self):
        self.assert_needs_the_right(f"{RENAME} README.md src/a.lock")

    def test_a_links_source_is_judged(self):
        self.assert_needs_the_right("ln src/a.lock free")

    def test_the_old_names_below_a_renamed_directory_are_judged(self):
        self.plant({"deploy/prod.yml": "mine"})
        line = f"{RENAME} deploy free"
        refused = self.sh(self.worker("--deny", "write:deploy/prod.yml"), line, status=1)
        self.assertIn('refused: write "deploy/prod.yml"', refused.stderr)
        self.sh(self.worker(), line)

    def test_a_directory_with_a_denied_file_is_not_closed(self):
        self.assert_needs_the_right("chmod 0 src && chmod 755 src")

    def test_a_directory_that_a_run_closed_is_open_after_it(self):
        self.sh(self.worker(), "chmod 0 src/web && ! ls src/web")
        self.assertEqual(self.text("src/web/web.js"), "web\n")

    def test_no_link_is_made_on_the_way_to_a_denied_path(self):
        line = "ln -s src deploy"
        self.sh(self.worker("--deny", "write:deploy/prod.yml"), line, status=1)
        self.sh(self.worker(), line)

    def test_a_link_on_the_way_to_a_denied_path_stays(self):
        self.plant({"real/prod.yml": "mine"})
        (self.root / "deploy").symlink_to("real")
        self.sh(self.worker("--deny", "write:deploy/prod.yml"), "rm deploy", status=1)
        self.sh(self.worker(), "rm deploy")

    def test_nothing_is_added_to_the_users_nested_repository(self):
        self.plant({})
        self.make_repo(self.root / "theirs")
        self.assert_held(self.worker(), "touch theirs/.git/hooks/new", "rm theirs/.git/HEAD")

    def test_only_the_users_ignore_file_makes_a_dependency_folder(self):
        self.commit({"go.mod": ""})
        write(self.repo / "vendor/.env", "canary")
        token = self.mint("worker")
        self.sh(token, "echo vendor > .gitignore")
        self.sh(token, "cat vendor/.env", status=1)
        write(self.repo / "saved", "vendor\n").replace(self.repo / ".gitignore")
        self.assertEqual(self.sh(token, "cat vendor/.env").stdout, "canary")

    def test_only_the_main_checkouts_ignore_file_makes_a_dependency_folder(self):
        self.commit({"go.mod": ""})
        self.plant({"vendor/.env": "canary"})
        token = self.worker()
        self.sh(token, "echo vendor > .gitignore")
        self.sh(token, "cat vendor/.env", status=1)
        write(self.repo / ".gitignore", "vendor\n")
        self.assertEqual(self.sh(token, "cat vendor/.env").stdout, "canary")

    def test_only_the_users_mark_makes_an_environment(self):
        token = self.worker()
        self.sh(token, "mkdir venv && touch venv/pyvenv.cfg")
        self.plant({"venv/.env": "canary"})
        self.sh(token, "cat venv/.env", status=1)
        write(self.root / "saved", "mine").replace(self.root / "venv/pyvenv.cfg")
        self.assertEqual(self.sh(token, "cat venv/.env").stdout, "canary")

    def test_a_frozen_file_gets_no_content_but_the_bases(self):
        both, bases = ".vscode/settings.json", ".vscode/tasks.json"
        self.commit({both: "1\n2\n3\n4\n", bases: "old"})
        self.plant({})
        self.commit({both: "own\n2\n3\n4\n"}, cwd=self.root)
        self.commit({both: "1\n2\n3\nbase\n", bases: "new"})
        self.sh(self.worker(), "git merge -q main")
        self.assertEqual(self.git("show", f"writ/w:{both}"), "own\n2\n3\nbase")
        self.assertEqual((self.text(both), self.text(bases)), ("own\n2\n3\n4\n", "new"))


class WithoutTheGuard(FilesTest):
    """Where no guard can listen, the mounts alone keep the denies."""

    def attempt(self, token, line, status):
        self.execute("python3", "-c", BELOW_A_LISTENER, "writ", "run", "--report", self.report,
                     "-c", line, token=token, status=status)
        self.assertEqual(json.loads(self.report.read_text())["file_guard"], "mounts")

    def test_a_denied_file_is_mounted_read_only(self):
        line = "echo x | tee README.md"
        self.attempt(self.worker("--deny", "write:README.md"), line, 1)
        self.attempt(self.worker(), line, 0)

    def test_the_directories_above_a_denied_file_stay(self):
        line = f"{RENAME} src free"
        self.attempt(self.worker("--deny", "read:src/api/api.c"), line, 1)
        self.attempt(self.worker(), line, 0)
