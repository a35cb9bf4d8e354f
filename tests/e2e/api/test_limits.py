"""Past each limit the answer is a refusal that names it, from a program with little memory."""
import json
import resource
import unittest
from pathlib import Path

from api_harness import ApiTest
from harness import SANITIZED, WritTest, write

MIB = 1 << 20
ADMIN_RULE = {"effect": "allow", "actor": "admin", "action": "admin", "resource": "*"}


def cap(pid, size):
    """A sanitizer keeps freed memory back, so there only the refusal is tested."""
    if not SANITIZED:
        resource.prlimit(pid, resource.RLIMIT_DATA, (size, size))


def policy_of(rules, sets=None):
    return {"sets": sets or {}, "rules": [ADMIN_RULE, *rules]}


class Server(ApiTest):
    def allow_more_memory(self, size):
        status = Path(f"/proc/{self.server.pid}/status").read_text()
        cap(self.server.pid, int(status.split("VmData:")[1].split()[0]) * 1024 + size)

    def refuses(self, words, method, path, bearer, body):
        _, problem = self.exchange(self.connect(), method, path, bearer["token"], body)
        self.assert_problem(problem, "too_large", words)

    def test_tokens(self):
        self.allow_more_memory(32 * MIB)
        for words, fits, excess in [
            ("256", [f"tool:{i}" for i in range(251)], [f"tool:{i}" for i in range(60000)]),
            ("1024", ["tool:" + "a" * 1024], ["tool:" + "*a" * 400000]),
            ("8192", [f"tool:{i:01000}" for i in range(5)],
             [f"tool:{i:01000}" for i in range(251)]),
        ]:
            self.token(preset="none", allow=fits)
            self.refuses(words, "POST", "/v1/tokens", self.admin,
                         dict(actor="a", preset="none", allow=excess))
        self.assert_problem(self.get("/v1/whoami", {"token": "a" * 30000}, 401), "malformed_token")

        deepest = None
        for _ in range(17):
            deepest = self.lead(by=deepest)
        self.refuses("16", "POST", "/v1/tokens", deepest, {"actor": "a"})

    def test_requests(self):
        self.allow_more_memory(32 * MIB)
        token = self.token()
        self.assertEqual(self.decision(token, "exec", "echo ".ljust(256 << 10, "a")), "allow")
        for line in "echo ".ljust((256 << 10) + 1, "a"), "$(" * 500000:
            self.refuses("256", "POST", "/v1/check", token, dict(action="exec", resource=line))
            self.refuses("256", "POST", "/v1/runs", token, dict(shell=line))
        check = b'{"action":"exec","resource":"true"}'
        _, reply = self.exchange(self.connect(), "POST", "/v1/check", token["token"],
                                 check.ljust(MIB))
        self.assertEqual(reply["decision"], "allow")
        self.refuses("1 MiB", "POST", "/v1/check", token, check.ljust(MIB + 1))

    def test_policies_past_their_limits(self):
        self.allow_more_memory(384 * MIB)
        rule = {"effect": "deny", "actor": "*", "action": "tool", "resource": "a"}
        names = [f"a{i}" for i in range(5000)]
        for words, document in [
            ("100000", policy_of([rule] * 100000)),
            ("1000000", policy_of([{**rule, "resource": names}] * 201)),
            ("1000000", policy_of([], {"all": names, **{name: ["@all"] for name in names}})),
            ("32 MiB", json.dumps(policy_of([])).ljust(32 * MIB + 1)),
            ("objects", '{"rules":[' + "{}," * 11000000 + "{}]}"),
            ("values", '{"note":"\\"","rules":[' + "0," * 16000000 + "0]}"),
        ]:
            with self.subTest(words):
                text = document if isinstance(document, str) else json.dumps(document)
                self.refuses(words, "PUT", "/v1/policy", self.admin, text.encode())
        response, _ = self.exchange(self.connect(), "PUT", "/v1/policy", self.admin_token(),
                                    json.dumps(policy_of([rule] * 99999)).encode())
        self.assertEqual(response.status, 200)

    @unittest.skipIf(SANITIZED, "a sanitizer does not run under a cap")
    def test_without_memory_it_stops_and_acknowledges_nothing(self):
        version = self.get("/v1/policy")["version"]
        resource.prlimit(self.server.pid, resource.RLIMIT_CORE, (0, 0))
        self.allow_more_memory(32 * MIB)
        with self.assertRaises(ConnectionError):
            self.exchange(self.connect(), "PUT", "/v1/policy", self.admin_token(),
                          b'{"rules":[' + b"{}," * 900000 + b"{}]}")
        self.assertEqual(self.read_line(self.server.stderr), "out of memory")
        self.restart()
        self.assertEqual(self.get("/v1/policy")["version"], version)


class Commands(WritTest):
    def test_endless_input(self):
        token = self.mint("a")
        endless = write(self.scratch / "endless", '#!/bin/sh\nyes "    " | "$@"', 0o755)
        for status, *words in [
            (2, "whoami", "--token-file", "/dev/stdin"),
            (2, "policy", "apply", "/dev/stdin"),
            (2, "policy", "lint", "/dev/stdin"),
            (2, "policy", "test", "/dev/stdin"),
            (2, "policy", "import", "--from", "codex", "/dev/stdin"),
            (2, "swarm", "/dev/stdin"),
            (2, "secret", "set", "openai"),
            (None, "hook", "claude"),
        ]:
            with self.subTest(words):
                result = self.execute(endless, "writ", *words, status=status,
                                      token=token if "hook" in words else None,
                                      preexec_fn=lambda: cap(0, 160 * MIB))
                self.assertRegex(result.stdout + result.stderr, r"\d+ (bytes|KiB|MiB)")
