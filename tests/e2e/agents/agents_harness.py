"""Speaks to `writ hook` as each agent does."""
import json
import os
from collections import namedtuple
from pathlib import Path

from harness import WritTest, write

Ruling = namedtuple("Ruling", "decision reason command input", defaults=[{}])
SHELLS = {"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command", "amp": "Bash"}
NODE_MODULES = Path(os.environ.get("WRIT_TEST_NODE_MODULES", "/nonexistent"))
CODEX = NODE_MODULES / ".bin/codex"


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch", ""])


class AgentTest(WritTest):
    def give(self, *flags, actor="agent"):
        """Mints the token that hooks use from here on."""
        self.token = self.mint(actor, *flags)
        self.token_file = write(self.home / "agent.jwt", self.token + "\n")

    def start_hook(self, agent, tool, input, **fields):
        event = {
            "hook_event_name": "BeforeTool" if agent == "gemini" else "PreToolUse",
            "session_id": "s",
            "cwd": str(self.repo),
            "tool_name": tool,
            "tool_input": input,
            **fields,
        }
        source = write(self.scratch / "event.json", json.dumps(input if agent == "amp" else event))
        with source.open() as stdin:
            source.unlink()
            return self.spawn(
                *("writ", "hook", agent, "--token-file", self.token_file),
                env={"AGENT_TOOL_NAME": tool},
                stdin=stdin,
            )

    def ruling(self, agent, result):
        """Reads a hook's ending by the agent's rules, and fails if the agent would not obey it."""
        if result.returncode == 2:
            self.assertTrue(result.stderr.strip())
            return Ruling("deny", result.stderr, None)
        if agent == "amp":
            return Ruling(["allow", "ask"][result.returncode], result.stderr, None)
        self.assertEqual(result.returncode, 0, result.stderr)
        if not result.stdout:
            return Ruling("allow", "", None)
        answer = json.loads(result.stdout)
        output = answer.get("hookSpecificOutput", {})
        if agent == "gemini":
            input = output.get("tool_input", {})
            return Ruling(answer["decision"], answer["reason"], input.get("command"), input)
        self.assertEqual(output["hookEventName"], "PreToolUse")
        decision = output.get("permissionDecision", "abstain")
        input = output.get("updatedInput", {})
        command = input.get("command")
        if agent == "codex":
            self.assertEqual(decision, "allow" if command else "deny")
        return Ruling(decision, output.get("permissionDecisionReason"), command, input)

    def hook(self, agent, tool, input, **fields):
        return self.ruling(agent, self.finish(self.start_hook(agent, tool, input, **fields), None))

    def shell(self, agent, line, **fields):
        key = "cmd" if agent == "amp" else "command"
        return self.hook(agent, SHELLS[agent], {key: line}, **fields)

    def notify(self, agent, kind, status=0, **fields):
        """Sends an event other than a tool call."""
        event = {"hook_event_name": kind, "session_id": "s", "cwd": str(self.repo), **fields}
        return self.writ("hook", agent, token=self.token, input=json.dumps(event), status=status)

    def assert_allowed(self, ruling):
        self.assertEqual(ruling.decision, "allow", ruling.reason)

    def assert_denied(self, ruling, cause):
        self.assertEqual(ruling.decision, "deny", ruling.reason)
        self.assertIn(cause, ruling.reason)

    def approvals(self):
        return self.api("GET", "/v1/approvals?state=pending", self.admin_token())["approvals"]

    def settle(self, verb):
        (approval,) = self.wait_until(self.approvals, "something asks")
        self.api("POST", f"/v1/approvals/{approval['id']}/{verb}", self.admin_token(), {})
        return approval
