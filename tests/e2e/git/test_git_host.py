"""What the user does on the host, between runs and during them."""
import re
import shutil

from git_harness import CurrentGit, GitTest, change
from harness import write


class Host(GitTest):
    def setUp(self):
        super().setUp()
        self.quietly("true")

    def kept(self):
        return self.run_line("git for-each-ref --format='%(subject)' refs/writ/kept").split()

    def test_a_commit_a_reset_and_a_switch_are_followed(self):
        self.commit({"host": "1"}, "Host", cwd=self.tree)
        self.assertEqual(self.run_line(f"git status -s; {change('a', 'A')}"), "")
        self.assertEqual(self.subjects(), ["A", "Host"])
        self.git("reset", "-q", "--hard", "main", cwd=self.tree)
        self.prune_everything()
        self.assertEqual(self.quietly("git status -s; git log --format=%s"), "Start")
        self.git("switch", "-qc", "other", cwd=self.tree)
        self.assertIn("branch", self.refused(change("b", "B")))
        self.run_line("true", self.mint("other", "--worktree", "w"))
        self.assertEqual(self.subjects("main..other"), ["B"])
        self.assertEqual(self.subjects(), [])

    def test_staging_on_the_host_shows_inside(self):
        self.quietly("echo mine > mine; git add mine")
        write(self.tree / "host", "1\n")
        self.git("add", "host", cwd=self.tree)
        self.git("rm", "-q", "README.md", cwd=self.tree)
        self.assertEqual(self.quietly("git status -s"), "D  README.md\nA  host\nA  mine")
        self.git("restore", "--staged", "--worktree", "README.md", cwd=self.tree)
        self.assertEqual(self.quietly("git status -s"), "A  host\nA  mine")
        self.run_line("echo 2 >> host; git commit -qam Both; echo 3 >> host; git add host")
        self.assertEqual(self.git("status", "-s", cwd=self.tree), " M host")
        self.assertEqual(self.quietly("git status -s"), "M  host")

    def test_a_long_run_publishes_and_sees_the_base_move(self):
        shell = self.begin(self.owner("src/api/**"))
        self.say(shell, change("src/api/api.c", "One"))
        self.wait_until(lambda: self.subjects() == ["One"], "the commit is published")
        self.say(shell, "git commit -q --amend -m Two")
        self.wait_until(lambda: self.subjects() == ["Two"], "the amendment is published")
        self.commit({"src/web/web.js": "new\n"})
        main = self.git("rev-parse", "main")
        self.wait_until(lambda: self.say(shell, "git rev-parse main") == main, "main moves")
        self.say(shell, "git rebase -q main")
        self.finish(shell)
        self.assertEqual(self.git("rev-parse", "writ/w~"), main)
        self.assert_clean()

    def test_the_middle_of_a_rebase_stays_private_and_undisturbed(self):
        self.run_line(change("README.md", "Mine"))
        self.commit({"README.md": "theirs\n"})
        result = self.sh(self.token, f"{change('a', 'A')}; git rebase main", status=1)
        self.assertIn("rebase is under way", result.stderr)
        self.run_line("echo both > README.md; git add -A; GIT_EDITOR=true git rebase --continue")
        self.assertEqual(self.subjects(), ["A", "Mine"])
        self.assert_clean()

    def test_a_host_commit_during_a_run_loses_nothing(self):
        shell = self.begin()
        self.commit({"host": "1"}, "Host", cwd=self.tree)
        self.say(shell, change("a", "Mine"))
        self.assertIn("host has moved", self.finish(shell, status=123).stderr)
        self.assertEqual(self.subjects(), ["Host"])
        self.prune_everything()
        advice = re.search("git cherry-pick .*", self.sh(self.token, "true").stderr)[0]
        self.run_line(f"rm a; {advice}")
        self.assertEqual(self.subjects(), ["Mine", "Host"])
        self.assert_clean()

    def test_a_live_run_can_take_up_a_host_commit(self):
        shell = self.begin()
        self.commit({"host": "1"}, "Host", cwd=self.tree)
        self.say(shell, change("a", "Mine"))
        self.wait_until(lambda: self.say(shell, "git for-each-ref refs/writ/host"), "it is told")
        self.say(shell, "git reset -q refs/writ/host")
        self.wait_until(lambda: not self.say(shell, "git for-each-ref refs/writ/host"), "it agrees")
        self.say(shell, "git add -A; git commit -qm Mine")
        self.finish(shell)
        self.assert_clean()
        self.assertEqual(self.subjects(), ["Mine", "Host"])

    def test_a_host_reset_during_a_run_is_not_undone(self):
        self.run_line(change("a", "Dropped"))
        shell = self.begin()
        self.git("reset", "-q", "--hard", "main", cwd=self.tree)
        self.say(shell, change("b", "Mine"))
        self.finish(shell, status=123)
        self.assertEqual(self.subjects(), [])
        self.assertEqual(self.kept(), ["Mine"])

    def test_a_branch_that_the_host_has_since_checked_out_elsewhere_is_not_moved(self):
        shell = self.begin()
        self.git("switch", "-q", "--detach", cwd=self.tree)
        self.git("switch", "-q", "writ/w")
        self.say(shell, change("a", "Mine"))
        self.assertIn(f"checked it out in {self.repo}", self.finish(shell, status=123).stderr)
        self.assertEqual(self.subjects(), [])

    def test_nothing_is_published_into_a_merge_on_the_host(self):
        self.commit({"host": "1"}, "Host")
        shell = self.begin()
        self.git("merge", "-q", "--no-ff", "--no-commit", "main", cwd=self.tree)
        self.say(shell, "git commit -q --allow-empty -m Mine")
        self.assertIn("a merge or rebase is under way", self.finish(shell, status=123).stderr)
        self.git("merge", "--abort", cwd=self.tree)
        self.run_line("true")
        self.assertEqual(self.subjects(), ["Mine"])

    def test_gc_on_the_host_spares_what_private_work_borrows(self):
        for branch in "built-on", "picked":
            self.git("switch", "-qc", branch, "main")
            self.commit({branch: branch}, branch)
        self.git("switch", "-q", "main")
        self.run_line("git switch -qc mine built-on; git cherry-pick picked; git switch -q writ/w")
        self.git("branch", "-D", "built-on", "picked")
        self.prune_everything()
        self.assertEqual(self.quietly("git show mine:built-on mine:picked; git branch --list p*"),
                         "built-onpicked")
        self.quietly("git branch -qD mine")
        self.assertEqual(len(self.git("for-each-ref", "refs/writ").splitlines()), 1)

    def test_no_pin_vanishes_under_a_running_gc(self):
        def pins():
            return self.git("for-each-ref", "refs/writ/keep").splitlines()

        self.run_line(change("a", "A"))
        self.git("hash-object", "-w", "--stdin", input="borrowed\n")
        self.run_line("echo borrowed > a; git stash -q")
        held = pins()
        self.assertGreater(len(held), 1)
        lock = write(self.repo / ".git/gc.pid", f"{self.spawn('cat').pid} localhost")
        self.run_line("git stash drop -q")
        self.assertEqual(pins(), held)
        lock.unlink()
        self.run_line(change("b", "B"))
        self.assertEqual(len(pins()), 1)

    def test_commits_on_other_branches_stay_private_and_are_kept(self):
        self.git("branch", "shared")
        result = self.sh(self.token, f"git switch -q shared; {change('a', 'Mine')}")
        self.assertIn("stay private", result.stderr)
        self.commit({"upstream": "1"}, "Upstream")
        self.git("branch", "-f", "shared", "main")
        self.assertEqual(self.run_line("git log -1 --format=%s; git switch -q writ/w"), "Mine")
        self.assertEqual(self.run_line("git log -1 --format=%s shared"), "Upstream")
        self.assertEqual(self.kept(), ["Mine"])

    def test_a_detached_host_is_followed(self):
        self.git("switch", "-q", "--detach", cwd=self.tree)
        self.assertEqual(self.quietly("git branch --show-current"), "")
        self.assertIn("detached", self.sh(self.token, change("a", "Mine")).stderr)
        self.git("switch", "-q", "writ/w", cwd=self.tree)
        self.assertEqual(self.kept(), ["Mine"])

    def test_tags_remotes_and_deletions_show(self):
        self.git("tag", "-am", "One", "v1")
        self.git("update-ref", "refs/remotes/origin/main", "main")
        self.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
        self.assertEqual(self.quietly("git describe origin"), "v1")
        self.git("pack-refs", "--all")
        self.git("tag", "-d", "v1")
        self.assertEqual(self.quietly("git tag"), "")

    def test_an_edit_in_the_second_of_the_checkout_is_not_overlooked(self):
        token = self.mint("quick", "--worktree", "quick")
        self.run_line(f"echo README > README.md; {change('a', 'A')}; sleep 1", token)
        self.run_line(change("a", "B"), token)
        self.assertEqual(self.git("status", "-s", cwd=self.worktree("quick")), " M README.md")

    def test_a_recreated_worktree_starts_clean(self):
        self.run_line(f"{change('a', 'A')}; git branch mine; touch ~/mark")
        self.git("worktree", "remove", self.tree)
        self.assertEqual(self.quietly("git branch --list mine; ls ~/mark a 2>/dev/null || :"), "a")
        shutil.rmtree(self.tree)
        self.assertEqual(self.quietly("git status -s; git log -1 --format=%s"), "A")

    def test_a_moved_repository_keeps_its_state_and_a_copy_does_not_share_it(self):
        self.quietly("git branch mine", self.main_checkout_token())
        shutil.copytree(self.repo, self.home / "copy", symlinks=True)
        for place, branches in (self.home / "copy", ""), (self.home / "moved", "  mine"):
            if not place.exists():
                self.repo = self.repo.rename(place)
            token = self.mint("there", cwd=place)
            self.assertEqual(self.quietly("git branch --list mine", token, cwd=place), branches)


class HostOnCurrentGit(CurrentGit, Host):
    pass
