"""An installer in Husky's manner works inside, and changes nothing that the host's git obeys."""
from git_harness import change
from git_places import PlacedTest, variants
from harness import write

INSTALL = """set -e
git config core.hooksPath .husky/_
mkdir -p .husky/_
rm -f .husky/_/legacy.sh
printf '*' > .husky/_/.gitignore
echo 'exec sh -e ".husky/${0##*/}" "$@"' > .husky/_/h
printf '#!/bin/sh\\n# %s\\n. "${0%%/*}/h"\\n' "$1" > .husky/_/commit-msg
chmod 755 .husky/_/commit-msg
"""


class Installers(PlacedTest):
    def setUp(self):
        self.require_private_layer()
        super().setUp()

    def add_project(self):
        self.share({"install.sh": INSTALL, ".husky/commit-msg": 'echo Hooked >> "$1"\n'})

    def obeyed_on_host(self):
        files = [self.repo / ".git/config", *self.repo.glob(".git/hooks/*"),
                 *self.tree.glob(".husky/**/*")]
        return {path: path.read_text() for path in files if path.is_file()}

    def install_inside(self):
        before = self.obeyed_on_host()
        shell = self.begin()
        self.say(shell, f"sh install.sh inside; {change('a', 'A')}")
        self.assertEqual(self.obeyed_on_host(), before)
        self.assertNotIn("refused", self.finish(shell).stderr)
        self.quietly(f"grep -q inside .husky/_/commit-msg; {change('a', 'B')}")
        self.quietly(f"sh install.sh again; {change('a', 'C')}")
        self.assertEqual(self.subjects(f"main..{self.branch}"),
                         ["C Hooked", "B Hooked", "A Hooked"])
        self.assertEqual(self.obeyed_on_host(), before)
        self.assert_clean_on_both_sides()

    def test_where_the_host_never_ran_it(self):
        self.add_project()
        self.install_inside()
        self.assertFalse((self.tree / ".husky/_").exists())

    def test_where_the_host_ran_it_in_this_checkout(self):
        self.add_project()
        self.execute("sh", "install.sh", "host", cwd=self.tree)
        self.install_inside()

    def test_where_the_host_ran_it_in_another_checkout(self):
        self.add_project()
        self.execute("sh", "install.sh", "host", cwd=self.base)
        self.install_inside()

    def test_the_base_changes_a_hook_after_the_install(self):
        self.add_project()
        self.run_line("sh install.sh inside")
        self.commit({".husky/commit-msg": 'echo Newer >> "$1"\n'}, cwd=self.base)
        self.quietly("git merge -q main")
        self.quietly(change("a", "A"))
        self.assertEqual(self.subjects(f"main..{self.branch}"), ["A Newer"])
        self.assert_clean_on_both_sides()

    def test_one_that_only_names_a_directory_of_tracked_hooks(self):
        write(self.base / ".githooks/commit-msg", "", 0o755)
        self.share({".githooks/commit-msg": '#!/bin/sh\necho Hooked >> "$1"\n'})
        self.git("config", "core.hooksPath", ".githooks")
        self.quietly(change("a", "A"))
        self.git("config", "--unset", "core.hooksPath")
        self.quietly(change("a", "B"))
        self.quietly("git config core.hooksPath .githooks")
        self.quietly("git config rerere.enabled true")
        self.quietly(change("a", "C"))
        self.assertEqual(self.subjects(f"main..{self.branch}"), ["C Hooked", "B", "A Hooked"])

    def test_a_project_that_had_no_hooks(self):
        self.share({"install.sh": INSTALL})
        self.run_line("""sh install.sh inside; echo 'echo Hooked >> "$1"' > .husky/commit-msg""")
        self.quietly("echo a > a; git add -A; git commit -qm A")
        self.assertEqual(self.subjects(f"main..{self.branch}"), ["A Hooked"])
        self.assertFalse((self.tree / ".husky").exists())


globals().update(variants(Installers))
