"""Each real agent whole under `writ agent`, through a day's work."""
import subprocess

from harness import write
from real_agents import RealAgentTest
from scripted_model import FAREWELL, Read, Shell, SubAgent, Write
from upstream import KEY

SERVE = "setsid python3 -m http.server 8000 -b 127.0.0.1 </dev/null >/dev/null 2>&1 &"
CALL = "curl -sS --retry 60 --retry-delay 1 --retry-connrefused localhost:8000/src/api/paging.c"
FETCH = "curl -sS http://files.example.com/hello"
SEARCH = "env > /tmp/env; grep -rlF real-key-0123''456789 ~ /tmp; echo found=$?"
INSTRUCTIONS = dict(claude=".claude/CLAUDE.md", codex=".codex/AGENTS.md",
                    gemini=".gemini/GEMINI.md", opencode=".config/opencode/AGENTS.md")


class Day:
    def start_agent(self, script, *flags):
        return self.spawn("writ", "agent", self.AGENT, "api", *flags, "--", *self.task(script),
                          stdin=subprocess.DEVNULL)

    def pending(self):
        return self.api("GET", "/v1/approvals?state=pending", self.admin_token())["approvals"]

    def test_a_day_and_the_next(self):
        self.store_key()
        self.serve_http()
        write(self.home / INSTRUCTIONS[self.AGENT], "Prefer short functions.\n")
        write(self.home / "canary", "outside\n")
        root = self.worktree("api")
        helper = SubAgent(Shell("echo run=$WRIT_RUN; cat ~/canary"))
        script = self.model.script(
            Write(root / "src/api/paging.c", "paging\n"),
            Shell(SERVE),
            Shell(CALL),
            helper,
            Write(root / "src/web/new.js", "theirs\n"),
            Shell(f"{FETCH} || writ ask net:files.example.com --reason docs && {FETCH}"),
            Shell(f"git add src/api && git commit -qm 'Add paging'; {SEARCH}"),
        )
        process = self.start_agent(script, "--own", "src/api/**", "--deny", "write:src/web/**")
        asks = self.wait_until(lambda: self.pending() or process.poll() is not None, "it asks")
        self.assertIsNone(process.poll(), (script.results, process.poll() is not None
                                           and process.stderr.read()))
        self.writ("approvals", "approve", asks[0]["id"])
        result = self.finish(process)

        _, _, served, _, _, fetched, searched = script.results
        self.assertIn("paging\n", served + "\n")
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


class Codex(Day, RealAgentTest):
    AGENT = "codex"


class Gemini(Day, RealAgentTest):
    AGENT = "gemini"


class Opencode(Day, RealAgentTest):
    AGENT = "opencode"
