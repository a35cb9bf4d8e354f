"""`writ gc`: what is old and orphaned goes, and no work does."""
import json
import os
import shutil
import socket
import time
from pathlib import Path

from git_harness import change
from harness import write
from worktree_harness import WorktreeTest


class GcTest(WorktreeTest):
    def age(self, days):
        """As if that time had passed for all that is in $WRIT_HOME, but with no pass due."""
        for path in self.writ_home.rglob("*"):
            if path.name != "gc.log":
                self.make_older(path, days)

    def make_older(self, path, days):
        then = path.lstat().st_mtime - days * 86400
        os.utime(path, (then, then), follow_symlinks=False)

    def collect(self, *flags, **options):
        """The kinds of what went."""
        return [entry["kind"] for entry in self.writ_json("gc", *flags, **options)["removed"]]

    def lose_a_file(self):
        self.quietly("true")
        write(self.tree / "mine", "mine\n")
        self.run_line("rm mine")

    def shelves(self):
        return self.writ_json("undo", "--list", "--worktree", "w")["kept"]


class Shelves(GcTest):
    def test_they_expire_by_what_they_hold(self):
        self.lose_a_file()
        self.quietly("rm README.md")
        for days, left in ((2, [0, 1]), (1, [1]), (10, [1]), (1, [])):
            self.age(days)
            self.collect()
            self.assertEqual([shelf["not_in_git"] for shelf in self.shelves()], left)
        self.age(14)
        self.collect()
        self.assertEqual(list(self.writ_home.glob("kept/*")), [])

    def test_kept_drops_this_worktrees_but_not_a_live_runs(self):
        self.lose_a_file()
        self.say(self.begin(), "rm README.md")
        self.assertEqual(self.collect("--kept"), [])
        self.assertEqual(self.collect("--kept", "--dry-run", cwd=self.tree), ["kept files"])
        self.assertEqual(len(self.shelves()), 2)
        self.assertIn("its run is live", self.writ("gc", "--kept", "--worktree", "w").stdout)
        self.assertEqual([shelf["state"] for shelf in self.shelves()], ["live"])

    def test_kept_frees_the_quota(self):
        self.env["WRIT_UNDO_LIMIT"] = "1M"
        self.quietly("true")
        for name in "ab":
            write(self.tree / name, name * 600_000)
        self.assertIn("writ gc --kept", self.sh(self.token, "rm a b", status=1).stderr)
        self.collect("--kept", cwd=self.tree)
        self.run_line("rm b")

    def test_it_is_refused_inside_a_run(self):
        self.assertIn("only on the host", self.sh(self.token, "writ gc", status=1).stderr)


class Schedule(GcTest):
    def test_a_run_starts_it_once_a_day(self):
        self.lose_a_file()
        log = self.writ_home / "gc.log"
        self.age(14)
        self.quietly("true")
        self.assertEqual((log.read_text(), len(self.shelves())), ("", 1))
        self.make_older(log, 1)
        self.quietly("true")
        self.wait_until(lambda: "Removed kept files" in log.read_text(), "it has run")
        self.assertEqual(self.shelves(), [])
        self.assertLess(time.time() - log.stat().st_mtime, 3600)


class States(GcTest):
    def setUp(self):
        super().setUp()
        self.quietly("echo mine > ~/file; " + change("a", "published"))
        [self.state] = self.writ_home.glob("worktrees/*")

    def collect_after(self, days):
        self.collect(cwd="/")
        self.age(days)
        return self.writ_json("gc", cwd="/")

    def remove_with_git(self):
        self.git("worktree", "remove", "--force", self.tree)

    def test_a_worktree_that_is_there_loses_nothing(self):
        self.assertEqual(self.collect_after(999)["removed"], [])
        self.assertEqual(self.quietly("cat ~/file"), "mine")

    def test_a_removed_one_goes_with_its_pins_once_it_has_been_missed_for_long(self):
        self.remove_with_git()
        self.age(999)
        self.assertEqual(self.collect_after(13)["removed"], [])
        self.age(1)
        self.assertEqual(self.collect("--dry-run"), ["ref", "state"])
        self.assertTrue((self.state / "home/file").exists())
        self.assertEqual(self.collect(), ["ref", "state"])
        self.assertFalse(self.state.exists())
        self.assertEqual(self.git("for-each-ref", "refs/writ"), "")
        self.assertEqual(self.subjects(), ["published"])

    def test_a_repository_that_is_away_for_a_while_loses_nothing(self):
        for _ in range(2):
            away = self.repo.rename(self.home / "away")
            self.make_repo(self.repo)
            self.assertEqual(self.collect_after(89)["removed"], [])
            shutil.rmtree(self.repo)
            away.rename(self.repo)
            self.collect()
        self.assertEqual(self.quietly("cat ~/file"), "mine")
        shutil.rmtree(self.repo)
        self.collect_after(90)
        self.assertFalse(self.state.exists())

    def test_a_repository_that_has_moved_keeps_its_state_once_it_is_used(self):
        self.writ("run", "--as", "here", "-c", "echo main > ~/file")
        moved = self.repo.rename(self.home / "moved")
        self.collect(cwd="/")
        self.writ("run", "--as", "there", "true", cwd=moved)
        self.collect_after(999)
        self.writ("run", "--as", "there", "-c", "grep main ~/file", cwd=moved)

    def test_a_plain_directorys_state_goes_after_it(self):
        plain = write(self.home / "plain/file", "x").parent
        self.writ("run", "--as", "plain", "true", cwd=plain)
        self.assertEqual(self.collect_after(999)["removed"], [])
        shutil.rmtree(plain)
        self.collect_after(90)
        self.assertEqual(list(self.writ_home.glob("worktrees/*")), [self.state])

    def assert_left(self, reason):
        report = self.collect_after(999)
        self.assertTrue((self.state / "home/file").exists())
        self.assertIn(reason, report["left"][0]["reason"])

    def test_unpublished_commits_stay(self):
        self.run_line("echo x > a; git stash -q")
        self.remove_with_git()
        self.assert_left("unpublished commits")
        self.prune_everything()
        [name] = self.listed()
        self.assertEqual(len(self.verb_json("rm", name, "--force")["kept"]), 1)

    def test_files_that_were_moved_aside_stay(self):
        write(self.state / "aside/1/.env", "key")
        self.remove_with_git()
        self.assert_left("aside/")

    def test_a_repository_that_was_made_inside_stays(self):
        self.run_line("git init -q lib")
        self.remove_with_git()
        self.assert_left("holds a repository")

    def test_a_removed_worktrees_layer_expires_unless_it_holds_a_repository(self):
        self.run_line("git init -q lib")
        repository = self.verb_json("rm", "w", "--force")["private"][0]["location"]
        self.git("branch", "writ/w")
        self.run_line("mkdir .vscode; echo x > .vscode/x")
        settings = self.verb_json("rm", "w", "--force")["private"][0]["location"]
        self.collect_after(14)
        self.assertEqual([Path(repository).exists(), Path(settings).exists()], [True, False])

    def test_old_notes_and_unlabelled_content_go(self):
        self.run_line("mkdir .vscode; echo x > .vscode/x")
        going = [write(self.state / name, "")
                 for name in ("expected/a", "run-guards/a", "layer/0123/x")]
        self.assertEqual(self.collect(), [])
        self.collect_after(30)
        self.assertEqual([path for path in going if path.exists()], [])
        self.assertEqual(self.quietly("cat .vscode/x"), "x")

    def test_a_kept_ref_goes_once_its_commits_are_merged(self):
        [kept] = self.verb_json("rm", "w", "--force")["kept"]
        self.git("switch", "-q", "--detach", kept["ref"])
        self.assertEqual(self.collect(), [])
        self.git("switch", "-q", "main")
        self.assertEqual(self.collect(), [])
        self.git("merge", "-q", kept["ref"])
        self.assertEqual(self.collect(), ["ref"])
        self.assertEqual(self.git("for-each-ref", "refs/writ"), "")


class Runs(GcTest):
    def detach(self):
        return json.loads(self.sh(self.token, "sleep 999", "--detach", "--json").stdout)

    def test_old_logs_and_sockets_go_but_not_a_live_runs(self):
        ended = self.detach()
        self.writ("kill", ended["run"])
        live = self.detach()
        self.addCleanup(self.writ, "kill", live["run"])
        gateways = self.writ_home / "gateways"
        self.wait_until(lambda: len(list(gateways.iterdir())) == 1, "the first run has gone")
        with socket.socket(socket.AF_UNIX) as stale:
            stale.bind(str(gateways / "stale.sock"))
        write(self.writ_home / "swarms/1/a.log", "")
        self.assertEqual(self.collect(), [])
        self.age(1)
        self.assertEqual(self.collect(), ["socket"])
        self.age(29)
        self.assertEqual(self.collect(), ["log"] * 3)  # with the record of its end
        self.assertEqual([Path(run["log"]).exists() for run in (ended, live)], [False, True])
        self.assertEqual([path.stem for path in gateways.iterdir()], [live["run"]])
