"""Filters that need a key."""
import shutil

from git_harness import CurrentGit, change, plant
from harness import write
from worktree_harness import WorktreeTest

ATTRIBUTES = "".join(f"{name} filter=git-crypt diff=git-crypt\n" for name in ("*.sec", ".env"))


class EncryptedTest(WorktreeTest):
    def setUp(self):
        super().setUp()
        if not shutil.which("git-crypt"):
            self.skipTest("git-crypt is not installed")
        self.execute("git-crypt", "init")
        self.commit({".gitattributes": ATTRIBUTES, "a.sec": "alpha\n", ".env": "hunter2\n"})

    def assert_encrypted(self, name):
        self.assertTrue(self.git("cat-file", "blob", name).startswith("\0GITCRYPT"), name)


class Everyday(EncryptedTest):
    def test_a_worktrees_whole_life(self):
        self.assertEqual(self.quietly("git status -s; cat a.sec"), "alpha")
        self.assertIn(" alpha\n+beta", self.quietly("echo beta >> a.sec; git diff"))
        self.run_line("git stash -q; git stash pop -q; git commit -qam Beta; "
                      f"git mv a.sec 'it is.sec'; {change('b.sec', 'New')}")
        self.assert_encrypted("writ/w:it is.sec")
        self.assert_encrypted("writ/w:b.sec")
        self.assert_clean()

        self.commit({"c.sec": "first\n", ".env": "hunter3\n"})
        self.assertEqual(self.quietly("git rebase -q main; git status -s; cat c.sec"), "first")
        self.assertEqual((self.tree / ".env").read_text(), "hunter3\n")
        self.commit({"c.sec": "second\n"})
        self.assertEqual(self.quietly("git merge -q --no-edit main; cat c.sec"), "second")
        self.commit({"c.sec": "third\n", ".env": "hunter4\n"})
        self.assertEqual(self.listed()["w"]["uncommitted"], [])
        self.verb("update", "w")
        self.assertEqual(self.quietly("git status -s; cat c.sec; ! cat .env 2>/dev/null"), "third")
        self.assertIn("+first", self.quietly("git log -p -- c.sec"))
        self.verb("merge", "w", "--rm")
        self.assertEqual((self.repo / "it is.sec").read_text(), "alpha\nbeta\n")
        self.assert_clean(self.repo)


class EverydayOnCurrentGit(CurrentGit, Everyday):
    pass


class Guards(EncryptedTest):
    def test_the_main_checkout_works_and_shows_no_key(self):
        token = self.main_checkout_token("--allow", f"read:{self.home}/**")
        self.assertEqual(self.quietly(f"touch a.sec; git status -s; {change('a.sec', 'Here')}",
                                      token), "")
        self.assert_encrypted("HEAD:a.sec")
        search = f"grep -rlas GITCRYPTKE[Y] {self.home} || :"
        self.assertIn("keys/default", self.execute("sh", "-c", search).stdout)
        self.assertEqual(self.run_line(search, token), "")
        self.assertEqual(self.run_line(search), "")

    def test_the_filter_decrypts_nothing_that_the_token_may_not_read(self):
        self.commit({"all.sec/.env": "hunter2 below\n"})
        self.commit({".env": "hunter2 again\n"})
        self.assertEqual(self.quietly("git cat-file --filters HEAD:a.sec"), "alpha")
        for blob, path in [("HEAD:.env", ".env"), ("HEAD~:.env", ".env"), ("HEAD:.env", "a.sec"),
                           ("HEAD:.env", "a.sec/../.env"), ("HEAD:all.sec/.env", "all.sec")]:
            result = self.sh(self.token, f"git cat-file blob {blob} | "
                             f"writ filter smudge git-crypt {path}", status=None)
            self.assertNotIn("hunter2", result.stdout + result.stderr, (blob, path))
            self.assertIn(f"writ: {path}: ", result.stderr)
        self.assertNotIn("hunter2", self.run_line("git log -p"))

    def test_a_copy_at_a_plain_path_is_not_decrypted(self):
        self.git("update-index", "--add", "--cacheinfo",
                 f"100644,{self.git('rev-parse', 'HEAD:.env')},copy")
        self.git("commit", "-qm", "Copy")
        self.assertNotIn("hunter2", self.run_line("writ filter smudge git-crypt copy < copy"))

    def test_a_decrypted_file_stays_personal_whoever_writes_it(self):
        self.add_rules({"effect": "deny", "action": "read", "resource": "*.sec",
                        "files": "personal", "actor": "guest"})
        guest = self.mint("guest", "--worktree", "w")
        self.quietly("git mv a.sec b.sec; git commit -qm Moved; git checkout -q main -- a.sec")
        self.assertEqual(self.quietly("cat a.sec"), "alpha")
        self.assertNotIn("alpha", self.run_line(
            "cat a.sec || :; git cat-file --filters HEAD:b.sec", guest))
        self.assertEqual(self.quietly("echo own > c.sec; git add c.sec; rm c.sec; "
                                      "git checkout -q c.sec; cat c.sec", guest), "own")

    def test_nothing_is_published_that_would_disclose_a_file(self):
        self.quietly(change("b.sec", "Fine"))
        commit = "git commit -qm Leak"
        hidden = "git update-index --add --cacheinfo 100644,$(git rev-parse HEAD:.env)"
        for line, reason in [
            (plant("a.sec", "plain"), "must be encrypted"),
            (f"echo '*.sec -filter' > .gitattributes; echo x > c.sec; git add c.sec; {commit}",
             "must be encrypted"),
            (change("src/.gitattributes", "none"), "says which files are encrypted"),
            (f"cp a.sec plain; git add plain; {commit}", "copy of an encrypted file"),
            (f"{hidden},c.sec; {commit}", "must be encrypted"),
            (f"{hidden.replace('100644', '160000')},c.sec; {commit}", "must be encrypted"),
            (f"{hidden},plain; {commit}", "copy of an encrypted file"),
        ]:
            self.assertIn(reason, self.refused(line), line)
            self.run_line("git reset -q --hard HEAD~")

    def test_a_new_secret_from_the_base_stays_encrypted_and_the_merge_works(self):
        self.quietly("true")
        self.commit({"src/.env": "hunter2\n"})
        result = self.sh(self.token, "git merge -q main; touch src/.env; git status -s; "
                         "! grep -s hunter2 src/.env")
        self.assertEqual(result.stdout, "")
        self.assertIn("src/.env: stays encrypted", result.stderr)

    def test_any_filter_can_be_marked_as_having_a_key(self):
        key = write(self.home / "key", "n-za-m")
        for step in "clean", "smudge":
            self.git("config", f"filter.rot.{step}", f": %f hunter2; tr a-z $(cat {key})")
        self.git("config", "filter.rot.keyed", "true")
        self.commit({".gitattributes": ATTRIBUTES + "*.c filter=rot\n", "src/api/api.c": "plain\n"})
        self.assertNotIn("hunter2", self.quietly(
            f"{change('src/api/api.c', 'more')}; {change('$(touch x).c', 'odd')}; git config -l"))
        self.assertEqual(self.git("show", "writ/w:src/api/api.c"), "cynva\nzber")
        self.assertEqual(list(self.writ_home.rglob("x")), [])

    def test_a_blob_that_a_filter_passes_on_or_forges_is_not_decrypted(self):
        for name, clean, smudge in [
            ("hex", 'x=$(cat); case $x in HEX*) echo $x;; *) echo HEX$(echo $x | base64);; esac',
             "cut -c4- | base64 -d"),
            ("same", "cat", "cat"),
        ]:
            for key, value in ("clean", clean), ("smudge", smudge), ("keyed", "true"):
                self.git("config", f"filter.{name}.{key}", value)
        self.commit({".gitattributes": "*.hex filter=hex\n.env filter=hex\n", ".env": "hunter2\n\n",
                     "a.sec": "plain\n"})
        self.assertEqual(self.quietly(f"{change('a.hex', 'Mine')}; git cat-file --filters @:a.hex"),
                         "Mine")
        for name in "hex", "same":
            line = f"writ filter clean {name} {name}.hex | writ filter smudge hex {name}.hex"
            self.assertRegex(self.run_line(f"git cat-file blob @:.env | {line}"), "^HEX")

    def test_nothing_is_published_in_the_clear_while_the_repository_is_locked(self):
        self.quietly("true")
        self.execute("git-crypt", "lock")
        self.quietly(change("plain", "Fine"))
        (self.repo / ".gitattributes").rename(self.home / "attributes")
        self.assertIn("git-crypt unlock", self.refused(change("a.sec", "More")))
        self.run_line("git reset -q HEAD~")
        (self.home / "attributes").rename(self.repo / ".gitattributes")
        shutil.rmtree(self.repo / ".git/git-crypt")
        (self.repo / ".git/worktrees/w/git-crypt").unlink()
        self.assertIn("git-crypt unlock", self.refused(change("b.sec", "Never")))

    def test_removal_does_not_lose_the_key(self):
        self.quietly("true")
        link = self.repo / ".git/worktrees/w/git-crypt"
        link.unlink()
        (self.repo / ".git/git-crypt").rename(link)
        self.assertIn("git-crypt export-key", self.declined("rm", "w"))

    def test_an_update_decrypts_no_blob_that_a_worker_has_put_at_another_path(self):
        self.commit({"b.sec": "beta\n"})
        self.run_line("echo own >> a.sec; git cat-file blob @:.env > b.sec; "
                      "echo 'a.sec filter=git-crypt' > .gitattributes; cd src/api; "
                      "echo api.c filter=git-crypt > .gitattributes; git cat-file blob @:.env | "
                      "writ filter smudge git-crypt src/api/api.c > api.c")
        for name in "src/api/api.c", "a.sec", "b.sec":
            (self.repo / name).chmod(0o755)
        self.git("commit", "-qam", "Modes")
        self.verb("update", "w")
        for name in "src/api/api.c", "b.sec":
            self.assertIn(b"GITCRYPT", (self.tree / name).read_bytes())
        self.assertEqual((self.tree / "a.sec").read_text(), "alpha\nown\n")

    def test_a_merge_decrypts_what_only_its_branch_encrypts(self):
        self.quietly("true")
        self.run_line("true", self.mint("here"))
        self.commit({".gitattributes": ATTRIBUTES + "new filter=git-crypt\n", "new": "mine\n"},
                    cwd=self.tree)
        self.verb("merge", "w")
        self.assertEqual((self.repo / "new").read_text(), "mine\n")
