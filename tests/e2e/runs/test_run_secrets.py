"""Brokered keys from inside a sandbox, where no other network exists."""
import json
import os
import select
import socket
import termios

from harness import PATIENCE_S
from net_harness import SITE, NetTest, make_certificate
from real_agents import NODE_MODULES, SECRETS, RealAgentTest
from scripted_model import FAREWELL, Shell
from upstream import KEY, start_upstream

FETCH = 'curl -sS -H "Authorization: Bearer $MY_API_API_KEY" $MY_API_BASE_URL/x'


class Secrets(NetTest):
    def test_a_command_uses_a_key_that_it_never_has(self):
        upstream = start_upstream(self)
        self.writ("secret", "set", "my-api", "--url", upstream.url, input=f"\ufeff{KEY}\r\n")
        token = self.worker("secret:my-api")
        self.assertEqual(self.sh(token, FETCH).stdout, "answer")
        self.assertEqual(upstream.requests[0].headers["Authorization"], f"Bearer {KEY}")
        self.assertNotIn(KEY, self.sh(token, "env; cat /proc/*/environ; true").stdout)
        self.sh(token, f"curl {upstream.url}", status=7)
        self.assertNotIn("BROKER", self.sh(self.worker(), "env").stdout)

        line = 'curl -sS -H "Authorization: Bearer %s" $WRIT_BROKER_URL/my-api'
        any_secret = self.worker("secret:*")
        self.assertEqual(self.sh(any_secret, line % "$WRIT_TOKEN").stdout, "answer")
        result = self.sh(any_secret, line % "$(cat)", input=token)
        self.assertIn("only the run's token", result.stdout)

        self.assertRegex(self.writ("secret", "list").stdout, f"my-api +{upstream.url} +Auth")
        self.writ("secret", "rm", "my-api")
        self.assertIn("no secret", self.sh(token, FETCH).stdout)
        self.assertIn("no secret", self.writ("secret", "rm", "my-api", status=1).stderr)

    def test_a_run_shows_a_request_that_is_held(self):
        self.writ("secret", "set", "my-api", "--url", start_upstream(self).url, input=KEY)
        token = self.mint("worker", "--ask", "secret:my-api GET /x")
        for flags, words in (["--no-ask"], "needs_approval"), (["--ask-timeout", "1s"], "in time"):
            self.assertIn(words, self.writ("run", *flags, "-c", FETCH, token=token).stdout)
        waiting = self.spawn("writ", "run", "-c", FETCH, token=token)
        self.await_logged(waiting, "my-api GET /x")
        notice = self.await_logged(waiting, "writ approvals approve")
        self.writ("approvals", "approve", notice.split()[-1])
        self.assertEqual(self.finish(waiting).stdout, "answer")

    def test_a_bound_token_reaches_the_broker_from_its_sandbox_alone(self):
        self.writ("secret", "set", "my-api", "--url", start_upstream(self).url, input=KEY)
        token = self.mint("worker", "--bind", "--allow", "secret:my-api")
        self.assertEqual(self.sh(token, FETCH).stdout, "answer")
        problem = self.api("GET", "/v1/broker/my-api/x", token, status=401)
        self.assertEqual(problem["code"], "invalid_dpop_proof")

    def test_https_is_verified_and_its_session_keys_are_not_logged(self):
        authority, log = self.scratch / "authority.pem", self.scratch / "keys.log"
        upstream = start_upstream(self, address=(SITE, 443), tls=make_certificate(authority))
        self.env.update(SSLKEYLOGFILE=str(log))
        self.writ("secret", "set", "my-api", "--url", "https://files.example.com", input=KEY)
        token = self.worker("secret:my-api")
        self.assertIn("certificate", self.sh(token, FETCH).stdout)
        self.assertEqual(upstream.requests, [])

        self.stop_server()
        self.writ("secret", "list", env={"SSL_CERT_FILE": str(authority)})
        self.assertEqual(self.sh(token, FETCH).stdout, "answer")
        self.assertFalse(log.exists() and log.read_text())
        self.writ("secret", "set", "my-api", "--url", "https://listed.example.com", input=KEY)
        self.assertIn("listed.example.com", self.sh(token, FETCH).stdout)
        self.assertEqual(len(upstream.requests), 1)

    def test_a_plain_request_goes_through_no_proxy(self):
        proxy, upstream = start_upstream(self), start_upstream(self)
        env = {"http_proxy": proxy.url, "all_proxy": proxy.url}
        self.writ("secret", "set", "my-api", "--url", upstream.url, input=KEY, env=env)
        self.assertEqual(self.sh(self.worker("secret:my-api"), FETCH).stdout, "answer")
        self.assertEqual(proxy.requests, [])

    def test_a_silent_name_server_holds_up_no_other_request_and_no_stop(self):
        silent = socket.socket(type=socket.SOCK_DGRAM)
        silent.bind(("127.0.0.54", 53))
        silent.settimeout(PATIENCE_S)
        self.cover("/etc/resolv.conf", "nameserver 127.0.0.54\noptions timeout:30 attempts:5\n")
        self.writ("secret", "set", "slow", "--url", "https://files.example.com", input=KEY)
        self.writ("secret", "set", "my-api", "--url", start_upstream(self).url, input=KEY)
        line = FETCH.replace("MY_API", "SLOW")
        waiting = self.spawn("writ", "run", "-c", line, token=self.worker("secret:slow"))
        silent.recv(512)
        self.writ("secret", "rm", "slow")
        self.assertIn("no secret", self.finish(waiting).stdout)
        self.assertEqual(self.sh(self.worker("secret:my-api"), FETCH).stdout, "answer")
        self.stop_server()

    def test_the_key_is_no_argument_and_a_terminal_does_not_show_it(self):
        result = self.writ("secret", "set", "openai", KEY, status=2)
        self.assertIn("standard input", result.stderr)
        self.assertNotIn(KEY, result.stderr)
        self.assertIn("standard input", self.writ("secret", "set", "openai", status=2).stderr)
        for line, status in (f'"{KEY}"', 2), (f"API_KEY={KEY}", 2), ("ABCDEFGHIJ==\n", 0):
            self.writ("secret", "set", "openai", input=line, status=status)
        master, slave = os.openpty()
        modes = termios.tcgetattr(slave)
        for keys, status in ("abc\x03", 2), ("k" * 5000 + "\n", 2), (KEY + "\n", 0):
            process = self.spawn("writ", "secret", "set", "openai", stdin=slave)
            self.assertTrue(select.select([process.stderr], [], [], PATIENCE_S)[0])
            os.write(master, keys.encode())
            self.finish(process, status)
            self.assertEqual(termios.tcgetattr(slave), modes)
        self.assertFalse(select.select([master], [], [], 0)[0])
        self.assertEqual(len(self.writ_json("secret", "list")["secrets"]), 1)

    def test_a_preset_whose_key_is_not_stored_says_so_before_the_command_starts(self):
        for agent, secret in SECRETS.items():
            run = "run", "--as", "a", "--preset", agent, "-c", "echo started >&2"
            self.assertRegex(self.writ(*run).stderr,
                             f"^writ: .*no such key is stored.* writ secret set {secret}\nstarted")
            self.writ("secret", "set", secret, input=KEY)
            self.assertEqual(self.writ(*run).stderr, "started\n")
            self.writ("secret", "rm", secret)
        line = 'curl -sS -H "x-goog-api-key: $GEMINI_API_KEY" $GOOGLE_GEMINI_BASE_URL/v1beta'
        self.assertIn("writ secret set gemini", self.sh(self.worker("secret:gemini"), line).stdout)

    def test_claude_code_is_told_of_each_token_so_that_it_does_not_ask_at_a_terminal(self):
        first, second = (self.worker("secret:anthropic") for _ in range(2))
        self.sh(first, "sed -i 's/^{/{\"theme\": \"dark\", /' ~/.claude.json")
        for token in second, first:
            settings = json.loads(self.sh(token, "cat ~/.claude.json").stdout)
            self.assertEqual(settings["customApiKeyResponses"]["approved"],
                             [first[-20:], second[-20:]])
            self.assertEqual(settings["theme"], "dark")
        self.sh(first, "echo broken > ~/.claude.json")
        self.assertEqual(self.sh(second, "cat ~/.claude.json").stdout, "broken\n")


class WholeAgents:
    def test_works_under_its_preset(self):
        self.store_key()
        script = self.model.script(Shell("env > seen; git add seen; git commit -qm Work"))
        result = self.writ("run", "--as", "agent", "--preset", self.AGENT, "--worktree", "w",
                           "--allow", f"read:{NODE_MODULES}", "--",
                           self.AGENT, *self.task(script, *self.FLAGS))
        self.assertEqual(result.stdout.strip(), FAREWELL, result.stderr)
        self.assertTrue(self.model.heard(KEY))
        self.assertNotIn(KEY, self.git("show", "writ/w:seen"))
        self.assertNotIn("writ: ", result.stderr.replace("writ: published", ""))


class WholeClaude(WholeAgents, RealAgentTest):
    AGENT, FLAGS = "claude", ["--dangerously-skip-permissions"]


class WholeCodex(WholeAgents, RealAgentTest):
    AGENT, FLAGS = "codex", []
