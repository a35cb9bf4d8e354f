"""The examples for the Claude Agent SDK and the OpenAI Agents SDK, with the real ones."""
import shutil

from harness import write
from packages_harness import EXAMPLES, application
from real_agents import RealAgentTest
from scripted_model import FAREWELL, Call, Shell
from upstream import KEY

PROBE = "echo run=$WRIT_RUN; cat ~/canary; env"
COMMIT = "echo paging >> src/api/api.c && git commit -qam 'Add paging'"


class Example:
    def follow(self, name, script, *packages, **variables):
        write(self.home / "canary", "outside\n")
        program = shutil.copy(EXAMPLES / name, application(self, *packages))
        printed = self.execute("node", program, script.prompt, env=variables).stdout
        self.assertRegex(script.results[0], r"(?s)run=\w+")
        self.assertIn("canary: No such file", script.results[0])
        self.assertNotIn(KEY, script.results[0])
        self.assertEqual({value.split()[-1] for _, value in self.model.credentials}, {KEY})
        actor = name.partition("-")[0]
        self.assertEqual(self.git("log", "--format=%s", f"main..writ/{actor}"), "Add paging")
        self.assertEqual(self.writ_json("token", "list", "--actor", actor)["tokens"], [])
        return printed


class Claude(Example, RealAgentTest):
    AGENT = "claude"

    def test_the_example(self):
        self.store_key()
        script = self.model.script(Shell(PROBE), Shell(COMMIT))
        self.assertEqual(self.follow("claude-agent-sdk.mjs", script, "@anthropic-ai"),
                         f"{FAREWELL}\npublished\n")


class OpenAI(Example, RealAgentTest):
    AGENT = "codex"  # for the model, which then speaks OpenAI's protocol

    def test_the_example(self):
        self.writ("policy", "add", "allow", "shop.order:*")
        calls = ("shell", PROBE), ("shell", COMMIT), ("order", "test-1"), ("order", "live-1")
        script = self.model.script(*(Call(tool, {"text": text}) for tool, text in calls))
        printed = self.follow("openai-agents-sdk.mjs", script, "@openai", "zod", OPENAI_API_KEY=KEY,
                              OPENAI_BASE_URL=f"{self.model.url}/v1",
                              OPENAI_AGENTS_DISABLE_TRACING="1")
        self.assertEqual(printed, f"{FAREWELL}\n")
        self.assertEqual(script.results[2], "Order test-1 has shipped.")
        self.assertIn("refused: shop.order live-1", script.results[3])
        self.assertNotIn("shipped", script.results[3])
