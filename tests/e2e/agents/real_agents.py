"""Runs the real agents of tests/package.json against the scripted model.

Each test has a network namespace with no way out, a scratch home, and few variables.
"""
import json
import os
import subprocess
from pathlib import Path

from harness import write
from net_harness import NetTest
from scripted_model import Model
from upstream import KEY

NODE_MODULES = Path(os.environ.get("WRIT_TEST_NODE_MODULES", "/nonexistent"))
# No install script has run, so these are the files that such a script would put in place.
PROGRAMS = {agent: next(NODE_MODULES.glob(pattern), None) for agent, pattern in {
    "claude": "@anthropic-ai/claude-code-linux-*/claude",
    "codex": "@openai/codex/bin/codex.js",
    "gemini": "@google/gemini-cli/bundle/gemini.js",
    "opencode": "opencode-linux-*/bin/opencode",
}.items()}
SECRETS = dict(claude="anthropic", codex="openai", gemini="gemini", opencode="anthropic")

# The arguments that make each do one task with no terminal; the prompt follows.
ONE_TASK = dict(claude=["-p"], codex=["exec"], gemini=["-p"], opencode=["run"])

CODEX_CONFIG = """\
model_provider = "script"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
[model_providers.script]
name = "script"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False},
}


class RealAgentTest(NetTest):
    """`self.model` serves AGENT, which is in `PATH`."""

    AGENT = None

    def setUp(self):
        if not PROGRAMS[self.AGENT]:
            self.skipTest(f"{self.AGENT} is not installed; `make test` installs it")
        super().setUp()
        self.model = Model(self, self.AGENT)
        self.program = self.home / ".local/bin" / self.AGENT
        self.program.parent.mkdir(parents=True)
        self.program.symlink_to(PROGRAMS[self.AGENT])
        self.env["PATH"] += f":{self.program.parent}"

    def store_key(self):
        """For the agent inside a sandbox: the broker leads to the model."""
        url = self.model.url + ("/v1" if self.AGENT == "codex" else "")
        self.writ("secret", "set", SECRETS[self.AGENT], "--url", url, input=KEY)

    def configure_outside(self):
        """For the agent outside any sandbox. It writes the settings, so install hooks later."""
        url = self.model.url
        self.env["TMPDIR"] = str(self.scratch / "tmp")
        os.makedirs(self.env["TMPDIR"], exist_ok=True)
        if self.AGENT == "claude":
            self.env.update(ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY=KEY,
                            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
        elif self.AGENT == "codex":
            self.env.update(OPENAI_API_KEY=KEY)
            write(self.home / ".codex/config.toml", CODEX_CONFIG.format(url=url))
        elif self.AGENT == "gemini":
            self.env.update(GOOGLE_GEMINI_BASE_URL=url, GEMINI_API_KEY=KEY,
                            GEMINI_CLI_NO_RELAUNCH="true")
            write(self.home / ".gemini/settings.json", json.dumps(GEMINI_SETTINGS))
        else:
            self.env.update(ANTHROPIC_BASE_URL=f"{url}/v1", ANTHROPIC_API_KEY=KEY,
                            OPENCODE_DISABLE_AUTOUPDATE="1", OPENCODE_DISABLE_MODELS_FETCH="1")

    def task(self, script, *flags):
        """The agent's arguments for following the script."""
        return [*ONE_TASK[self.AGENT], script.prompt, *flags]

    def start_outside(self, script, *flags, **options):
        """After `configure_outside`. Wait for it with `finish`."""
        return self.spawn(self.program, *self.task(script, *flags), stdin=subprocess.DEVNULL,
                          **options)
