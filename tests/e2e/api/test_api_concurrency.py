"""Every kind of call at once, so that ThreadSanitizer sees each of the server's threads at work."""
import http.client
import os
import signal
import ssl
import threading

from api_harness import ApiTest, in_parallel
from cluster_harness import ClusterTest
from harness import PATIENCE_S, write
from remote_harness import Certificate
from upstream import KEY, start_upstream

ROUNDS = int(os.environ.get("WRIT_TEST_LOAD_ROUNDS", 5))


class Load:
    """Each client's round checks its own answers, whatever the others do meanwhile."""

    def __init__(self, test, reader):
        """Changes go to `test`'s server, and what must see them goes to `reader`'s."""
        self.test, self.reader = test, reader
        self.upstream = start_upstream(test)
        self.lead = test.lead(allow=["secret:*"])
        self.shared = test.token("shared", self.lead)

    def run(self, *others):
        """Those that only read go on for as long as the rest do."""
        over = threading.Event()

        def watch(client):
            client()
            while not over.is_set():
                client()

        def repeat(client):
            for number in range(ROUNDS):
                client(number)

        watchers = [self.test.background.submit(watch, client)
                    for client in (self.check, self.check, self.browse, *others)]
        try:
            in_parallel(repeat, [self.revoke, self.regrant, self.change_policy, self.approve,
                                 self.follow, self.relay, self.sign_in, self.keep_house])
        finally:
            over.set()
        for watcher in watchers:
            watcher.result()

    def check(self):
        for action, resource, expected in ("exec", "make", "allow"), ("net", "example.com", "deny"):
            self.test.assertEqual(self.reader.decision(self.shared, action, resource), expected)

    def browse(self):
        for path in ("tokens", "runs", "approvals", "keys", "blocks", "secrets", "policy", "server",
                     "audit?limit=5"):
            self.reader.get(f"/v1/{path}")
        self.reader.get("/v1/grant", self.shared)
        self.reader.get("/.well-known/jwks.json")
        self.test.assertIn(b"writ_checks_total", self.fetch("/metrics").read())

    def fetch(self, path, by=None, server=None):
        connection = (server or self.reader).connect()
        bearer = (by or self.test.admin)["token"]
        connection.request("GET", path, None,
                           {"Authorization": f"Bearer {bearer}", "Connection": "close"})
        return connection.getresponse()

    def revoke(self, number):
        parent = self.test.lead(f"parent-{number}", self.lead)
        child = self.test.token("child", parent, own=[f"src/{number}/**"])
        ended = self.reader.supervise(self.reader.admit(child))
        self.test.revoke(parent)
        self.reader.assert_dead(child, "revoked")
        self.test.assertEqual(ended.result()["state"], "revoked")

    def regrant(self, number):
        path = f"/v1/tokens/{self.shared['id']}"
        self.test.post(f"{path}/grant", allow=[f"secret:granted-{number % 100}"])
        self.test.post(f"{path}/renew")
        self.test.assertEqual(
            self.reader.decision(self.shared, "secret", f"granted-{number % 100}"), "allow")

    def change_policy(self, number):
        line = f"tool-{number}"
        self.test.assertEqual(self.reader.decision(self.shared, "exec", line), "allow")
        self.test.add_rules(dict(effect="deny", actor="shared", action="exec", resource=line))
        self.test.assertEqual(self.reader.decision(self.shared, "exec", line), "deny")

    def approve(self, number):
        token = self.test.token(f"asker-{number}", self.lead, ask=["exec:deploy *"])
        reply = self.test.post("/v1/approvals", token, action="exec", resource="deploy prod")
        ask = reply["approval"]["id"]
        answered = self.test.background.submit(self.test.post, f"/v1/approvals/{ask}/approve")
        while reply["decision"] == "ask":
            reply = self.reader.post("/v1/approvals", token, approval=ask)
        self.test.assertEqual(reply["decision"], "allow")
        answered.result()

    def follow(self, number):
        with self.fetch("/v1/events") as events:
            self.test.assertEqual(events.status, 200)
            minted = self.test.token(f"announced-{number}")["id"].encode()
            self.test.assertTrue(any(minted in line for line in events))

    def relay(self, number):
        secret = {"key": f"{KEY}-{number}", "url": self.upstream.url}
        self.test.api("PUT", "/v1/secrets/api", self.test.admin_token(), secret)
        token = self.test.token(f"caller-{number}", self.lead, allow=["secret:api"])
        replies = in_parallel(
            lambda _: self.fetch("/v1/broker/api/x", token, self.test).read(), range(3))
        self.test.assertEqual(replies, [b"answer"] * 3)

    def sign_in(self, _):
        link = self.test.post("/v1/console/links", status=201)
        session = self.test.api("POST", "/v1/console/sign-in", body={"code": link["code"]},
                                status=201)
        self.reader.assert_live(session)
        self.test.revoke(session)

    def keep_house(self, number):
        if number < 3:
            self.test.post("/v1/keys/rotate", status=201)
        self.test.post("/v1/audit/checkpoint")
        self.test.post("/v1/policy/suggest", actor="shared")
        self.test.token("brief", ttl_seconds=2)


class OneServer(ApiTest):
    FLAGS = None

    def test_every_kind_of_call_at_once(self):
        def renew_and_connect():
            leaf = Certificate(authority, ["localhost"])
            write(both.with_name("draft"), leaf.pem + leaf.key_pem).rename(both)
            if port:
                connection = http.client.HTTPSConnection("localhost", port, timeout=PATIENCE_S,
                                                         context=trust)
                self.assertEqual(self.exchange(connection, "GET", "/healthz")[0].status, 200)
                connection.close()

        def back_up():
            (self.writ_home / self.post("/v1/server/backup", status=201)["file"]).unlink()

        authority, both, port = Certificate(), self.scratch / "tls/both.pem", None
        trust = ssl.create_default_context(cadata=authority.pem)
        renew_and_connect()
        self.serve("--listen", "127.0.0.1:0", "--tls-cert", both, "--tls-key", both,
                   "--rate-limit", "1000000/1s")
        log = self.background.submit(self.server.stderr.read)
        port = int(self.get("/v1/server")["listen"][0].rpartition(":")[2])
        Load(self, self).run(renew_and_connect, back_up)
        self.writ("audit", "verify")
        self.server.send_signal(signal.SIGTERM)
        self.assertEqual(self.server.wait(PATIENCE_S), 0, log.result())


class TwoServers(ClusterTest):
    def test_every_kind_of_call_at_once(self):
        a, b = self.nodes("ab")
        Load(a, b).run()
        b.writ("audit", "verify")
