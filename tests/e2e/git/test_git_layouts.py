"""The kinds of repository that work, and the refusals for those that do not."""
import hashlib
import os
import shutil
import unittest

from git_harness import CurrentGit, GitTest, change
from harness import WritTest, write


class Layouts(GitTest):
    def use(self, path):
        self.repo = path
        self.tree = self.worktree("w")
        self.token = self.mint("worker", "--worktree", "w")

    def clone(self, *options, source=None, name="clone"):
        self.git("clone", "-q", *options, source or f"file://{self.repo}", self.home / name)
        return self.home / name

    def assert_works(self):
        line = f"exec 2>&1; git status -s; {change('src/api/api.c', 'Works')}; git log >/dev/null"
        self.assertEqual(self.run_line(line), "")
        self.assertEqual(self.subjects("writ/w")[0], "Works")
        self.assert_clean()
        self.assert_sound()

    def assert_unsupported(self, path, words, **options):
        result = self.writ("run", "--as", "x", "--worktree", "w", "--", "true", cwd=path,
                           status=125, **options)
        self.assertIn(words, result.stderr)
        self.assertEqual(self.git("branch", "--list", "writ/*", cwd=path), "")
        self.assertFalse((path.with_name(path.name + ".worktrees") / "w").exists())

    def test_sha256(self):
        self.use(self.make_repo(self.home / "long", "--object-format=sha256"))
        self.commit({".env": "hidden\n"})
        self.assert_works()

    def test_shallow(self):
        self.commit({"second": "2"})
        self.use(self.clone("--depth=1"))
        self.assert_works()

    def test_chained_alternates(self):
        first = self.clone("--shared", source=self.repo, name="first")
        self.use(self.clone("--shared", source=first))
        write(self.repo / ".git/objects/info/alternates", "../../../first/.git/objects\n")
        self.assert_works()

    def test_split_and_compressed_indexes(self):
        self.commit({"src/.env": "hidden\n"})
        self.git("config", "core.splitIndex", "true")
        self.git("config", "index.version", "4")
        self.assert_works()

    def test_sparse(self):
        self.commit({"src/api/.env": "hidden\n"})
        self.git("sparse-checkout", "set", "--sparse-index", "src/api")
        self.assert_works()
        self.assertFalse((self.tree / "src/web").exists())
        self.git("sparse-checkout", "disable")
        self.commit({"src/web/new.js": "new\n", "src/web/web.js": "changed\n"})
        self.assertEqual(self.run_line("git rebase -q main; git status -s"), "")
        self.assertFalse((self.tree / "src/web").exists())
        self.assertEqual(self.git("diff", "--name-only", "main", "writ/w"), "src/api/api.c")
        self.assert_clean()

    def test_no_commit_yet(self):
        self.git("init", "-q", self.home / "empty")
        self.use(self.home / "empty")
        self.assert_works()
        self.run_line(change("a", "Here"), self.main_checkout_token())
        self.assertEqual(self.subjects("writ/here"), ["Here"])

    def test_spaces_accents_and_a_link(self):
        self.repo = self.make_repo(self.home / "mes données/été 1")
        (self.home / "link").symlink_to(self.repo)
        self.tree = self.worktree("w")
        self.token = self.mint("worker", "--worktree", "w", "--repo", str(self.home / "link"))
        self.assert_works()

    def test_a_separate_git_directory(self):
        self.use(self.make_repo(self.home / "apart", f"--separate-git-dir={self.home}/apart.git"))
        self.assert_works()
        self.run_line(change("a", "Here"), self.main_checkout_token())
        self.assertEqual(self.subjects("main..writ/here"), ["Here"])

    def test_worktrees_made_by_other_tools(self):
        for path in self.home / "elsewhere/fix", self.repo / ".agents/nested":
            self.git("worktree", "add", "-qb", f"topic/{path.name}", path)
            self.run_line(change("a", "Found"), self.mint("other", "--worktree", path.name))
            self.assertEqual(self.subjects(f"main..topic/{path.name}"), ["Found"])
            self.assert_clean(path)

    def test_the_base_is_the_branch_it_was_made_from(self):
        self.git("switch", "-qc", "release")
        token = self.owner("src/api/**")
        self.run_line(change("src/api/api.c", "Mine"), token)
        self.commit({"release": "1"})
        self.git("switch", "-q", "main")
        self.commit({"main": "1"})
        self.run_line("git merge -q --no-edit release", token)
        self.refused("git merge -q --no-edit main", token)

    def test_submodules(self):
        self.make_repo(self.home / "library")
        self.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", "../library", "lib")
        self.git("commit", "-qm", "Library")
        self.git("remote", "add", "secret", "https://hunter2@example.com/", cwd=self.repo / "lib")
        self.assert_works()
        token = self.main_checkout_token()
        self.assertEqual(self.quietly("git status -s; git -C lib log --format=%s; "
                                      "grep -rs hunter2 .git || :", token), "Start")
        self.sh(token, "echo x > lib/.git", status=None)
        self.assertEqual((self.repo / "lib/.git").read_text(), "gitdir: ../.git/modules/lib\n")

    def test_filters(self):
        self.git("config", "filter.rot.clean", "tr a-z n-za-m")
        self.git("config", "filter.rot.smudge", "tr a-z n-za-m")
        self.commit({".gitattributes": "*.c filter=rot\n", "src/api/api.c": "plain\n"})
        self.assert_works()
        self.assertEqual((self.tree / "src/api/api.c").read_text(), "plain\nWorks\n")
        self.assertEqual(self.git("show", "writ/w:src/api/api.c"), "cynva\nWbexf")

    def test_a_filter_that_fails_leaves_files_as_stored(self):
        self.commit({".gitattributes": "*.c filter=gone\n"})
        self.git("config", "filter.gone.smudge", "no-such-program")
        self.git("config", "filter.gone.required", "true")
        result = self.sh(self.token, "cat src/api/api.c")
        self.assertEqual(result.stdout, "api\n")
        self.assertIn("a filter failed", result.stderr)

    def test_lfs(self):
        if not shutil.which("git-lfs", path=self.env["PATH"]):
            self.skipTest("git-lfs is not beside this git")
        self.git("lfs", "install")
        self.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old\n"})
        self.assertEqual(self.run_line(
            f"exec 2>&1; git status -s; rm old.bin; git checkout -q .; cat old.bin; "
            f"{change('new.bin', 'New')}"), "old")
        self.assert_clean()
        self.git("merge", "-q", "writ/w")
        self.assertEqual((self.repo / "new.bin").read_text(), "New\n")

        name = hashlib.sha256(b"Bad\n").hexdigest()
        stored = f"$(git rev-parse --git-dir)/lfs/objects/{name[:2]}/{name[2:4]}/{name}"
        self.assertIn("not what its pointer says", self.refused(
            f"echo Bad > bad.bin; git add bad.bin; rm {stored}; echo Odd > {stored}; "
            "git update-ref HEAD $(git commit-tree -p HEAD -m Bad $(git write-tree))"))

    def test_unsupported_layouts_are_named(self):
        old = self.wrap_git('[ "$1" = version ] && echo git version 2.37.9 && exit')
        self.assert_unsupported(self.repo, "2.38 or later", env=old)
        self.git("config", "extensions.unheardOf", "true")
        self.assert_unsupported(self.repo, "extensions.unheardof")

    def test_a_run_that_is_revoked_during_creation_is_stopped(self):
        gate = self.scratch / "gate"
        os.mkfifo(gate)
        env = self.wrap_git(f'[ "$1" = read-tree ] && [ -p {gate} ] && read x < {gate}')
        front = self.spawn("writ", "run", "--", "sleep", "600", token=self.token, env=env)
        with gate.open("w"):
            revoking = self.spawn("writ", "token", "revoke", "--actor", "worker")
            self.wait_until(
                lambda: self.writ("whoami", token=self.token, status=None).returncode, "it is dead"
            )
            gate.unlink()
        self.assertIn("revoked", self.finish(front, 124).stderr)
        self.finish(revoking)

    def test_a_failed_creation_leaves_nothing_and_takes_nothing(self):
        for verb in "read-tree", "update-ref":
            self.assert_unsupported(self.repo, "disk on fire", env=self.wrap_git(
                f'[ "$1" = {verb} ] && echo disk on fire >&2 && exit 1'))
            self.assertEqual(len(self.git("worktree", "list").splitlines()), 1)
        mine = write(self.tree / "mine", "mine\n")
        self.assertIn("not a worktree", self.sh(self.token, "true", status=125).stderr)
        mine.unlink()
        self.assert_works()


@unittest.skipUnless(os.geteuid() == 0, "only root can give a file to another user")
class Ownership(WritTest):
    AS_ROOT = True

    def test_another_users_repository_needs_safe_directory(self):
        token = self.mint("earlier")
        below = self.repo / "src"
        for path in self.repo, self.repo / ".git":
            os.chown(path, 12345, 12345)
            minted = self.writ("token", "mint", "x", cwd=below, status=1)
            for result in minted, self.sh(token, "true", status=126):
                self.assertIn(f"safe.directory {self.repo}", result.stderr)
            self.writ("token", "mint", "x", cwd=below, env={"SUDO_UID": "12345"})
            os.chown(path, 0, 0)
        os.chown(self.repo / ".git", 12345, 12345)
        self.git("config", "--global", "safe.directory", self.repo)
        self.sh(self.mint("later", cwd=below), "true")

    def test_no_worktree_is_made_in_a_directory_that_another_user_got_in_first(self):
        token = self.mint("worker", "--worktree", "w")
        beside = self.worktree("w").parent
        beside.parent.chmod(0o1777)
        beside.mkdir()
        os.chown(beside, 12345, 12345)
        self.assertIn("belongs to another user", self.sh(token, "true", status=126).stderr)
        self.assertEqual(os.listdir(beside), [])
        os.chown(beside, 0, 0)
        self.sh(token, "true")


class LayoutsOnCurrentGit(CurrentGit, Layouts):
    pass
