"""`writ worktree merge` and `rm`."""
from git_harness import CurrentGit, change
from harness import write
from worktree_harness import WorktreeTest


class Merge(WorktreeTest):
    def test_a_fast_forward_keeps_the_users_work(self):
        self.quietly(change("a", "one"))
        write(self.repo / "README.md", "edited\n")
        write(self.repo / "staged", "staged\n")
        self.git("add", "staged")
        self.assertIn("fast-forward", self.verb("merge", "w").stdout)
        self.assertEqual((self.repo / "a").read_text(), "one\n")
        self.assertEqual(self.git("status", "-s"), " M README.md\nA  staged")
        self.assertEqual(self.verb_json("merge", "w")["result"], "up_to_date")

    def test_merges_that_come_together_all_land_with_receipts(self):
        start = self.git("rev-parse", "main")
        names = ["a", "b", "c", "d"]
        for name in names:
            self.sh(self.mint(name, "--worktree", name), change(name, name))
        for process in [self.spawn("writ", "worktree", "merge", name, "--rm") for name in names]:
            self.finish(process)
        self.assertEqual([(self.repo / name).read_text() for name in names],
                         ["a\n", "b\n", "c\n", "d\n"])
        self.assertIn("7 of 7", self.writ("verify", f"{start}..main").stdout)
        self.assertEqual(self.git("for-each-ref", "--format=%(refname)"), "refs/heads/main")
        self.assertEqual(self.listed(), {})
        self.assert_clean(self.repo)
        self.assert_sound()

    def test_the_base_may_be_checked_out_nowhere_or_elsewhere(self):
        self.quietly(change("a", "one"))
        self.git("switch", "-qc", "topic")
        self.verb("merge", "w")
        self.assertEqual(self.git("show", "main:a"), "one")
        self.assertFalse((self.repo / "a").exists())
        other = self.scratch / "other"
        self.git("worktree", "add", "-q", other, "main")
        self.quietly(change("a", "two"))
        self.verb("merge", "w")
        self.assertEqual((other / "a").read_text(), "one\ntwo\n")
        self.assert_clean(other)

    def test_the_users_files_are_never_overwritten(self):
        self.quietly("; ".join(change(name, "theirs") for name in ("README.md", "new", "ignored")))
        write(self.repo / ".git/info/exclude", "ignored\n")
        for name in ("README.md", "new", "ignored"):
            write(self.repo / name, "mine\n")
        self.assertIn("README.md, ignored, new", self.declined("merge", "w"))
        self.git("stash", "--all")
        self.verb("merge", "w")

    def test_a_conflict_changes_nothing(self):
        self.quietly(change("README.md", "mine"))
        self.commit({"README.md": "theirs\n"})
        message = self.declined("merge", "w", "--rm")
        self.assertIn("README.md", message)
        self.assertIn("git merge main", message)

    def test_a_base_in_the_middle_of_a_rebase_is_left_alone(self):
        self.quietly(change("a", "one"))
        self.commit({"b": "b\n"})
        self.git("rebase", "--exec", "false", "HEAD^", status=1)
        self.assertIn("being rebased", self.declined("merge", "w"))
        self.git("rebase", "--abort")
        self.verb("merge", "w")

    def test_work_that_would_be_left_out_needs_a_flag(self):
        token = self.owner("a")
        self.quietly(change("a", "one") + "; touch draft", token)
        self.assertIn("uncommitted: draft", self.declined("merge", "w"))
        self.refused("rm draft; " + change("b", "refused"), token)
        self.assertIn("unpublished", self.declined("merge", "w"))
        result = self.verb_json("merge", "w", "--published", "--rm", status=1)
        self.assertEqual((result["result"], result["removed"]), ("fast_forward", False))
        self.assertEqual(self.subjects("main"), ["one", "Start"])


class Remove(WorktreeTest):
    def assert_gone(self):
        self.assertFalse(self.tree.exists())
        self.assertEqual(self.git("for-each-ref", "refs/heads/writ", "refs/writ/keep"), "")
        self.assertFalse(list(self.writ_home.glob("worktrees/*/git/HEAD")))
        self.assertNotIn(str(self.tree), self.git("worktree", "list"))

    def test_each_kind_of_work_stops_it(self):
        self.quietly("true")
        for make, word, undo in (
            ("touch new", "uncommitted: new", "rm new"),
            ("touch s; git add s; rm s", "uncommitted: s", "git reset -q"),
            ("echo x >> README.md; git stash -q", "refs/stash", "git stash drop -q"),
            ("git switch -qc side; git commit -q --allow-empty -m x; git switch -q writ/w",
             "commits on side", "git branch -qD side"),
            ("git switch -q --detach; git commit -q --allow-empty -m x", "commits on HEAD",
             "git switch -q writ/w"),
            (change("a", "one") + "; git revert --no-edit HEAD", "unmerged: 2",
             "git reset -q --hard main"),
        ):
            self.run_line(make)
            self.assertIn(word, self.declined("rm", "w"))
            self.run_line(undo)
        self.git("worktree", "lock", self.tree)
        self.assertIn("locked", self.declined("rm", "w"))
        self.git("worktree", "unlock", self.tree)
        self.verb("rm", "w")
        self.assert_gone()
        self.assertEqual(self.quietly("git log --format=%s"), "Start")

    def test_force_ends_runs_and_keeps_every_commit(self):
        self.run_line(change("a", "published") + "; for n in 1 2; do echo $n >> a; "
                      "git stash push -qm stash$n; done; git switch -q --detach; "
                      + change("b", "detached") + "; touch draft")
        shell = self.begin()
        self.assertIn("live", self.declined("rm", "w"))
        output = self.verb("rm", "w", "--force").stdout
        self.finish(shell, status=124)
        self.assertIn("deleted, uncommitted: draft", output)
        self.assert_gone()
        self.prune_everything()
        kept = self.git("for-each-ref", "--format=%(subject)", "refs/writ/kept").splitlines()
        self.assertCountEqual(kept, ["published", "detached", "On writ/w: stash1",
                                     "On writ/w: stash2"])
        self.assertEqual(output.count("kept: refs/writ/kept/w-"), 4)
        self.assert_sound()

    def test_squashed_and_rebased_branches_count_as_merged(self):
        for name, landing in (("a", ["merge", "--squash", "writ/w"]),
                              ("b", ["cherry-pick", "main..writ/w"])):
            self.quietly(change(name, "one") + "; " + change(name, "two"))
            self.commit({"other": name})
            self.declined("rm", "w")
            self.git(*landing)
            self.git("commit", "-q", "--allow-empty", "-m", "Land")
            self.commit({name: "rewritten since\n"})
            self.verb("rm", "w")
            self.assert_gone()

    def test_links_are_not_followed(self):
        outside = write(self.home / "outside/file", "mine\n")
        self.commit({".gitignore": "link\nlocked\n"})
        self.run_line(f"ln -s {outside.parent} link; mkdir -p locked/x; chmod 500 locked")
        self.assertEqual(self.verb_json("rm", "w")["kept_files"], ["link"])
        self.assert_gone()
        self.assertTrue(outside.exists())

    def test_another_tools_worktree_keeps_its_branch(self):
        other = self.scratch / "other"
        self.git("worktree", "add", "-q", "-b", "topic", other)
        self.commit({"a": "a\n"}, cwd=other)
        self.verb("rm", "other", status=1)
        self.assertIn("topic stays", self.verb("merge", "other", "--rm").stdout)
        self.assertFalse(other.exists())
        self.assertEqual(self.git("rev-parse", "topic"), self.git("rev-parse", "main"))


class MergeOnCurrentGit(CurrentGit, Merge):
    pass


class RemoveOnCurrentGit(CurrentGit, Remove):
    pass
