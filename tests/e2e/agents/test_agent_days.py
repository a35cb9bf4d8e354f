"""Each real agent whole under `writ agent`, through a day's work."""
import base64
import json
import subprocess
import time

from harness import write
from real_agents import RealAgentTest
from scripted_model import FAREWELL, Call, Read, Shell, SubAgent, Write
from test_run_terminal import TerminalTest
from upstream import KEY

SERVE = "setsid python3 -m http.server 8000 -b 127.0.0.1 </dev/null >/dev/null 2>&1 &"
CALL = "curl -sS --retry 60 --retry-delay 1 --retry-connrefused localhost:8000/src/api/paging.c"
FETCH = "curl -sS http://files.example.com/hello"
SEARCH = "env > ~/env; grep -rlF real-key-0123''456789 ~ /tmp; echo found=$?"
INSTRUCTIONS = dict(claude=".claude/CLAUDE.md", codex=".codex/AGENTS.md",
                    gemini=".gemini/GEMINI.md", opencode=".config/opencode/AGENTS.md")
CODEX_SETTINGS = f'''
developer_instructions = """
Say "done".
"""
model_provider = "mine"
[model_providers.mine]
experimental_bearer_token = "{KEY}"
[mcp_servers.paid]
command = "true"
env = {{ PAID = "{KEY}" }}
'''


class Day:
    def tearDown(self):
        """An agent may shrug off a route that its rights lack, and lose a feature."""
        refusals = self.writ("audit", "--kind", "secret.refused", "--json").stdout
        self.assertNotIn('"denied"', refusals)

    def start_agent(self, script, *flags):
        return self.spawn("writ", "agent", self.AGENT, "api", *flags, "--", *self.task(script),
                          stdin=subprocess.DEVNULL)

    def pending(self):
        return self.api("GET", "/v1/approvals?state=pending", self.admin_token())["approvals"]

    def assert_signs_in(self, credential, *flags, **options):
        """The model gets the credential, and the sandbox does not."""
        script = self.model.script(Shell(SEARCH))
        self.model.credentials.clear()
        self.writ("agent", self.AGENT, *flags, "--", *self.task(script), input="", **options)
        self.assertIn("found=1", script.results[0])
        self.assertEqual({value for _, value in self.model.credentials}, {credential})
        return self.model.requests[-1].headers

    def test_a_task_in_a_swarm(self):
        self.store_key()
        idle = self.model.script()
        self.model.script(Shell('grep "No such file" "$WRIT_FAILURE_LOG" && touch new && '
                                "git add new && git commit -qm Mend"), prompt="An earlier try")
        worker = dict(actor="api", agent=self.AGENT, prompt=f"- {idle.prompt}", check="ls new",
                      retries=1)
        self.writ("swarm", "-", input=json.dumps({"workers": [worker]}))
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/api"), "Mend")
        self.assertTrue(idle.done.is_set())

    def test_a_day_and_the_next(self):
        self.store_key()
        self.serve_http()
        write(self.home / INSTRUCTIONS[self.AGENT], "Prefer short functions.\n")
        write(self.home / "canary", "outside\n")
        root = self.worktree("api")
        helper = SubAgent(Shell("echo run=$WRIT_RUN; cat ~/canary 2>&1"))
        script = self.model.script(
            Write(root / "src/api/paging.c", "paging\n"),
            Shell(SERVE),
            Shell(CALL),
            helper,
            Write(root / "src/web/new.js", "theirs\n"),
            Shell(f"({FETCH} || writ ask net:files.example.com --reason docs && {FETCH}) 2>&1"),
            Shell(f"git add src/api && git commit -qm 'Add paging'; {SEARCH}"),
        )
        process = self.start_agent(script, "--own", "src/api/**", "--deny", "write:src/web/**")
        asks = self.wait_until(lambda: self.pending() or process.poll() is not None, "it asks")
        self.assertIsNone(process.poll(), (script.results, process.poll() is not None
                                           and process.stderr.read()))
        self.writ("approvals", "approve", asks[0]["id"])
        result = self.finish(process)

        _, _, served, _, _, fetched, searched = script.results
        self.assertIn("paging\n", served.replace("paging.c", "") + "\n")
        self.assertRegex(helper.results[0], r"(?s)run=\w+.*canary: No such file")
        self.assertFalse((root / "src/web/new.js").exists())
        self.assertRegex(result.stderr, 'refused: write "?src/web/new.js')
        self.assertRegex(fetched, "(?s)resolve host.*granted: net:files.example.com.*hello")
        self.assertIn("found=1", searched)
        self.assertEqual({value.split()[-1] for _, value in self.model.credentials}, {KEY})
        for told in "Prefer short functions.", "commit:src/api/**", "writ ask net:HOST":
            self.assertTrue(self.model.heard(told), told)
        self.assertIn(FAREWELL, result.stdout)
        self.assertIn("to merge:  writ worktree merge api\n", result.stderr)
        self.assertEqual(result.stderr.count("writ: refused"), 2, result.stderr)
        self.assertEqual(self.git("show", "writ/api:src/api/paging.c"), "paging")

        first = script
        script = self.model.script(Read(root / "src/api/paging.c"), Shell("touch busy; sleep 600"))
        process = self.start_agent(script, "--resume")
        self.wait_until(lambda: (root / "busy").exists() or process.poll() is not None, "it works")
        self.assertIn(first.prompt.encode(), self.model.requests[-1].body)
        self.writ("token", "revoke", "--actor", f"{self.AGENT}-api")
        self.assertRegex(self.finish(process, 124).stderr, "(?s)revoked.*uncommitted: busy")
        self.writ("worktree", "merge", "api", "--published")
        self.assertEqual((self.repo / "src/api/paging.c").read_text(), "paging\n")


class Claude(Day, RealAgentTest):
    AGENT = "claude"

    def test_a_subscription_comes_before_a_key(self):
        self.store_key()
        env = dict(CLAUDE_CODE_OAUTH_TOKEN=f"sk-ant-oat01-{KEY}", ANTHROPIC_BASE_URL=self.model.url)
        bearer = "Bearer " + env["CLAUDE_CODE_OAUTH_TOKEN"]
        self.assert_signs_in(bearer, "--secret", "claude-subscription", "--yes", env=env)
        headers = self.assert_signs_in(bearer, "--allow", "env:*", env=env)
        self.assertIn("oauth", headers["anthropic-beta"])

    def test_its_own_worktrees(self):
        self.store_key()
        self.commit({".claude/settings.json": "{}"})
        work = "touch {0}; git add {0}; git commit -qm {0}"
        helper = SubAgent(Shell(f"ls; {work.format('helped')}"), isolation="worktree")
        script = self.model.script(
            Call("ToolSearch", {"query": "select:EnterWorktree,ExitWorktree"}),
            Call("EnterWorktree", {"name": "feature/x"}),
            Shell(work.format("entered")),
            Call("ExitWorktree", {"action": "remove", "discard_changes": True}),
            Shell("git merge worktree-feature/x; git worktree list"),
            helper,
        )
        result = self.finish(self.start_agent(script))
        self.assertRegex(script.results[4], "Fast-forward")
        self.assertNotIn("trees/feature", script.results[4])
        self.assertIn("entered", helper.results[0])
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/api"), "entered")
        self.assertIn("unpublished: commits on worktree-agent-", result.stderr)
        self.assertEqual(self.git("status", "-s", cwd=self.worktree("api")), "")


class FirstUse(RealAgentTest, TerminalTest):
    AGENT = "claude"

    def test_no_screen_stands_between_the_key_and_the_work(self):
        script = self.model.script(Shell("git commit -q --allow-empty -m Work"))
        self.type(f"unset WRIT_TOKEN; PATH=$PATH:{self.program.parent} TERM=xterm-256color "
                  f"ANTHROPIC_BASE_URL={self.model.url} writ agent claude -- '{script.prompt}'\n")
        self.expect(r"Key for Claude Code \(not shown\): ")
        self.type(KEY + "\n")
        self.assertNotIn(KEY, self.expect(r"script\W+(\d+\w)?is\W+(\d+\w)?done"))
        self.wait_until(lambda: "Work" in self.git("log", "writ/claude"), "it is published")
        self.writ("token", "revoke", "--actor", "claude")
        self.assertIn("\033[?2004l", self.expect("stopped: token"))
        self.expect("to merge:  writ worktree merge claude")
        self.expect_status(124)


class Codex(Day, RealAgentTest):
    AGENT = "codex"

    def save_sign_in(self, life_s):
        claims = json.dumps(dict(exp=int(time.time()) + life_s)).encode()
        token = f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.{KEY}"
        tokens = dict(access_token=token, refresh_token=f"again-{KEY}", account_id="account-7")
        write(self.home / ".codex/auth.json", json.dumps(dict(OPENAI_API_KEY=None, tokens=tokens)))
        return token

    def test_a_subscription_follows_the_sign_in_outside(self):
        self.writ("secret", "set", "codex-subscription", "--url",
                  f"{self.model.url}/backend-api/codex", input="an-older-token")
        write(self.home / ".codex/config.toml", CODEX_SETTINGS)
        headers = self.assert_signs_in(f"Bearer {self.save_sign_in(3600)}")
        self.assertEqual(headers["ChatGPT-Account-ID"], "account-7")
        self.assertTrue(self.model.heard('Say "done".\n'))
        self.save_sign_in(-1)
        self.assertIn("has expired", self.writ("agent", "codex", status=126).stderr)


class Gemini(Day, RealAgentTest):
    AGENT = "gemini"

    def test_a_google_accounts_token(self):
        self.writ("secret", "set", "gemini-subscription", "--url", self.model.url, input=KEY)
        self.assert_signs_in(f"Bearer {KEY}")


class Opencode(Day, RealAgentTest):
    AGENT = "opencode"
