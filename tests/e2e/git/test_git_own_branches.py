"""Work on a branch that the worker made itself is published under its rights, or reported."""
import json

from git_harness import GitTest, change
from harness import UNCHECKED


class OwnBranches(GitTest):
    def brancher(self, *flags):
        return self.mint("brancher", "--worktree", "w", "--allow", "branch:fix/*", *flags)

    def publish(self, line, token):
        """Gives standard error, and the status of each other branch."""
        report = self.scratch / "report.json"
        told = self.sh(token, f"set -e; {line}", "--report", report).stderr
        others = json.loads(report.read_text())["publish"].get("others", [])
        return told, {other["branch"]: other["status"] for other in others}

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def test_it_is_published_with_receipts_and_follows_the_worker(self):
        token = self.brancher()
        told, others = self.publish(
            f"{change('a', 'A')}; git branch fix/empty; git switch -qc fix/one; {change('b', 'B')};"
            f"git switch -qc fix/two main; {change('c', 'C')}; git switch -q fix/one", token)
        self.assertEqual(others, {"fix/one": "published", "fix/two": "published"})
        self.assertIn("published the branch fix/one", told)
        self.assertEqual(self.branches(), ["fix/one", "fix/two", "main", "writ/w"])
        self.assertEqual([self.subjects(f"main..{name}") for name in self.branches()],
                         [["B", "A"], ["C"], [], ["A"]])
        self.assertEqual(self.publish("true", token), ("", {}))

        self.publish("git commit -q --amend -m Better", token)
        self.assertEqual(self.subjects("main..fix/one"), ["Better", "A"])
        self.writ("verify", "main..fix/one")
        self.publish("git switch -q writ/w", token)
        self.assertEqual(self.writ_json("worktree", "list")["worktrees"][0]["unpublished"], [])
        self.git("branch", "-qD", "fix/two")
        self.assertEqual(self.publish("true", token), ("", {}))
        self.assertNotIn("fix/two", self.branches())
        self.assert_sound()

    def test_without_the_right_it_is_reported_and_kept(self):
        told, others = self.publish(
            f"git switch -qc fix/one; {change('a', 'A')}; git switch -q writ/w", self.token)
        self.assertEqual(others, {"fix/one": "private"})
        self.assertIn("the commits on fix/one stay private", told)
        self.assertEqual(self.publish("true", self.token), ("", others))
        self.assertEqual(self.branches(), ["main", "writ/w"])
        self.assertEqual(self.publish(told.split("worktree: ")[1], self.token)[1], {})
        self.assertEqual(self.subjects(), ["A"])

    def test_its_paths_are_checked_at_the_commit_and_when_it_is_published(self):
        token = self.brancher("--only", "commit:src/api/**")
        line = f"git switch -qc fix/one; {change('README.md', 'A')}"
        self.assertIn("this commit was not made", self.sh(token, line, status=123).stderr)
        told, others = self.publish(f"{UNCHECKED}git commit -qm A", token)
        self.assertEqual(others, {"fix/one": "refused"})
        self.assertIn("changes README.md", told)
        self.assertNotIn("fix/one", self.branches())
        self.assertEqual(self.publish("true", self.brancher())[1], {"fix/one": "published"})

    def test_a_branch_of_the_hosts_is_never_moved(self):
        token = self.brancher()
        self.git("branch", "fix/yours")
        self.publish("; ".join(f"git switch -qc fix/{name} main; {change(name, name)}"
                               for name in ("moved", "held", "free")), token)
        self.git("worktree", "add", "-q", self.home / "held", "fix/held")
        self.publish("git switch -q fix/moved", token)
        self.git("branch", "-f", "fix/moved", "main")
        guarded = "fix/moved", "fix/held", "fix/yours"
        before = self.git("rev-parse", *guarded)
        told, others = self.publish(change("x", "X"), token)
        self.assertEqual(others, {"fix/moved": "private"})
        self.assertIn("the host has moved it", told)
        told, others = self.publish("; ".join(f"git switch -q {name}; {change('x', name)}"
                                              for name in (*guarded[1:], "fix/free")), token)
        self.assertEqual(others["fix/free"], "published")
        self.assertRegex(told, "(?s)fix/held stay .*checked out in.*fix/yours stay .*not made in")
        self.assertEqual(self.git("rev-parse", *guarded), before)
