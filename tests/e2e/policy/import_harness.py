"""Imports another tool's settings, and asks the policy that results."""
import json

from harness import write

STRICTNESS = ["allow", "ask", "deny"]


class Importing:
    """For a WritTest."""

    def load(self, tool, *files):
        """Imports the texts or documents for `decide`. Gives the outcome of each reported rule."""
        self.sources = [
            write(self.scratch / f"settings{index or ''}",
                  file if isinstance(file, str) else json.dumps(file))
            for index, file in enumerate(files)]
        result = self.writ_json("policy", "import", "--from", tool, *self.sources)
        self.policy = write(self.scratch / "policy.json", json.dumps(result["policy"]))
        return {entry["rule"]: entry["outcome"] for entry in result["report"]}

    def decide(self, rights, actor="agent"):
        """The imported policy's decision on each ACTION:RESOURCE."""
        cases = [dict(zip(("action", "resource"), right.split(":", 1)), actor=actor, expect="allow")
                 for right in rights]
        tests = json.dumps({"home": "/home/me", "tests": cases})
        result = self.writ_json("policy", "test", "-", "--policy", self.policy, input=tests,
                                status=None)
        others = {failure["test"]: failure["decision"] for failure in result["failures"]}
        return {right: others.get(number, "allow") for number, right in enumerate(rights, 1)}

    def assert_decisions(self, actor="agent", **expected):
        wanted = {right: effect for effect, rights in expected.items() for right in rights}
        self.assertEqual(self.decide(list(wanted), actor), wanted)
