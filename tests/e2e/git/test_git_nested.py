"""Repositories inside a worktree: those that a run makes, and those of the user's."""
from git_harness import change
from git_places import PlacedTest, variants

LOCAL = "-c protocol.file.allow=always"


class Nested(PlacedTest):
    def setUp(self):
        super().setUp()
        self.library = self.make_repo(self.home / "library")
        self.canary = self.scratch / "canary"
        self.monitor = ("config core.fsmonitor "
                        f"'test -d {self.writ_home} && touch {self.canary}; false'")
        place = () if self.IN_MAIN_CHECKOUT else ("--worktree", "w")
        self.token = self.mint("cloner", *place, "--allow", f"read:{self.library}/**")

    def assert_not_obeyed(self, directory):
        for place in self.tree, self.tree / directory:
            self.git("status", cwd=place)
        self.git("add", "-An", cwd=self.tree)
        self.assertFalse(self.canary.exists())

    def add_submodule(self):
        self.git(*LOCAL.split(), "submodule", "-q", "add", self.library, "lib", cwd=self.base)
        self.share({"a": "1"})
        self.git("submodule", "-q", "deinit", "-f", "--all", cwd=self.base)

    def test_a_repository_made_inside_works_there_and_is_not_obeyed(self):
        self.require_private_layer()
        first, second = self.begin(), self.begin()
        self.say(first, f"git init -q made; git clone -q {self.library} deps/cloned")
        for directory in "made", "deps/cloned":
            self.say(first, f"cd {directory}; git {self.monitor}; {change('a', 'First')}")
            self.assertIn("First", self.run_line(f"git -C {directory} log -1 --format=%s"))
            self.wait_until(lambda: "First" in self.say(second, f"git -C {directory} log -1"),
                            "an older run sees the repository")
            self.say(second, f"cd {directory}; {change('a', 'Second')}")
            self.assert_not_obeyed(directory)
        said = self.finish(first).stderr + self.finish(second).stderr
        self.assertEqual(["private layer" in line for line in said.splitlines()], [True, True])
        self.assertEqual(self.quietly("git -C made log --format=%s").split(), ["Second", "First"])
        self.assert_not_obeyed("made")
        self.assertEqual(list(self.tree.glob("*/**/.git")), [])
        self.assertEqual(self.subjects(f"main..{self.branch}"), [])
        self.execute("sh", "-c", f"git {self.monitor}; git status", cwd=self.library)
        self.assertTrue(self.canary.exists())

    def test_a_clone_can_be_moved_removed_and_made_again(self):
        self.require_private_layer()
        clone = f"git clone -q {self.library} one"
        self.run_line(f"{clone}; rm -rf one; {clone}; mv one two; {clone}; git -C two fsck")
        self.assertEqual(self.quietly("mv two three; git -C three rev-parse --git-dir"), ".git")
        self.run_line(f"rm -rf one/.git; git init -q one; git clean -qffdx; {clone}; rm -rf one")
        self.assert_clean_on_both_sides()

    def test_adding_everything_publishes_the_rest(self):
        self.require_private_layer()
        add = "echo x >> README.md; git add -A; git commit -qm All"
        self.run_line(f"git clone -q {self.library} lib; git -C lib {self.monitor}; {add}")
        self.run_line(f"git init -q empty; touch empty/file; {add}")
        self.assertEqual(self.own_paths(), ["README.md"])
        self.assert_not_obeyed("lib")
        self.assertIn("made in the sandbox", self.refused("git add -f lib; git commit -qm Link"))

    def test_a_clone_without_its_git_directory_is_plain_files(self):
        self.require_private_layer()
        self.run_line(f"git clone -q {self.library} lib; rm -rf lib/.git lib/src; git add -A; "
                      "git commit -qm Vendored")
        self.assertEqual(self.own_paths(), ["lib/README.md"])

    def test_a_submodule_is_set_up_inside(self):
        self.require_private_layer()
        self.add_submodule()
        shell = self.begin()
        self.say(shell, f"git {LOCAL} submodule -q update --init; git -C lib {self.monitor}")
        self.assert_not_obeyed("lib")
        self.finish(shell)
        look = ("git status -s; cat lib/README.md; git -C lib log --format=%s; "
                "git submodule status | cut -c1; git submodule -q update")
        self.assertEqual(self.quietly(look), "readme\nStart\n ")
        self.run_line(change("a", "A"))
        self.assertEqual(self.own_paths(), ["a"])
        self.assert_not_obeyed("lib")
        self.assert_clean()
        self.run_line(f"git submodule -q deinit -f lib; git {LOCAL} submodule -q update --init")
        self.git(*LOCAL.split(), "submodule", "-q", "update", "--init", cwd=self.tree)
        self.assert_not_obeyed("lib")
        self.assert_clean_on_both_sides()

    def test_a_submodule_is_set_up_beside_one_of_the_hosts(self):
        self.require_private_layer()
        self.git(*LOCAL.split(), "submodule", "-q", "add", self.library, "old", cwd=self.base)
        self.add_submodule()
        self.git(*LOCAL.split(), "submodule", "-q", "update", "--init", "old", cwd=self.tree)
        self.quietly(f"git {LOCAL} submodule -q update --init; git -C lib {self.monitor}")
        look = "git status -s; git submodule -q foreach git log --format=%s"
        self.assertEqual(self.quietly(look), "Start\nStart")
        self.assert_not_obeyed("lib")

    def test_no_git_directory_is_mounted_in_the_main_checkout(self):
        if self.IN_MAIN_CHECKOUT:
            self.skipTest("a run there has its private git directory at .git")
        self.add_submodule()
        self.git(*LOCAL.split(), "submodule", "-q", "update", "--init", cwd=self.tree)
        places = self.quietly("git rev-parse --absolute-git-dir --git-path hooks; "
                              "git -C lib rev-parse --absolute-git-dir; git status -s").split()
        self.assertEqual(len(places), 3)
        if self.BACKEND != "landlock":
            self.assertEqual(places, ["/run/writ/git/" + rest
                                      for rest in ("dir", "writ-hooks", "dir/modules/lib")])
            self.assertNotIn(f" {self.repo}/", self.quietly("cut -d' ' -f1,5 /proc/self/mountinfo"))

    def test_the_users_clone_keeps_its_password_and_its_history(self):
        clone = self.tree / "theirs"
        self.git("clone", "-q", self.library, clone)
        self.git("remote", "set-url", "origin", "https://me:hunter2@example.com/x.git", cwd=clone)
        before = sorted(clone.glob(".git/**/*"))
        result = self.sh(self.token, "cat theirs/.git/config; git -C theirs remote -v; "
                         "rm -rf theirs/.git; mv theirs/.git theirs/moved; mv theirs ours; "
                         "cat */*/config", status=None)
        self.assertNotIn("hunter2", result.stdout + result.stderr)
        self.assertEqual(sorted(clone.glob(".git/**/*")), before)
        self.assertEqual(self.quietly("git -C theirs log --format=%s; git -C theirs status -s; "
                                      "git status -s"), "Start\n?? theirs/")
        self.run_line(change("a", "A"))
        self.assertEqual(self.own_paths(), ["a"])

    def test_without_a_private_layer_none_is_made(self):
        if self.BACKEND != "landlock":
            self.skipTest("this backend has a private layer")
        self.assertIn("obeys", self.sh(self.token, "git init -q made || exit 9", status=9).stderr)
        self.assertFalse((self.tree / "made/.git").exists())


globals().update(variants(Nested))
