"""The real Codex CLI, driven by a scripted model."""
import json
import sys
import unittest
from pathlib import Path

from agents_harness import CODEX, AgentTest, patch
from harness import write


def command(line, **arguments):
    arguments = json.dumps({"cmd": line, "yield_time_ms": 30000, **arguments})
    return {"type": "function_call", "name": "exec_command", "arguments": arguments}


def add_file(path):
    text = patch(f"*** Add File: {path}", "+new")
    return {"type": "custom_tool_call", "name": "apply_patch", "input": text}


@unittest.skipUnless(CODEX.exists(), "Codex is not installed; `make test` installs it")
class Codex(AgentTest):
    def start_codex(self, *calls):
        self.writ("hook", "install", "codex", "--token-file", self.token_file)
        script = write(self.scratch / "calls.json", json.dumps(calls))
        model = Path(__file__).with_name("scripted_model.py")
        with script.open() as stdin:
            return self.spawn(sys.executable, model, CODEX, stdin=stdin)

    def test_allowed_calls_are_sandboxed_and_denied_ones_get_our_reason(self):
        self.give("--ask", "exec:touch approved", "--ask", "write:Makefile")
        rule = dict(effect="deny", actor="*", action="exec", resource="rm *")
        self.add_rules({**rule, "reason": "nothing is deleted here"})
        write(self.home / "canary", "secret\n")
        process = self.start_codex(
            command('echo "run=$WRIT_RUN" | tee made; cat ~/canary', workdir="src/api"),
            command("ls && rm README.md"),
            add_file("src/new.c"),
            add_file(".envrc"),
            command("touch approved", tty=True),
            add_file("Makefile"),
        )
        self.assertIn("touch approved", self.settle("approve")["resource"])
        self.assertIn("Makefile", self.settle("deny")["resource"])
        ran, removal, _, forbidden, _, declined = json.loads(self.finish(process).stdout)

        self.assertRegex((self.repo / "src/api/made").read_text(), r"run=\w+")
        self.assertIn("canary: No such file", ran)
        self.assertIn("nothing is deleted here", removal)
        self.assertIn("tools outside the sandbox run or obey", forbidden)
        self.assertIn("writ: refused", declined)
        self.assertEqual(
            self.git("status", "--porcelain").splitlines(),
            ["?? approved", "?? src/api/made", "?? src/new.c"],
        )

    def test_nothing_runs_without_the_server(self):
        self.give()
        self.stop_server()
        (result,) = json.loads(self.finish(self.start_codex(command("touch made"))).stdout)
        self.assertIn("writ: no server", result)
        self.assertFalse((self.repo / "made").exists())
