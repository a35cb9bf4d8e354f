"""Git inside takes in the base's changes to files that the host's tools obey."""
import os

from git_harness import change, plant
from git_places import PlacedTest, variants
from harness import write

OBEYED = (".vscode/settings.json", ".husky/pre-commit", "pkg/.envrc", ".mcp.json")
CLEAN = 'test -z "$(git status --porcelain)"'


def holding(text):
    return dict.fromkeys(OBEYED, text)


class Obeyed(PlacedTest):
    def on_host(self):
        """Apart from mount points, which nobody may read."""
        return {name: (self.tree / name).read_text()
                for name in OBEYED if os.access(self.tree / name, os.R_OK)}

    def move_main(self, files):
        if files:
            self.commit({**files, "upstream": str(files)}, cwd=self.base)
        else:
            self.git("rm", "-q", *OBEYED, cwd=self.base)
            self.git("commit", "-qm", "Remove", cwd=self.base)

    def take_in(self, verb, files):
        self.move_main(files)
        self.run_line(f"git {verb} -q main; {CLEAN}; echo x >> mine; git commit -qam More")
        self.assertEqual(self.on_host(), files)
        self.assertEqual(self.own_paths(), ["mine"])
        self.assert_clean_on_both_sides()

    def test_a_rebase_or_a_merge_takes_in_changes_and_removals(self):
        self.share({**holding("1\n"), "pkg/code": "1"})
        self.run_line(change("mine", "Mine"))
        self.take_in("rebase", holding("2\n"))
        self.take_in("merge", holding("3\n"))
        self.take_in("merge", {})
        self.assertFalse((self.tree / ".vscode").exists())

    def test_a_rebase_or_a_merge_takes_in_new_files(self):
        self.require_private_layer()
        self.run_line(change("mine", "Mine"))
        self.take_in("rebase", holding("1\n"))
        self.take_in("rebase", holding("2\n"))
        self.take_in("rebase", {})
        self.take_in("merge", holding("3\n"))

    def test_a_new_file_beside_an_obeyed_one(self):
        self.share({".vscode/tasks.json": "1\n"})
        self.run_line(change("mine", "Mine"))
        self.take_in("rebase", {".vscode/settings.json": "1\n"})

    def test_one_long_run_follows_every_change(self):
        self.require_private_layer()
        shell = self.begin()
        self.say(shell, change("mine", "Mine"))
        for files in holding("1\n"), holding("2\n"), {}, holding("3\n"):
            self.move_main(files)
            tip = self.git("rev-parse", "main")
            self.wait_until(lambda: self.say(shell, "git rev-parse main") == tip, "main is shown")
            self.assertEqual(self.say(shell, "git rebase -q main; git status -s"), "")
            self.wait_until(lambda: self.on_host() == files, f"the host has {files}")
            self.assertEqual(self.say(shell, "git status -s"), "")
        self.finish(shell)
        self.assertEqual(self.own_paths(), ["mine"])
        self.assert_clean_on_both_sides()

    def test_switching_and_stashing_leave_the_hosts_copy(self):
        self.share({**holding("1\n"), "pkg/code": "1"})
        self.move_main(holding("2\n"))
        self.run_line(f"""echo edit >> README.md; echo new > new; git stash -qu; {CLEAN}
            git switch -q --detach main; {CLEAN}; git switch -q --detach {self.branch}~; {CLEAN}
            git switch -q {self.branch}; {CLEAN}; git reset -q --hard; git clean -qfd
            git stash pop -q; git add -A; git commit -qm Mine""")
        self.assertEqual(self.own_paths(), ["README.md", "new"])
        self.assertEqual(self.on_host(), holding("1\n"))
        self.assert_clean_on_both_sides()

    def test_a_visit_to_a_branch_with_new_files_leaves_nothing(self):
        self.require_private_layer()
        self.move_main(holding("1\n"))
        self.run_line(f"git switch -q --detach main; {CLEAN}")
        self.assertEqual(self.on_host(), {})
        self.run_line(f"{CLEAN}; git switch -q {self.branch}; {CLEAN}; test ! -e .mcp.json")
        self.assertEqual(self.git("status", "--porcelain", "--ignored", cwd=self.tree), "")

    def test_the_users_edit_stays(self):
        self.share({".vscode/settings.json": "1\n"})
        write(self.tree / ".vscode/settings.json", "mine\n")
        self.move_main({".vscode/settings.json": "2\n"})
        self.assertIn("you have changed it", self.sh(self.token, "git merge -q main").stderr)
        self.assertEqual(self.on_host(), {".vscode/settings.json": "mine\n"})
        self.assertEqual(self.published(".vscode/settings.json"), "2")

    def test_a_workers_own_content_is_neither_published_nor_written(self):
        self.share({".vscode/settings.json": "1\n"})
        for path in OBEYED:
            self.assertIn(path, self.refused(plant(path, "planted")))
            self.run_line("git reset -q --hard HEAD~")
        self.refused(f"{plant(OBEYED[0], 'planted')}; git branch -f forged; "
                     "git update-ref refs/heads/main forged; git commit -q --allow-empty -m More")
        self.assertEqual(self.on_host(), {".vscode/settings.json": "1\n"})

    def test_optional_hooks_are_protected(self):
        self.share({"tools/hooks/pre-commit": "exit 0\n"})
        self.git("config", "core.hooksPath", ":(optional)tools/hooks")
        self.sh(self.token, "echo planted | tee -a tools/hooks/pre-commit", status=1)
        self.sh(self.token, "echo planted > tools/hooks/post-commit", status=None)
        self.assertIn("obey", self.refused(plant("tools/hooks/pre-commit", "planted")))
        self.assertEqual({path.name: path.read_text() for path in self.tree.glob("tools/hooks/*")},
                         {"pre-commit": "exit 0\n"})


globals().update(variants(Obeyed))
