"""`writ worktree add`."""
from git_harness import change
from worktree_harness import WorktreeTest


class Add(WorktreeTest):
    def test_it_prints_only_the_path_and_a_run_uses_that_worktree(self):
        result = self.verb("add", "w")
        self.assertEqual((result.stdout, result.stderr), (f"{self.tree}\n", ""))
        self.assert_clean()
        self.quietly(change("a", "one"))
        self.assertEqual(self.verb_json("add", "w", "--repo", self.repo, cwd=self.scratch),
                         {"name": "w", "path": str(self.tree)})
        self.assertEqual(self.subjects(), ["one"])

    def test_from_sets_the_start_and_a_branch_is_the_base_too(self):
        self.git("branch", "release")
        self.git("tag", "-am", "First", "v1")
        first = self.git("rev-parse", "HEAD")
        self.commit({"later": "later\n"})
        self.verb("add", "w", "--from", "release")
        self.verb("add", "tagged", "--from", "v1")
        self.verb("add", "beside", "--from", "HEAD", cwd=self.tree)
        self.assertEqual({name: (entry["commit"], entry["base"])
                          for name, entry in self.listed().items()},
                         {"w": (first, "release"), "tagged": (first, "main"),
                          "beside": (first, "writ/w")})
        self.assertFalse((self.tree / "later").exists())
        self.quietly(change("a", "fix"))
        self.verb("merge", "w")
        self.assertEqual(self.subjects("v1..release"), ["fix"])

    def test_a_start_that_cannot_be_used_is_refused(self):
        self.verb("add", "w")
        self.git("branch", "writ/old")
        self.assertIn("worktree w exists", self.declined("add", "w", "--from", "main"))
        self.assertIn("branch writ/old exists", self.declined("add", "old", "--from", "main"))
        for ref in ("nowhere", "main:README.md", "--all", "^main", ""):
            self.assertIn("--from", self.verb("add", "new", f"--from={ref}", status=2).stderr)
        self.verb("add", ".", status=2)
        self.assertEqual([path.name for path in self.tree.parent.iterdir()], ["w"])
