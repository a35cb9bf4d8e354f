"""Dependency folders in a new worktree: copy-on-write, and like plain directories."""
import fcntl
import os
import shutil
import signal
import unittest
from pathlib import Path

from files_harness import OnBubblewrap, OnLandlock
from harness import write
from lesser_kernel import ABI
from workspace_harness import WorkspaceTest, contents

READ = "cat node_modules/p1/lib/index.js"
RENAME = "python3 -c \"import os; os.rename('%s', '%s')\""


class AnyBackend(WorkspaceTest):
    def test_a_worker_has_them_and_its_changes_stay_its_own(self):
        before = contents(self.repo)
        worker = self.worker()
        self.assertEqual(self.out(worker, READ), "package 1\n")
        self.out(worker, "cd node_modules; echo mine > p1/lib/index.js; rm -r p2; mv p3 moved")
        self.assertEqual(self.out(worker, f"{READ}; cd node_modules; ! ls p2 p3; cat moved/lib/*"),
                         "mine\npackage 3\n")
        self.assertEqual(self.out(self.worker_in("other"), f"{READ}; ls node_modules/p2"),
                         "package 1\nlib\n")
        self.assertEqual(contents(self.repo), before)
        self.assertEqual(self.out(worker, "git status --short"), "")
        self.assertEqual(self.is_copy(), self.BACKEND == "landlock" or hasattr(self, "AS_ROOT"))

    def test_a_folder_that_was_removed_stays_away(self):
        worker = self.worker()
        self.out(worker, "rm -rf node_modules; ! test -e node_modules")
        write(self.repo / "new.local", "so that the main checkout is looked at again")
        self.out(worker, "! test -e node_modules && mkdir node_modules && touch node_modules/a")
        self.assertEqual(self.out(worker, "ls node_modules"), "a\n")


class AnyOnBubblewrap(OnBubblewrap, AnyBackend):
    pass


class AnyOnLandlock(OnLandlock, AnyBackend):
    pass


@unittest.skipUnless(os.geteuid() == 0, "only root can mount a file system")
class StateWithoutOverlays(AnyBackend):
    """Ramfs has no attributes, and is not the worktree's file system."""
    AS_ROOT = True

    def setUp(self):
        super().setUp()
        self.writ_home.mkdir(parents=True)
        self.execute("mount", "-t", "ramfs", "-o", "mode=700", "none", self.writ_home)
        self.addCleanup(self.execute, "umount", "--lazy", self.writ_home)
        self.addCleanup(self.stop_server)


class Snapshots(WorkspaceTest):
    def test_a_reinstall_reaches_new_worktrees_alone(self):
        worker = self.worker()
        self.out(worker, "true")
        self.out(self.worker_in("second"), "true")
        self.assertEqual(len(self.snapshots()), 1)
        write(self.repo / "node_modules/p1/lib/index.js", "patched in place\n")
        self.assertEqual(self.out(self.worker_in("third"), READ), "patched in place\n")
        shutil.rmtree(self.repo / "node_modules")
        self.assertEqual(self.out(worker, READ), "package 1\n")

    def test_an_edit_that_a_quick_look_misses_is_found_for_the_next_worktree(self):
        folder = self.repo / "node_modules"
        for number in range(2100):
            os.link(folder / "p0/lib/index.js", folder / str(number))
        self.out(self.worker(), "true")
        write(self.repo / "node_modules/p1/lib/index.js", "patched in place\n")
        self.out(self.worker_in("second"), "true")
        self.wait_until(lambda: (self.snapshots()[0] / "stale").exists(), "it is noticed")
        self.assertEqual(self.out(self.worker_in("third"), READ), "patched in place\n")

    def test_running_tests_in_the_main_checkout_needs_no_new_snapshot(self):
        self.out(self.worker(), "true")
        write(self.repo / "node_modules/.cache/babel/x", "x")
        self.out(self.worker_in("second"), "true")
        self.assertEqual(len(self.snapshots()), 1)

    def test_one_that_a_crash_may_have_cut_short_is_not_used_again(self):
        self.out(self.worker(), "true")
        (snapshot,) = self.snapshots()
        write(snapshot / "tree/p1/lib/index.js", "")
        (snapshot / "unwritten").unlink()
        (snapshot / "unwritten").symlink_to("an earlier boot")
        self.assertEqual(self.out(self.worker_in("second"), READ), "package 1\n")

    def test_a_worktree_whose_snapshot_was_deleted_gets_a_new_one(self):
        self.out(self.worker(), "touch node_modules/new")
        shutil.rmtree(self.writ_home / "shared")
        self.assertEqual(self.out(self.worker(), READ), "package 1\n")

    def test_the_user_can_remove_writs_state(self):
        self.out(self.worker(), "true")
        self.stop_server()
        self.execute("rm", "-r", self.writ_home / "worktrees", input="")

    def test_a_later_install_reaches_a_worktree_that_has_none(self):
        self.commit({"web/package.json": "{}"})
        worker = self.worker()
        self.out(worker, "! test -e web/node_modules")
        self.install("web/node_modules")
        self.assertEqual(self.out(worker, f"cd web; {READ}"), "package 1\n")

    def test_a_package_that_comes_with_a_merge_gets_its_folder(self):
        worker = self.worker()
        self.out(worker, "true")
        self.commit({"packages/new/package.json": "{}"})
        self.install("packages/new/node_modules")
        self.out(worker, "git merge -q main")
        self.assertEqual(self.out(worker, f"cd packages/new; {READ}"), "package 1\n")

    def test_a_wait_for_another_runs_copy_can_be_interrupted(self):
        self.out(self.worker_in("first"), "true")
        with (self.snapshots()[0].parent / "lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            front = self.spawn("writ", "run", "true", token=self.worker())
            self.wait_until((self.root / "README.md").exists, "it has begun")
            front.send_signal(signal.SIGINT)
            self.assertIn("interrupted", self.finish(front, None).stderr)
        self.assertEqual(self.out(self.worker(), READ), "package 1\n")

    def test_the_worktrees_own_folder_is_left_alone(self):
        self.git("worktree", "add", "-q", "-b", "writ/w", self.root)
        write(self.root / "node_modules/own", "own")
        self.assertEqual(self.out(self.worker(), "ls node_modules"), "own\n")

    def test_an_install_on_the_host_wins_and_its_litter_does_not(self):
        worker = self.worker()
        self.out(worker, "true")
        self.assertFalse((self.root / "node_modules").exists())
        write(self.root / "node_modules/.cache/x", "x")
        self.assertEqual(self.out(worker, READ), "package 1\n")
        self.assertFalse((self.root / "node_modules").exists())
        write(self.root / "node_modules/own", "own")
        self.assertEqual(self.out(worker, "ls node_modules"), "own\n")

    def test_worktree_add_takes_the_snapshot_ahead(self):
        self.writ("worktree", "add", "w")
        shutil.rmtree(self.repo / "node_modules")
        self.assertEqual(self.out(self.worker(), READ), "package 1\n")

    def test_gc_removes_a_snapshot_once_no_worktree_has_it(self):
        worker = self.worker()
        self.out(worker, "true")
        write(self.repo / "node_modules/new", "new")
        self.out(self.worker_in("second"), "true")
        self.writ("gc")
        self.assertEqual(self.out(worker, READ), "package 1\n")
        self.writ("worktree", "rm", "w")
        self.writ("worktree", "rm", "second")
        self.writ("gc")
        (newest,) = self.snapshots()
        os.utime(newest, (0, 0))
        self.writ("gc")
        self.assertEqual(self.snapshots(), [])


class LikeADirectory(WorkspaceTest):
    def test_random_calls_end_as_they_do_outside(self):
        program = shutil.copy(Path(__file__).parents[1] / "support/file_chaos.py", self.scratch)
        names = ["a", "a/b", "node_modules", "node_modules/new", "node_modules/p1/lib/index.js"]
        names += [f"node_modules/p{number}{rest}" for number in range(3) for rest in ("", "/lib")]
        for seed in range(3):
            outside = self.scratch / f"outside{seed}"
            self.install("node_modules", outside)
            line = (f"WRIT_TEST_CALLS=plain python3 {program} {seed} 600 {' '.join(names)}; "
                    "find a node_modules -printf '%p %y %m\\n' 2>&- | sort")
            worker = self.worker_in(f"w{seed}", "--allow", f"read:{program}")
            self.assertEqual(self.out(worker, line).splitlines(),
                             self.execute("sh", "-c", line, cwd=outside).stdout.splitlines())

    def test_a_folder_keeps_its_files_when_it_or_its_parent_is_renamed(self):
        self.commit({"web/package.json": "{}"})
        self.install("web/node_modules")
        worker = self.worker()
        self.out(worker, "git mv web app && mv node_modules old && mkdir node_modules")
        self.assertEqual(self.out(worker, f"ls node_modules; cat old/p2/lib/*; cd app; {READ}"),
                         "package 2\npackage 1\n")

    def test_a_rename_takes_closed_directories_along_or_changes_nothing(self):
        (self.repo / "node_modules/p1/lib").chmod(0o555)
        line = (f"{RENAME % ('node_modules/p1', 'node_modules/q')}; stat -c %a node_modules/q/lib; "
                f"mkfifo pipe; ! {RENAME % ('pipe', 'node_modules/q/lib/index.js')} && "
                "cat node_modules/q/lib/index.js; ! test -e node_modules/p1")
        self.assertEqual(self.out(self.worker(), line), "555\npackage 1\n")

    def test_git_clean_removes_it(self):
        self.assertEqual(self.out(self.worker(), "git clean -fdxq; ! test -e node_modules"), "")

    def test_two_runs_see_one_folder(self):
        worker = self.worker()
        first = self.start(worker, f"echo first > node_modules/a; echo ready; read x; {READ}; "
                                   "echo again > node_modules/p2/lib/index.js; read x; ls -d node*")
        second = "cat node_modules/a; echo second > node_modules/p1/lib/index.js"
        self.assertEqual(self.out(worker, second), "first\n")
        print(file=first.stdin, flush=True)
        self.assertEqual(self.read_line(first.stdout), "second")
        self.wait_until(lambda: "again" in self.out(worker, "cat node_modules/p2/lib/*"), "written")
        self.out(worker, "rm -r node_modules")
        self.finish(first, 2, input="\n")

    def test_a_run_that_is_killed_leaves_it_whole(self):
        worker = self.worker()
        front = self.start(worker, "echo kept > node_modules/a; echo ready; read x")
        supervisor = int(Path(f"/proc/{self.guard_of(front)}/stat").read_text().split()[3])
        os.kill(supervisor, 9)
        self.finish(front, 124)
        self.assertEqual(self.out(worker, f"cat node_modules/a; {READ}"), "kept\npackage 1\n")

    @unittest.skipIf(ABI < 6, "the landlock backend needs Linux 6.12")
    def test_another_backend_gets_a_copy_with_the_workers_changes(self):
        worker = self.mint("w", "--worktree", "w", "--allow", "sandbox:landlock")
        first = self.start(worker, "cd node_modules; echo mine > p1/lib/index.js; rm -r p2; "
                                   "echo ready; read x", "--backend", "native")
        refusal = self.sh(worker, READ, "--backend", "landlock", status=125)
        self.assertIn("another run is live in the worktree", refusal.stderr)
        self.finish(first, input="\n")
        line = f"{READ}; ! test -e node_modules/p2"
        self.assertEqual(self.sh(worker, line, "--backend", "landlock").stdout, "mine\n")
        self.assertEqual(self.out(worker, line), "mine\n")


class Rights(WorkspaceTest):
    def test_a_deny_of_reading_holds_in_it(self):
        self.assertEqual(self.out(self.worker(), READ), "package 1\n")
        strict = self.worker("--deny", "read:**/p1/lib/*.js")
        self.assertEqual(self.out(strict, f"! {READ} && cat node_modules/p2/lib/*"), "package 2\n")

    def test_a_folder_that_is_denied_whole_is_not_mounted(self):
        self.assertEqual(self.out(self.worker("--deny", "read:node_modules"), f"! {READ}"), "")
        self.assertEqual(self.out(self.worker(), READ), "package 1\n")
        self.assertFalse(self.is_copy())

    def test_a_deny_of_writing_holds_in_it(self):
        self.out(self.worker(), "cd node_modules; mkdir -p own/lib; echo x > own/lib/index.js")
        lines = ["echo x > node_modules/p1/lib/index.js", "mv node_modules/p1 node_modules/q",
                 "mv node_modules/own node_modules/r", "mv node_modules old"]
        strict = self.worker("--deny", "write:node_modules/{p1,own}/lib/index.js")
        self.assertEqual(self.succeeding(strict, lines), [])
        self.assertEqual(self.out(strict, f"{READ} node_modules/own/lib/*"), "package 1\nx\n")
        self.out(self.worker(), "echo x > node_modules/p1/lib/index.js; mv node_modules/own own")

    def test_a_deny_that_comes_during_a_run_ends_it(self):
        front = self.start(self.worker(), "echo ready; read x")
        self.add_rules({"effect": "deny", "actor": "*", "action": "read", "resource": "**/p1"})
        self.wait_until(lambda: front.poll() is not None, "it is ended")
        self.assertIn("may no longer read all of", self.finish(front, 124).stderr)

    def test_renaming_its_parent_takes_no_denied_folder_from_under_its_rule(self):
        self.commit({"web/package.json": "{}"})
        self.install("web/node_modules")
        strict = self.worker("--deny", "read:web/node_modules")
        self.out(strict, "rm -r web; mkdir web; mv web app")
        self.assertEqual(self.out(strict, "ls app"), "")

    def test_what_the_host_has_under_it_does_not_move_with_it(self):
        front = self.start(self.worker(), "echo ready; read x; mv node_modules tools")
        write(self.root / "node_modules/.claude/settings.json", "{}")
        self.finish(front, 1, input="\n")
        self.assertFalse((self.root / "tools").exists())

    def test_nothing_is_copied_in_while_a_run_is_live(self):
        front = self.start(self.worker("--deny", "read:*.local"), "echo ready; read x")
        write(self.repo / ".worktreeinclude", "a.local")
        write(self.repo / "a.local", "canary")
        self.assertIn("a.local comes once", self.sh(self.worker(), "! test -e a.local").stderr)
        self.finish(front, input="\n")
        self.assertEqual(self.out(self.worker(), "cat a.local"), "canary")

    def test_a_run_that_needs_a_copy_of_a_late_folder_starts_without_it(self):
        (self.repo / "node_modules").rename(self.scratch / "later")
        strict = self.worker("--deny", "read:**/p3")
        front = self.start(strict, "echo ready; read x")
        (self.scratch / "later").rename(self.repo / "node_modules")
        self.assertIn("node_modules comes once", self.sh(strict, f"! {READ}").stderr)
        self.finish(front, input="\n")
        self.assertEqual(self.out(strict, READ), "package 1\n")

    def test_a_token_that_only_reads_changes_nothing(self):
        reader = self.worker("--preset", "read-only")
        self.assertEqual(self.out(reader, f"! touch node_modules/a && {READ}"), "package 1\n")

    def test_what_leaves_it_is_judged(self):
        worker = self.worker()
        self.out(worker, "mkdir -p node_modules/x/.claude; echo x > node_modules/x/.claude/s.json")
        self.out(worker, RENAME % ("node_modules/x", "x"))
        self.assertEqual(self.out(worker, "cat x/.claude/s.json"), "x\n")
        self.assertEqual(os.listdir(self.root / "x"), [])

    def test_the_users_files_that_enter_it_are_kept_or_stay(self):
        worker = self.worker()
        self.plant({"notes": "mine", ".env": "canary"})
        self.out(worker, f"! {RENAME % ('.env', 'node_modules/e')}")
        self.out(worker, RENAME % ("notes", "node_modules/n"))
        self.assertEqual(self.out(worker, "cat node_modules/n; ! test -e node_modules/e"), "mine")
        self.writ("undo", cwd=self.root)
        self.assertEqual((self.text("notes"), self.text(".env")), ("mine", "canary"))
