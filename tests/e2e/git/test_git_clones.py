"""Bare clones, partial clones and reftable, each through all of a worktree's life."""
from agents_harness import AgentTest
from git_harness import CurrentGit, change
from harness import write
from worktree_harness import WorktreeTest


class CloneTest(WorktreeTest, AgentTest):
    """`self.main` is the checkout that has main, and `self.origin` is what was cloned."""

    def clone(self, path, *options):
        self.origin = self.repo
        self.git("clone", "-q", *options, f"file://{self.origin}", path)
        return path

    def use(self, repo, main=None):
        self.repo, self.main = repo, main or repo
        self.tree = self.worktree("w")
        self.token = self.mint("worker", "--worktree", "w", cwd=self.main)

    def advance(self, files):
        self.commit(files, cwd=self.main)

    def assert_starts_no_git(self):
        log = self.scratch / "started"
        env = self.wrap_git(f'echo "$@" >> {log}')
        self.quietly("true")
        self.quietly("true", env=env)
        self.assertEqual(log.read_text() if log.exists() else "", "")

    def assert_whole_life(self):
        hooks = self.git("rev-parse", "--path-format=absolute", "--git-path", "hooks")
        write(self.home / hooks / "pre-commit", "#!/bin/sh\necho hooked\n", 0o755)
        self.assertEqual(self.run_line(f"exec 2>&1; git status -s; {change('hooks/a', 'One')}"),
                         "hooked")
        self.assertEqual(self.subjects(), ["One"])
        self.assert_clean()
        self.assert_starts_no_git()
        self.give("--worktree", "w")
        for path, decision in ((self.tree / "new", "allow"), (self.main / "new", "deny"),
                               (f"{hooks}/post-commit", "deny")):
            self.assertEqual(self.hook("claude", "Write", {"file_path": str(path), "content": ""},
                                       cwd=str(self.tree)).decision, decision, path)
        self.token = self.mint("worker", "--worktree", "w", cwd=self.tree)

        self.advance({"src/api/api.c": "second\n"})
        self.run_line(f"git rebase -q main; {change('config', 'Two')}")
        self.advance({"src/api/api.c": "third\n"})
        entry = self.listed()["w"]
        self.assertEqual([entry[key] for key in ("base", "ahead", "merged", "problem")],
                         ["main", 2, False, None])
        self.assertIn("+Two", self.verb("diff", "w", "--all").stdout)
        self.assertEqual(self.verb_json("update", "w")["result"], "rebased")
        self.assertEqual(self.quietly("git status -s; cat src/api/api.c"), "third")
        self.writ("verify", "main..writ/w")
        self.advance({"README.md": "fourth\n"})
        self.assertEqual(self.verb_json("merge", "w", "--rm")["result"], "merged")
        self.assertEqual((self.main / "config").read_text(), "Two\n")
        self.assert_clean(self.main)
        self.assertEqual(self.git("for-each-ref", "refs/writ", "refs/heads/writ"), "")
        self.assert_sound()


class Bare(CloneTest):
    def use_bare(self, repo, main):
        self.git("worktree", "add", "-q", main, "main", cwd=repo)
        self.use(repo, main)

    def test_with_worktrees_beside_it(self):
        self.use_bare(self.clone(self.home / "app.git", "--bare"), self.home / "trunk")
        self.assert_whole_life()

    def test_with_worktrees_inside_it(self):
        self.use_bare(self.clone(self.home / "app.git", "--bare"), self.home / "app.git/main")
        self.assert_whole_life()
        self.git("remote", "add", "secret", "https://hunter2@example.com/")
        self.git("worktree", "add", "-qb", "topic", "topic")
        token = self.mint("inside", "--worktree", "topic", "--allow", f"write:{self.home}/**")
        self.assertEqual(self.run_line(f"{change('a', 'In')}; grep -rs hunter2 .. || :; "
                                       "! touch ../hooks/post-commit", token), "")
        self.assertEqual(self.subjects("main..topic"), ["In"])
        self.git("worktree", "add", "-qb", "odd", "info/odd")
        self.assertIn("among git's own files",
                      self.sh(self.mint("odd", "--worktree", "odd"), "true", status=125).stderr)

    def test_behind_a_git_file(self):
        write(self.clone(self.home / "app/.bare", "--bare").parent / ".git", "gitdir: ./.bare\n")
        self.use_bare(self.home / "app", self.home / "app/main")
        self.git("config", "extensions.worktreeConfig", "true")
        self.git("config", "--unset", "core.bare")
        self.git("config", "--worktree", "core.bare", "true")
        self.assert_whole_life()
        self.assertIn("is a bare clone",
                      self.sh(self.mint("x"), "true", "--worktree", ".", status=125).stderr)

    def test_dependency_folders_come_from_the_default_branchs_worktree(self):
        self.use_bare(self.clone(self.home / "app.git", "--bare"), self.home / "trunk")
        self.advance({".gitignore": "vendor\n", "go.mod": "module app\n"})
        write(self.main / "vendor/library/.env", "fixture\n")
        self.assertEqual(self.run_line("cat vendor/library/.env"), "fixture")

    def test_the_main_checkout_stays_so_while_it_is_off_the_default_branch(self):
        self.use_bare(self.clone(self.home / "app.git", "--bare"), self.home / "trunk")
        write(self.main / "writ.json", '{"deny": "read:README.md"}')
        self.git("switch", "-q", "--detach", cwd=self.main)
        self.assertEqual(self.run_line("cat README.md || :"), "")
        self.git("worktree", "add", "-q", self.home / "next", "main")
        self.assertNotEqual(self.run_line("cat README.md"), "")
        self.git("switch", "-q", "--detach", cwd=self.home / "next")
        self.assertNotEqual(self.run_line("cat README.md"), "")

    def test_with_no_worktree_yet(self):
        self.use(self.clone(self.home / "app.git", "--bare"))
        self.quietly(change("a", "One"))
        self.verb("merge", "w", "--rm")
        self.assertEqual(self.subjects("main"), ["One", "Start"])
        self.assertFalse((self.repo / "a").exists())

    def test_a_bare_clone_that_a_run_could_have_made_is_refused(self):
        self.quietly("git init -q --bare planted.git; git push -q planted.git main")
        planted = self.tree / "planted.git"
        for verb in ["add", "x"], ["list"]:
            self.assertIn("could have made it", self.verb(*verb, cwd=planted, status=1).stderr)
        canary = self.scratch / "canary"
        self.quietly("cd planted.git; mkdir reftable writ-refs; touch reftable/tables.list; "
                     f"ln -s {canary} writ-refs/lock")
        self.writ("token", "mint", "x", cwd=planted, status=None)
        self.assertFalse(canary.exists())
        self.run_line("rm -r planted.git/reftable")
        self.git("worktree", "add", "-q", self.home / "mine", "main", cwd=planted)
        self.verb("add", "x", cwd=planted)


class Reftable(CurrentGit, CloneTest):
    def test_a_whole_life(self):
        self.use(self.clone(self.home / "app", "--ref-format=reftable"))
        self.assert_whole_life()

    def test_runs_follow_the_host(self):
        self.use(self.clone(self.home / "app", "--ref-format=reftable"))
        shell = self.begin()
        self.git("tag", "later")
        self.wait_until(lambda: self.say(shell, "git tag") == "later", "the tag is inside")
        self.assertEqual(self.say(shell, "git symbolic-ref refs/remotes/origin/HEAD"),
                         "refs/remotes/origin/main")
        self.say(shell, "echo staged > a; git add a")
        self.finish(shell)
        self.git("reset", "-q", cwd=self.tree, env={"GIT_COMMITTER_DATE": "@4000000000 +0000"})
        self.assertEqual(self.quietly("git status -s"), "?? a")
        self.git("switch", "-qc", "writ/other", cwd=self.tree)
        self.assertEqual(self.quietly("git branch --show-current"), "writ/other")
        self.git("switch", "-q", "--detach", cwd=self.tree)
        self.assertEqual(self.run_line("git branch --show-current"), "")
        self.quietly(change("b", "Here"), self.main_checkout_token())
        self.assertEqual(self.subjects("main..writ/here"), ["Here"])

    def test_a_revert_under_way_stops_a_merge(self):
        self.use(self.clone(self.home / "app", "--ref-format=reftable"))
        self.quietly(change("a", "One"))
        self.advance({"b": "b\n"})
        self.git("revert", "--no-commit", "HEAD")
        self.assertIn("under way", self.declined("merge", "w"))


class PartialTest(CloneTest):
    def use_partial(self, kind, *options):
        """The remote is reached only by a command that needs one of the user's variables."""
        self.git("config", "uploadpack.allowFilter", "true")
        self.commit({"src/web/web.js": "newer\n"})
        self.use(self.clone(self.home / "app", f"--filter={kind}", *options))
        self.git("config", "remote.origin.uploadpack", '[ "$ONLINE" ] && git upload-pack')
        self.env["ONLINE"] = "yes"

    def advance(self, files):
        """Leaves the clone without the tree and files of a commit in between."""
        self.git("pull", "-q", self.repo, "main", cwd=self.origin)
        self.commit({name: f"before {text}" for name, text in files.items()}, cwd=self.origin)
        self.commit(files, cwd=self.origin)
        self.git("pull", "-q", "origin", "main", cwd=self.main)

    def missing(self):
        return self.git("rev-list", "--objects", "--missing=print", "--all").count("?")


class Partial(PartialTest):
    def test_without_blobs(self):
        self.use_partial("blob:none")
        self.assert_whole_life()
        self.assertGreater(self.missing(), 0)

    def test_without_trees(self):
        self.use_partial("tree:0")
        self.assert_whole_life()
        self.assertGreater(self.missing(), 0)

    def test_a_new_worktree_fetches_its_files_and_git_inside_says_what_is_absent(self):
        self.use_partial("tree:0", "--no-checkout")
        offline = {"ONLINE": ""}
        self.assertIn("promisor remote", self.verb("add", "w", env=offline, status=1).stderr)
        self.assertEqual(self.quietly("cat src/web/web.js"), "newer")
        self.assertIn("promisor remote", self.sh(self.token, "git log -p", status=128).stderr)
        self.quietly(change("a", "One"), env=offline)
        self.assertEqual(self.subjects(), ["One"])

    def test_a_sparse_worktree_fetches_nothing_outside_its_patterns(self):
        self.use_partial("blob:none", "--no-checkout")
        self.git("sparse-checkout", "set", "--no-cone", "/src/api/")
        self.git("checkout", "-q", "main")
        before = self.missing()
        self.quietly(change("src/api/api.c", "One"))
        self.verb("merge", "w", "--rm")
        self.assertEqual((self.subjects("main")[0], self.missing()), ("One", before))

    def test_history_that_a_worker_merges_is_fetched_from_the_hosts_remote_alone(self):
        self.use_partial("tree:0")
        self.git("switch", "-qc", "topic", cwd=self.origin)
        for text in "first\n", "second\n":
            self.commit({"topic/file": text}, cwd=self.origin)
        self.git("fetch", "-q")
        self.git("show", "origin/topic:topic/file")
        self.verb("add", "w")
        ran = self.scratch / "ran"
        self.assertIn("partial clone lacks", self.refused(
            f"git config remote.origin.uploadpack 'touch {ran}; git upload-pack'; "
            "git reset -q --hard origin/topic", env={"ONLINE": ""}))
        self.run_line("true")
        self.assertEqual(len(self.subjects()), 2)
        self.assertFalse(ran.exists())
        self.assertIn("history is incomplete", self.refused(
            f"tree=$(printf '100644 blob {'1' * 40}\\tnowhere\\n' | git mktree --missing); "
            "git update-ref HEAD $(git commit-tree -p HEAD -m Hole $tree)"))
        self.assertIn("unsafe", self.refused(
            "tree=$(printf '040000 tree %s\\t.git\\n' $(git rev-parse main:src) | git mktree); "
            "git update-ref HEAD $(git commit-tree -p main -m Unsafe $tree)"))

    def test_without_the_remote_an_update_changes_nothing_and_removal_works(self):
        self.use_partial("blob:none")
        self.quietly(change("a", "One"))
        self.advance({"b": "b\n"})
        self.env["ONLINE"] = ""
        self.assertIn("partial clone lacks", self.declined("update", "w"))
        self.assertIn("unable to merge main", self.sh(self.token, "true").stderr)
        self.verb("rm", "w", "--force")

    def test_a_failed_fetch_shows_no_credentials(self):
        self.use_partial("blob:none")
        self.quietly("true")
        self.advance({"b": "b\n"})
        self.git("config", "remote.origin.uploadpack",
                 "echo \"no 'https://hunter2@example.com/x?key=hunter2': gone\" >&2; false")
        self.assertIn("no 'https://example.com/x': gone", self.sh(self.token, "true").stderr)


class AllAtOnce(CurrentGit, PartialTest):
    def test_a_bare_partial_clone_with_reftable(self):
        self.use_partial("tree:0", "--bare", "--ref-format=reftable")
        self.main = self.home / "trunk"
        self.git("worktree", "add", "-q", self.main, "main")
        self.assert_whole_life()
