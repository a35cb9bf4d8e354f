"""`writ mcp`, through the official SDK's client and line by line."""
import json
import unittest
from pathlib import Path

from agents_harness import NODE_MODULES, AgentTest


class Mcp(AgentTest):
    def serve(self):
        self.server = self.spawn("writ", "mcp", token=self.token)

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.server.stdin, flush=True)

    def begin(self, id, name, **input):
        self.send(id=id, method="tools/call", params={"name": name, "arguments": input})

    def call(self, name, **input):
        self.begin("now", name, **input)
        reply = json.loads(self.server.stdout.readline())
        self.assertEqual(reply["id"], "now")
        return reply["result"]["structuredContent"]

    def runs(self):
        runs = self.api("GET", "/v1/runs", self.admin_token())["runs"]
        return [run for run in runs if run["command"]]

    def begin_endless(self, id, **input):
        self.begin(id, "run", command="trap '' TERM; touch up; sleep 600", **input)
        self.wait_until((self.repo / "up").exists, "the command runs")
        (self.repo / "up").unlink()

    @unittest.skipUnless(
        (NODE_MODULES / "@modelcontextprotocol/sdk").exists(),
        "the MCP SDK is not installed; `make test` installs it",
    )
    def test_the_official_client_delegates_runs_checks_approves_and_revokes(self):
        self.give("--allow", "delegate:*", actor="lead")
        client = Path(__file__).with_name("mcp_client.cjs")
        self.execute("node", client, token=self.token, env={"NODE_PATH": str(NODE_MODULES)})
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/api"), "Add more")

    def test_it_never_acts_as_admin(self):
        self.give()
        self.assertEqual(self.writ("mcp", "--json", status=2).stdout, "")
        self.assertIn("admin", self.writ("mcp", token=self.admin_token(), status=1).stderr)

    def test_it_acts_only_within_its_own_token(self):
        self.give("--allow", "delegate:*", actor="other")
        self.serve()
        foreign = self.call("delegate", actor="theirs")["id"]
        self.assertEqual(self.call("run", command="true", token_id=foreign)["exit"], 0)
        self.assertNotIn("token", self.call("grant", token_id=foreign, allow=["delegate:a"]))
        self.assertNotIn("token", self.call("renew", token_id=foreign, ttl_seconds=600))

        self.give(actor="lead")
        self.serve()
        self.assertEqual(self.call("delegate", actor="mine")["error"], "denied")
        for id in (foreign, "../admin.token", ""):
            self.assertIn("error", self.call("run", command="true", token_id=id))
            self.assertIn("error", self.call("revoke", token_id=id))
        self.assertEqual([token["actor"] for token in self.call("list_tokens")["tokens"]], ["lead"])

    def test_a_long_run_blocks_nothing_and_can_be_ended(self):
        self.give()
        self.serve()
        self.begin_endless(1)
        self.assertEqual(self.call("whoami")["actor"], "agent")
        self.send(method="notifications/cancelled", params={"requestId": 1})
        self.wait_until(lambda: not self.runs(), "the cancelled run has ended")

        self.begin_endless(2, wait_seconds=0)
        job = json.loads(self.server.stdout.readline())["result"]["structuredContent"]["job"]
        self.assertEqual(self.call("stop", job=job)["outcome"], "stopped")
        self.wait_until(lambda: not self.runs(), "the stopped run has ended")
        self.assertEqual(self.call("wait", job=job)["error"], "not_found")

        self.begin_endless(3)
        self.server.kill()
        self.wait_until(lambda: not self.runs(), "the run has ended with the server")

    def test_the_directory_and_a_server_last_from_call_to_call(self):
        self.give()
        self.serve()
        self.call("run", command="cd src/api; python3 -m http.server --bind 127.0.0.1 3000 &")
        fetch = "until curl -s http://127.0.0.1:3000/api.c; do sleep 0.05; done; pwd"
        for _ in range(2):
            output = self.call("run", command=fetch)["output"]
            self.assertEqual(output, f"api\n{self.repo}/src/api\n")
        self.assertEqual(self.call("run", command="pwd", worktree="other")["output"],
                         f"{self.worktree('other')}\n")
        self.finish(self.server)
        self.wait_until(lambda: not self.api("GET", "/v1/runs", self.admin_token())["runs"],
                        "the sessions have ended with the server")

    def test_output_is_bounded_text_and_the_command_cannot_read_the_protocol(self):
        self.give()
        self.serve()
        report = self.call("run", command=r"cat; printf 'a\0\377'; seq 1000000; echo z >&2; exit 3")
        self.assertEqual(report["exit"], 3)
        self.assertLess(len(report["output"]), 33000)
        self.assertTrue(report["output"].startswith("a\ufffd\ufffd1\n2\n"))
        self.assertTrue(report["output"].endswith("1000000\nz\n"))
        self.assertIn("bytes are left out", report["output"])

    def test_bad_messages_get_errors_and_the_next_one_is_served(self):
        self.give()
        self.serve()
        for input in ({}, {"command": 1}, {"command": "ls", "as": "admin"}):
            self.assertEqual(self.call("run", **input)["error"], "invalid_request")
        self.assertEqual(self.call("wait", job=7.5)["error"], "invalid_request")
        self.assertEqual(self.call("wait", job=7.0)["error"], "not_found")
        self.server.stdin.write("{\n\n[]\n" + "x" * (2 << 20) + "\n")
        self.send(id=1, method="resources/list")
        self.send(method="notifications/initialized")
        self.begin(2, "nothing")
        self.send(id=3, method="initialize", params={"protocolVersion": "2025-03-26"})
        self.begin(4, "whoami")
        *errors, greeting, last = map(json.loads, self.finish(self.server).stdout.splitlines())
        codes = [(reply["id"], reply["error"]["code"]) for reply in errors]
        self.assertEqual(
            codes, [(None, -32700), (None, -32600), (None, -32600), (1, -32601), (2, -32602)]
        )
        self.assertEqual(greeting["result"]["protocolVersion"], "2025-03-26")
        self.assertFalse(last["result"]["isError"])
