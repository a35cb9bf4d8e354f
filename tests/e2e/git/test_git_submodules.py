"""Submodules that the main checkout has set up, in runs and through the worktree verbs."""
import shutil

from git_harness import CurrentGit, change
from harness import write
from worktree_harness import WorktreeTest

LOCAL = ("-c", "protocol.file.allow=always")
LIB, INNER = "deps/the lib", "deps/the lib/inner"
IN_LIB = f"cd '{LIB}'"


class SubmoduleTest(WorktreeTest):
    """main has LIB at its second commit of three, and that has INNER. No remote can be reached."""

    def setUp(self):
        super().setUp()
        inner, library = (self.make_repo(self.home / name) for name in ("inner", "library"))
        self.git(*LOCAL, "submodule", "-q", "add", inner, "inner", cwd=library)
        self.commit({"version": "2\n"}, "Two", cwd=library)
        self.git("tag", "-am", "Two", "v2", cwd=library)
        self.commit({"version": "3\n"}, "Three", cwd=library)
        self.git(*LOCAL, "submodule", "-q", "add", "--name", "third/party", library, LIB)
        self.users, self.lib = self.repo / LIB, self.tree / LIB
        self.git(*LOCAL, "submodule", "-q", "update", "--init", cwd=self.users)
        self.record("v2")
        self.git("remote", "set-url", "origin", "https://me:hunter2@example.com/x", cwd=self.users)
        shutil.rmtree(inner)
        shutil.rmtree(library)

    def record(self, revision):
        """Moves main's submodule, and commits that."""
        self.git("checkout", "-q", "--detach", revision, cwd=self.users)
        self.git("commit", "-qam", "Library")

    def users_files(self):
        places = self.repo / ".git/modules", self.repo / "deps"
        return {path: path.is_file() and path.read_bytes()
                for place in places for path in place.rglob("*")}

    def assert_settled(self, version, token=None):
        self.assertEqual(self.quietly(f"git status -s; git submodule -q update --init --recursive; "
                                      f"git status -s; cat '{LIB}/version'", token), version)
        self.assert_clean()


class Everywhere(SubmoduleTest):
    def mint(self, actor, *flags, **options):
        allowed = ("--allow", f"sandbox:{self.BACKEND}") if self.BACKEND else ()
        return super().mint(actor, *flags, *allowed, **options)

    def test_a_new_worktree_has_them_and_work_in_them_stays_private(self):
        if self.BACKEND == "bubblewrap" and not shutil.which("bwrap"):
            self.skipTest("bubblewrap is not installed")
        before = self.users_files()
        self.assert_settled("2")
        look = "git submodule status --recursive"
        self.assertEqual(self.quietly(look), self.execute(*look.split()).stdout.rstrip())
        self.assertEqual(self.quietly(f"{IN_LIB}; git describe; git remote get-url origin; "
                                      "git -C inner log --format=%s").split(),
                         ["v2", "https://example.com/x", "Start"])
        found = self.sh(self.token, "grep -Rs hunter2 . $(git rev-parse --git-dir) /run/writ/git; "
                        f"cat {self.repo}/.git/modules/third/party/config", status=None)
        self.assertNotIn("hunter2", found.stdout)

        canary = self.scratch / "canary"
        monitor = f"config core.fsmonitor 'test -d {self.writ_home} && touch {canary}; false'"
        self.quietly(f"{IN_LIB}; git checkout -q main; {change('a', 'Mine')}; git {monitor}; "
                     f"cd inner; {change('b', 'Deep')}; git {monitor}")
        self.sh(self.token, f"{IN_LIB}; echo gitdir: elsewhere > .git", status=None)
        self.assertEqual(self.quietly(f"{IN_LIB}; git log --format=%s -2; git -C inner log -1 "
                                      "--format=%s").split(), ["Mine", "Three", "Deep"])
        self.assertEqual(self.git("status", "-s", cwd=self.tree).strip().lower(), f'm "{LIB}"')
        self.assertEqual(self.subjects("-1", cwd=self.lib), ["Two"])
        self.assertFalse(canary.exists())
        self.assertEqual(self.users_files(), before)
        self.execute("sh", "-c", f"git {monitor}; git status", cwd=self.lib)
        self.assertTrue(canary.exists())


class OnBubblewrap(Everywhere):
    BACKEND = "bubblewrap"


class OnLandlock(Everywhere):
    BACKEND = "landlock"


class OnCurrentGit(CurrentGit, Everywhere):
    pass


class InRuns(SubmoduleTest):
    def test_no_git_starts_once_they_are_in_place(self):
        log = self.scratch / "calls"
        env = self.wrap_git(f'echo "$1" >> {log}')
        self.quietly("true", env=env)
        self.assertIn("read-tree", log.read_text())
        log.unlink()
        for line in "true", "git status", f"{IN_LIB}; {change('a', 'A')}", "true":
            self.quietly(line, env=env)
            self.git("status", cwd=self.tree)
        self.assertFalse(log.exists())

    def test_a_run_in_the_main_checkout_leaves_their_repositories_alone(self):
        token = self.main_checkout_token()
        before = self.users_files()
        self.assertEqual(self.quietly(f"git status -s; {IN_LIB}; git commit -q --allow-empty -m A; "
                                      "git log -1 --format=%s", token), "A")
        self.assertEqual(self.users_files(), before)
        self.assertEqual([place["ref"] for place in self.listed()["."]["unpublished"]],
                         [f"{LIB}:HEAD"])

    def test_they_can_be_reset_removed_and_set_up_again(self):
        self.run_line(f"rm '{LIB}/version'; git reset -q --hard --recurse-submodules")
        self.assert_settled("2")
        narrow = self.mint("narrow", "--worktree", "w", "--only", "write:src/**")
        for token, tree in (narrow, self.tree), (self.main_checkout_token(), self.repo):
            self.sh(token, f"rm '{LIB}/.git'", status=1)
            self.assertTrue((tree / LIB / ".git").exists())
        older = self.begin()
        self.quietly("rm -rf deps")
        self.say(older, f"mkdir -p '{LIB}'; echo gitdir: elsewhere > '{LIB}/.git'")
        self.assert_clean()
        self.say(older, f"rm '{LIB}/.git'")
        self.finish(older)
        self.run_line("git submodule -q update --init --recursive")
        self.assert_settled("2")

    def test_on_the_host_each_is_a_repository_of_its_own(self):
        self.git("submodule", "-q", "deinit", "inner", cwd=self.users)
        self.assertEqual(self.quietly(f"ls -A '{INNER}'"), "")
        blind = self.begin(self.mint("blind", "--worktree", "w", "--deny", "read:.git"))
        self.git("submodule", "-q", "update", "--init", cwd=self.users)
        self.assertEqual(self.quietly(f"ls -A '{INNER}'"), "")
        self.assertTrue(self.listed()["w"]["live"])
        self.finish(blind)
        before = self.users_files()
        self.assertRegex(self.quietly(f"{IN_LIB}; git submodule status"), "^ [0-9a-f]+ inner")
        self.git("remote", "set-url", "origin", "https://example.com/fork", cwd=self.lib)
        self.assertEqual(self.git("remote", "get-url", "--all", "origin", cwd=self.lib),
                         "https://example.com/fork")
        self.assertEqual(self.users_files(), before)

    def test_gc_in_the_main_checkouts_copy_takes_nothing_away(self):
        self.commit({"version": "4\n"}, "Four", cwd=self.users)
        self.record("HEAD")
        self.quietly(f"{IN_LIB}; {change('a', 'Mine')}")
        four = self.git("rev-parse", "HEAD", cwd=self.users)
        self.git("checkout", "-q", "v2", cwd=self.users)
        self.git("reflog", "expire", "--expire=now", "--all", cwd=self.users)
        self.git("gc", "-q", "--prune=now", cwd=self.users)
        self.execute("git", "cat-file", "-e", four, cwd=self.users, status=1)
        self.assertEqual(self.quietly(f"{IN_LIB}; git show HEAD~:version"), "4")
        self.assert_sound(cwd=self.lib)

    def test_a_worker_drops_one(self):
        self.quietly(f"git rm -q '{LIB}'; git commit -qm Dropped")
        self.assert_clean()
        self.verb("merge", "w", "--rm")
        self.assertEqual(self.git("ls-files", "deps"), "")

    def test_rights_hold_in_them(self):
        self.git("config", "core.hooksPath", "hooks", cwd=self.users)
        self.quietly("true")
        write(self.lib / ".env", "hunter2\n")
        write(self.lib / "hooks/post-index-change", "true\n", 0o755)
        token = self.mint("narrow", "--worktree", "w", "--deny", f"read:{LIB}/src/**")
        self.assertEqual(self.quietly(f"git status -s; {IN_LIB}; git status -s", token), "")
        for line in "cat .env", "cat src/*/*", "echo x >> hooks/post-index-change":
            self.sh(token, f"{IN_LIB}; {line} || exit 9", status=9)
        self.quietly(f"{IN_LIB}; cat src/*/*; echo x >> README.md")

    def test_one_that_is_not_set_up_or_lacks_the_commit_stays_empty(self):
        self.git("update-index", "--cacheinfo", f"160000,{'1' * 40},{LIB}")
        self.git("update-index", "--add", "--cacheinfo", f"160000,{'2' * 40},unset")
        self.git("commit", "-qm", "Absent")
        result = self.sh(self.token, f"git status -s; find unset '{LIB}' -mindepth 1")
        self.assertEqual(result.stdout, "")
        self.assertIn(f"{LIB} stays empty, since the main checkout's copy lacks the commit 1111",
                      result.stderr)
        self.assertNotIn("unset", result.stderr)
        self.record("main")
        self.verb("update", "w")
        self.assert_settled("3")

    def test_a_worker_cannot_choose_what_is_checked_out_or_where(self):
        theirs = self.make_repo(self.repo / "theirs")
        commit = self.git("rev-parse", "HEAD", cwd=theirs)
        victim = self.home / "victim"
        (victim / "the lib").mkdir(parents=True)
        self.git("submodule", "-q", "deinit", "-f", LIB)
        declare = "git config -f .gitmodules submodule.{}".format
        self.quietly(f"mkdir theirs; git update-index --add --cacheinfo 160000,{commit},theirs; "
                     f"{declare('theirs')}.path theirs; {declare('theirs')}.url {theirs}; "
                     f"git commit -qam Hostile; {declare('../../../victim')}.path theirs; "
                     f"rm -r deps; ln -s {victim} deps")
        self.git(*LOCAL, "submodule", "-q", "update", "--init")
        self.assertEqual(self.quietly("ls -A theirs"), "")
        self.assertEqual(list(victim.rglob("*")), [victim / "the lib"])
        self.git("submodule", "-q", "add", "./theirs", "theirs")
        self.quietly(f"rm deps; mkdir -p '{LIB}'")
        self.assertEqual(self.quietly(f"cat theirs/README.md '{LIB}/version'"), "readme\n2")


class Covers(WorktreeTest):
    def test_a_run_whose_cover_is_gone_does_not_start(self):
        env = self.wrap_git(f"rm -f {self.writ_home}/worktrees/*/cover-gitfile")
        self.assertIn("cannot cover", self.sh(self.token, "true", env=env, status=125).stderr)
        self.assertEqual(self.quietly("cat .git"), "gitdir: /run/writ/git/dir")


class InVerbs(SubmoduleTest):
    def setUp(self):
        super().setUp()
        self.quietly(change("a", "A"))

    def test_update_follows_the_base_and_merge_removes_the_worktree(self):
        self.quietly(f"{IN_LIB}; echo mine >> README.md")
        self.git("tag", "v3", "main", cwd=self.users)
        self.record("main")
        before = self.users_files()
        self.assertEqual(self.verb("update", "w").stderr, "")
        self.assertEqual(self.quietly(f"{IN_LIB}; git describe --tags; git status -s; cat version"),
                         "v3\n M README.md\n3")
        self.assertIn(f"uncommitted: {LIB}/README.md", self.declined("merge", "w", "--rm"))
        self.assertIn(f"{LIB}/README.md", self.verb("diff", "w", "--all").stderr)
        self.run_line(f"{IN_LIB}; git checkout -q README.md")
        self.assert_settled("3")
        self.assertNotIn("kept", self.verb("merge", "w", "--rm").stdout)
        self.assertFalse(self.tree.exists())
        self.assertEqual(self.users_files(), before)
        self.assert_clean(self.repo)

    def test_update_leaves_one_that_the_worker_has_moved(self):
        self.quietly(f"{IN_LIB}; {change('b', 'Mine')}")
        self.record("main")
        self.assertIn("another commit was checked out or made", self.verb("update", "w").stderr)
        self.assertEqual(self.quietly(f"{IN_LIB}; git log -1 --format=%s; git status -s"), "Mine")

    def test_update_takes_away_one_that_the_base_has_dropped(self):
        self.quietly(f"{IN_LIB}; touch notes")
        other = self.mint("other", "--worktree", "other")
        self.quietly("true", other)
        self.git("rm", "-qf", LIB)
        self.commit({f"{LIB}/version": "vendored\n"})
        obstacle = write(self.worktree("other") / ".gitmodules", "mine\n")
        self.verb("update", "other", status=1)
        self.git("checkout", obstacle, cwd=obstacle.parent)
        self.assertEqual(self.quietly(f"git status -s; cat '{INNER}/README.md'", other), "readme")
        self.assertEqual(self.verb("update", "other").stderr, "")
        self.assertEqual(self.quietly(f"git status -s; ls -A '{LIB}'", other), "version")
        self.assertIn("uncommitted: notes", self.verb("update", "w", status=1).stderr)
        self.assertEqual(self.quietly(f"{IN_LIB}; git status -s; ls inner/README.md"),
                         "?? notes\ninner/README.md")

    def test_a_worker_records_another_of_the_users_commits(self):
        self.quietly(f"git -C '{LIB}' checkout -q --detach main")
        self.assertIn(f"uncommitted: {LIB}", self.declined("merge", "w"))
        self.quietly("git commit -qam Newer")
        self.assert_settled("3")
        self.assertIn("git submodule update", self.verb("merge", "w", "--rm").stderr)
        self.git("submodule", "-q", "update")
        self.assertEqual((self.users / "version").read_text(), "3\n")

    def test_a_commit_that_only_the_worker_has_is_not_merged_until_the_user_takes_it(self):
        self.quietly(f"({IN_LIB}; {change('b', 'Mine')}); git commit -qam Link")
        before = self.users_files()
        said = self.declined("merge", "w", "--published")
        self.assertIn("only this worktree has it", said)
        self.assertEqual(self.users_files(), before)
        self.execute("sh", "-c", said[said.index("git -C"):].splitlines()[0])
        self.verb("merge", "w", "--rm")
        self.git("submodule", "-q", "update")
        self.assertEqual((self.users / "b").read_text(), "Mine\n")

    def test_removal_loses_no_work(self):
        self.quietly(f"{IN_LIB}; echo Stashed > version; git stash -q; touch notes; cd inner; "
                     f"git switch -qc side; {change('b', 'Deep')}; git switch -q --detach main")
        self.git("branch", "hosts", self.git("commit-tree", "-m", "Hosts", "HEAD^{tree}",
                                             cwd=self.lib), cwd=self.lib)
        said = self.declined("rm", "w")
        for name in f"{LIB}/notes", f"{LIB}:refs/stash", f"{LIB}:refs/heads/hosts", f"{INNER}:":
            self.assertIn(name, said)
        removed = self.verb_json("rm", "w", "--force")
        self.assertEqual(removed["kept_files"], [f"{LIB}/notes"])
        kept = {entry["was"]: entry["ref"] for entry in removed["kept"]}
        self.assertEqual(self.git("show", kept[f"{LIB}:refs/stash"] + ":version", cwd=self.users),
                         "Stashed")
        for place, ref, subject in (LIB, "hosts", "Hosts"), (INNER, "side", "Deep"):
            name = kept[f"{place}:refs/heads/{ref}"]
            self.assertEqual(self.subjects(name, cwd=self.repo / place)[0], subject)

    def test_work_outlasts_a_worktree_that_git_removes(self):
        self.quietly(f"{IN_LIB}; {change('b', 'Mine')}")
        self.git("worktree", "remove", "--force", self.tree)
        (name,) = self.listed()
        (entry,) = self.verb_json("rm", name, "--force")["kept"]
        self.assertEqual(self.subjects(entry["ref"], cwd=self.users)[0], "Mine")

    def test_a_deleted_worktree_is_made_again(self):
        shutil.rmtree(self.tree)
        self.assert_settled("2")

    def test_a_commit_in_one_that_a_run_set_up_is_neither_merged_nor_lost(self):
        extra = self.make_repo(self.home / "extra")
        token = self.mint("adder", "--worktree", "w", "--allow", f"read:{extra}/**")
        self.git(*LOCAL, "submodule", "-q", "add", extra, "extra")
        self.git("commit", "-qm", "Extra")
        self.git("submodule", "-q", "deinit", "extra")
        self.verb("update", "w")
        self.run_line(f"git {' '.join(LOCAL)} submodule -q update --init extra; "
                      f"(cd extra; {change('b', 'Mine')}); git commit -qam Link", token)
        self.assertIn("only the worker has it", self.declined("merge", "w"))
        commit = self.git("rev-parse", "writ/w:extra")
        said = self.verb("rm", "w", "--force").stdout
        self.assertIn("the repository .git/modules/extra is at", said)
        self.assertEqual(len(list(self.writ_home.rglob(commit[2:]))), 1)
