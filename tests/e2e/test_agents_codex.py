"""The real Codex CLI, driven by a scripted model."""
from agents_harness import AgentTest
from harness import write
from real_agents import RealAgentTest
from scripted_model import Shell, Write


class Codex(RealAgentTest, AgentTest):
    AGENT = "codex"

    def start_codex(self, *steps):
        self.configure_outside()
        self.writ("hook", "install", "codex", "--token-file", self.token_file)
        self.script = self.model.script(*steps)
        return self.start_outside(self.script, "--dangerously-bypass-hook-trust",
                                  "--sandbox", "danger-full-access")

    def test_allowed_calls_are_sandboxed_and_denied_ones_get_our_reason(self):
        self.give("--ask", "exec:touch approved", "--ask", "write:Makefile")
        rule = dict(effect="deny", actor="*", action="exec", resource="rm *")
        self.add_rules({**rule, "reason": "nothing is deleted here"})
        write(self.home / "canary", "secret\n")
        process = self.start_codex(
            Shell('echo "run=$WRIT_RUN" | tee made; cat ~/canary', dict(workdir="src/api")),
            Shell("ls && rm README.md"),
            Write("src/new.c", "new"),
            Write(".envrc", "new"),
            Shell("touch approved", dict(tty=True)),
            Write("Makefile", "new"),
        )
        self.assertIn("touch approved", self.settle("approve")["resource"])
        self.assertIn("Makefile", self.settle("deny")["resource"])
        self.finish(process)
        ran, removal, _, forbidden, _, declined = self.script.results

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
        self.finish(self.start_codex(Shell("touch made")))
        self.assertIn("writ: no server", self.script.results[0])
        self.assertFalse((self.repo / "made").exists())
