"""For tests of what a new worktree inherits: a main checkout with a large dependency folder."""
import os

from files_harness import FilesTest, all_below, describe
from harness import write

# More entries than Writ would copy.
PACKAGES = {f"p{number}/lib/index.js": f"package {number}\n" for number in range(40)}


def contents(root):
    return {name: (describe(root / name), (root / name).lstat().st_mtime_ns)
            for name in all_below(root) if not name.startswith(".git/")}


class WorkspaceTest(FilesTest):
    def setUp(self):
        super().setUp()
        self.commit({".gitignore": "node_modules/\n.venv\nbuild\ndata\n*.local\n.env\n"})
        self.install("node_modules")

    def install(self, folder, root=None):
        for name, text in PACKAGES.items():
            write((root or self.repo) / folder / name, text)

    def worker_in(self, name, *flags):
        return self.mint(name, "--worktree", name, "--allow", f"sandbox:{self.BACKEND}", *flags)

    def out(self, token, line, **options):
        return self.sh(token, line, "--backend", self.BACKEND, **options).stdout

    def snapshots(self):
        return sorted(path.parent for path in self.writ_home.glob("shared/*/*/tree")
                      if not path.parent.is_symlink())

    def is_copy(self, folder="node_modules"):
        return os.path.exists(self.root / folder / "p0/lib/index.js")
