"""`writ worktree update`."""
import shutil

from git_harness import CurrentGit, change
from harness import write
from worktree_harness import WorktreeTest

LINES = "1\n2\n3\n4\n5\n"


class Update(WorktreeTest):
    def test_changes_arrive_where_the_worker_may_not_read_or_write(self):
        self.commit({"secret": "old\n"})
        token = self.mint("api", "--worktree", "w", "--own", "src/api/**",
                          "--deny", "write:src/web/**", "--deny", "read:secret")
        self.quietly(change("src/api/a", "one") + "; git commit -q --allow-empty -m empty "
                     "--author 'A <a@example.com>' --date '2001-02-03T04:05:06Z'", token)
        self.commit({"secret": "new\n", "src/web/web.js": "new\n", "src/web/more": "more\n"})
        self.assertIn("Rebased 2 commits", self.verb("update", "w").stdout)
        self.assertEqual(self.subjects(), ["empty", "one"])
        self.assertEqual(self.git("log", "-1", "--format=%an %at", "writ/w"), "A 981173106")
        self.assertEqual((self.tree / "secret").read_text(), "new\n")
        self.assert_clean()
        self.assertEqual(self.quietly("git status -s; cat src/web/more", token), "more")
        self.quietly(change("src/api/a", "two"), token)
        self.writ("verify", "main..writ/w")
        self.assertEqual(self.verb_json("update", "w")["result"], "up_to_date")
        self.assert_sound()

    def test_a_commit_without_a_receipt_gains_none(self):
        self.quietly(change("a", "one"))
        self.commit({"b": "b\n"}, "by hand", cwd=self.tree)
        self.commit({"c": "c\n"})
        self.verb("update", "w")
        commits = self.writ_json("verify", "main..writ/w", status=1)["commits"]
        self.assertEqual([(commit["subject"], commit["ok"]) for commit in commits],
                         [("by hand", False), ("one", True)])
        revoked = self.writ_json("token", "revoke", "--actor", "worker")["commits"]
        self.assertIn(commits[1]["commit"], [commit["commit"] for commit in revoked])

    def test_uncommitted_work_stays(self):
        self.commit({"text": LINES})
        self.quietly("sed -i s/1/one/ text; echo s > staged; git add staged; echo u > untracked; "
                     "rm README.md")
        self.commit({"text": LINES.replace("5", "five")})
        self.assertEqual(self.verb_json("update", "w")["result"], "fast_forward")
        self.assertEqual((self.tree / "text").read_text(), "one\n2\n3\n4\nfive\n")
        self.assertEqual(self.quietly("git status -s"),
                         " D README.md\nA  staged\n M text\n?? untracked")

    def test_a_conflict_changes_nothing_and_the_worker_can_resolve_it(self):
        self.quietly(change("a", "one") + "; " + change("README.md", "mine"))
        self.commit({"README.md": "theirs\n"})
        self.assertIn("README.md", self.declined("update", "w"))
        self.assertEqual(self.verb_json("update", "w", status=1)["conflicts"], ["README.md"])
        self.run_line("git merge main || :; echo both > README.md; git commit -qam Resolve")
        self.commit({"b": "b\n"})
        self.assertEqual(self.verb_json("update", "w")["result"], "merged")
        self.assertEqual(self.quietly("cat README.md b"), "both\nb")
        self.writ("verify", "main..writ/w")

    def test_what_is_in_the_way_is_named_and_kept(self):
        self.commit({".gitignore": "local*\n"})
        self.quietly("echo mine > README.md; mkdir local-dir; "
                     "for f in local local-dir/x local-file; do echo mine > $f; done; "
                     "echo staged > src/api/api.c; git add src; echo api > src/api/api.c")
        self.commit({name: "theirs\n" for name in
                     ("README.md", "local", "local-dir", "local-file/x", "src/api/api.c")})
        self.declined("update", "w")
        self.assertEqual(self.verb_json("update", "w", status=1)["conflicts"],
                         ["README.md", "local", "local-dir/x", "local-file", "src/api/api.c"])
        self.run_line("git reset -q --hard; rm -r local*")
        self.verb("update", "w")
        self.assert_clean()

    def test_files_and_directories_trade_places(self):
        self.quietly(change("a", "one"))
        self.git("rm", "-qr", "README.md", "src/web")
        self.commit({"README.md/x": "x\n", "src/web": "file\n", "odd\n\x1b name": "odd\n"})
        self.verb("update", "w")
        self.assert_clean()
        self.assertEqual(self.quietly("git status -s; cat README.md/x src/web"), "x\nfile")

    def test_refused_commits_do_not_ride_along(self):
        token = self.owner("src/api/**")
        self.quietly("true")
        self.refused(change("README.md", "forbidden"), token)
        self.commit({"b": "b\n"})
        self.assertIn("unpublished", self.declined("update", "w"))
        self.run_line("git branch side; git reset -q --hard HEAD^", token)
        self.verb("update", "w")
        self.assertEqual(self.subjects(), [])
        self.assertEqual(self.quietly("git log -1 --format=%s side"), "forbidden")

    def test_all_goes_past_a_live_run_and_leaves_the_users_worktrees(self):
        shell = self.begin()
        self.sh(self.mint("x", "--worktree", "x"), change("a", "one"))
        self.git("worktree", "add", "-q", "-b", "topic", self.scratch / "mine")
        self.commit({"b": "b\n"})
        results = self.verb_json("update", "--all", status=1)["worktrees"]
        self.assertEqual([(result["name"], result["result"]) for result in results],
                         [("w", "refused"), ("x", "rebased")])
        self.assertIn("live", results[0]["message"])
        self.finish(shell)
        self.verb("update", "--all")
        self.assertTrue((self.tree / "b").exists())
        self.assertFalse((self.scratch / "mine/b").exists())

    def test_a_squashed_branch_moves_up(self):
        self.quietly(change("a", "one") + "; " + change("a", "two"))
        self.commit({"a": "one\ntwo\n"}, "Squash")
        self.verb("update", "w")
        self.assertEqual(self.git("rev-parse", "writ/w"), self.git("rev-parse", "main"))

    def test_a_locked_index_undoes_it_and_an_interruption_is_finished(self):
        self.quietly(change("a", "one"))
        self.commit({"README.md": "new\n", "b": "b\n"})
        lock = write(self.repo / ".git/worktrees/w/index.lock", "")
        self.assertIn("index.lock", self.declined("update", "w"))
        lock.unlink()
        killer = self.wrap_git('[ "$1" = update-ref ] && kill -9 $PPID && exit 1')
        self.verb("update", "w", env=killer, status=-9)
        self.assertTrue((self.tree / "b").exists())
        self.verb("update", "w")
        self.assert_clean()
        self.assertEqual(self.quietly("git status -s; git log --format=%s"), "one\nChange\nStart")

    def test_filters_run_and_a_broken_one_stops_it_early(self):
        self.git("config", "filter.up.smudge", "tr a-z A-Z")
        self.git("config", "filter.up.clean", "tr A-Z a-z")
        self.git("config", "filter.up.required", "true")
        self.commit({".gitattributes": "*.up filter=up\n", "a.up": "OLD\n"})
        self.quietly(change("a", "one"))
        self.commit({"a.up": "NEW\n"})
        self.git("config", "filter.up.smudge", "false")
        self.assertIn("filter", self.declined("update", "w"))
        self.git("config", "filter.up.smudge", "tr a-z A-Z")
        self.verb("update", "w")
        self.assertEqual((self.tree / "a.up").read_text(), "NEW\n")
        self.assertEqual(self.listed()["w"]["uncommitted"], [])

    def test_lfs(self):
        if not shutil.which("git-lfs", path=self.env["PATH"]):
            self.skipTest("git-lfs is not beside this git")
        self.git("lfs", "install")
        self.commit({".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "old\n"})
        self.run_line(change("b.bin", "mine"))
        self.commit({"a.bin": "new\n"})
        self.verb("update", "w")
        self.assertEqual((self.tree / "a.bin").read_text(), "new\n")
        self.verb("merge", "w", "--rm")
        self.assertEqual((self.repo / "b.bin").read_text(), "mine\n")
        self.assert_clean(self.repo)

    def test_a_sparse_checkout_with_sha256(self):
        self.repo = self.make_repo(self.home / "other", "--object-format=sha256")
        self.tree = self.worktree("w")
        self.git("sparse-checkout", "set", "src/api")
        self.run_line(change("src/api/a", "one"), self.mint("sparse", "--worktree", "w"))
        self.git("sparse-checkout", "disable")
        self.commit({"src/web/web.js": "new\n", "src/web/b": "b\n", "src/api/api.c": "new\n"})
        self.verb("update", "w")
        self.assertEqual((self.tree / "src/api/api.c").read_text(), "new\n")
        self.assertFalse((self.tree / "src/web").exists())
        self.assert_clean()
        self.verb("merge", "w", "--rm")


class UpdateOnCurrentGit(CurrentGit, Update):
    pass
