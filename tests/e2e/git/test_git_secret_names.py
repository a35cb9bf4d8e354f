"""Files with a secret's name: tracked ones are ordinary, and the user's are never published."""
from git_harness import plant
from git_places import PlacedTest, variants
from harness import UNCHECKED, write

ADD_ALL = "git add -A; git commit -qm All"


class SecretNames(PlacedTest):
    def test_tracked_ones_are_read_edited_and_published(self):
        self.share({"tests/.env": "A=1\n", ".env.example": "B=1\n"})
        self.quietly("echo A=2 >> tests/.env; sed -i s/1/2/ .env.example")
        self.quietly(f"grep -q A=2 tests/.env; {ADD_ALL}")
        self.assertEqual(self.published("tests/.env"), "A=1\nA=2")
        self.assertEqual(self.quietly("cat .env.example"), "B=2")
        self.commit({"tests/.env.ci": "C=1\n"}, cwd=self.base)
        self.assertEqual(self.quietly("git rebase -q main; cat tests/.env.ci"), "C=1")
        self.assert_clean_on_both_sides()

    def test_a_workers_copy_is_its_own(self):
        self.share({".env.example": "B=1\n", ".gitignore": ".env\n"})
        self.quietly("cp .env.example .env; echo C=1 >> .env")
        self.assertEqual(self.quietly("cat .env; rm .env; cp .env.example .env"), "B=1\nC=1")
        self.assert_clean_on_both_sides()

    def test_one_that_the_user_creates_during_a_run_is_not_published(self):
        shell = self.begin()
        for name in ".env", "src/api/id_rsa", "new/deep/.env.staging":
            write(self.tree / name, "hunter2\n")
            self.wait_until(lambda: self.say(shell, "git status -s") == "", f"{name} is ignored")
        self.say(shell, f"echo a > a; {ADD_ALL}")
        self.finish(shell)
        self.assertEqual(self.own_paths(), ["a"])
        self.assertEqual((self.tree / ".env").read_text(), "hunter2\n")

    def test_nor_is_one_that_git_added_before_it_was_hidden(self):
        shell = self.begin()
        write(self.tree / ".env", "hunter2\n")
        self.say(shell, UNCHECKED + plant(".env", "hunter2"))
        self.assertIn(".env", self.finish(shell, status=123).stderr)
        self.assertEqual(self.own_paths(), [])

    def test_the_users_edit_of_a_tracked_one_is_not_published(self):
        self.share({".env": "KEY=\n"})
        shell = self.begin()
        write(self.tree / ".env", "KEY=hunter2\n")
        self.wait_until(lambda: self.say(shell, "git ls-files -t .env") == "S .env", "it is hidden")
        self.say(shell, f"echo a > a; {ADD_ALL}")
        self.finish(shell)
        self.quietly(f"echo b > b; {ADD_ALL}")
        self.assertEqual(self.own_paths(), ["a", "b"])


globals().update(variants(SecretNames))
