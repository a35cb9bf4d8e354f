"""What the tests of `writ worktree` share."""
from git_harness import GitTest


class WorktreeTest(GitTest):
    def verb(self, *arguments, **options):
        return self.writ("worktree", *arguments, **options)

    def verb_json(self, *arguments, **options):
        return self.writ_json("worktree", *arguments, **options)

    def listed(self):
        return {entry["name"]: entry for entry in self.verb_json("list")["worktrees"]}

    def everything(self):
        """Every ref, and each checkout's index and files."""
        state = {"refs": self.git("for-each-ref")}
        for tree in (self.repo, self.tree):
            state[tree] = self.git("ls-files", "--stage", cwd=tree)
            state.update({path: path.read_bytes() for path in tree.rglob("*")
                          if path.is_file() and ".git" not in path.relative_to(tree).parts})
        return state

    def declined(self, *arguments, **options):
        """Runs a verb that must exit 1 and change nothing, and gives standard error."""
        before = self.everything()
        result = self.verb(*arguments, status=1, **options)
        self.assertEqual(self.everything(), before)
        return result.stderr
