"""Reads have a thread and a connection of their own, and still see every acknowledged change."""
import re

from api_harness import ApiTest, commit_id, in_parallel
from cluster_harness import ClusterTest


class Reads:
    def writes_so_far(self, server):
        connection = server.connect()
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
        return int(re.search(r"^writ_store_wait_seconds_count (\d+)", text, re.M)[1])

    def test_no_read_waits_for_the_writer(self):
        server = self.reading
        token = server.token(ask=["exec:deploy"])
        run = server.admit(token)
        server.as_run(run, "finish")
        asked = server.post("/v1/approvals", token, action="exec", resource="deploy")["approval"]
        before = self.writes_so_far(server)
        for path in ["server", "tokens", "tokens?state=all", f"tokens/{token['id']}", "keys",
                     f"tokens/{token['id']}/commits", "policy/versions", "policy/versions/1",
                     "policy", "audit", "runs", "approvals", f"approvals/{asked['id']}"]:
            server.get(f"/v1/{path}")
        server.post("/v1/receipts/lookup", commits=[commit_id(1)])
        self.assertEqual(server.lease(run)["state"], "killed")
        self.assertEqual(self.writes_so_far(server), before)
        server.revoke(token)
        self.assertEqual(self.writes_so_far(server), before + 1)

    def test_a_client_reads_its_own_writes(self):
        def change_and_look(actor):
            for _ in range(10):
                token = self.writing.token(actor)
                listed = self.reading.get(f"/v1/tokens?actor={actor}")["tokens"]
                self.assertEqual([each["id"] for each in listed], [token["id"]])
                self.writing.revoke(token)
                self.assertEqual(self.reading.show(token)["state"], "revoked")
                page = self.reading.get(f"/v1/audit?order=newest&limit=1&actor={actor}")
                self.assertEqual([(each["event"], each["subject"]) for each in page["records"]],
                                 [("token.revoke", token["id"])])
        in_parallel(change_and_look, list("abcd"))


class OnSqlite(Reads, ApiTest):
    def setUp(self):
        super().setUp()
        self.reading = self.writing = self

    def test_a_large_policy_is_read_whole_while_it_changes(self):
        usual = self.get("/v1/policy")["rules"]

        def change():
            for version in range(2, 12):
                rules = [dict(effect="deny", actor="*", action="exec", resource=f"v{version} {i}")
                         for i in range(3000)]
                self.api("PUT", "/v1/policy", self.admin_token(), {"rules": usual + rules})

        changing, version = self.background.submit(change), 1
        while version < 11:
            policy = self.api("GET", "/v1/policy", self.admin_token())
            version, added = policy["version"], policy["rules"][len(usual):]
            self.assertEqual([rule["resource"] for rule in added],
                             [f"v{version} {i}" for i in range(3000) if version > 1])
            self.assertFalse(changing.done() and changing.exception())


class OnPostgres(Reads, ClusterTest):
    def setUp(self):
        super().setUp()
        self.reading, self.writing = self.nodes("ab")

    def test_a_lost_connection_for_reads_is_replaced_at_once(self):
        token = self.writing.token()
        self.reading.show(token)
        ended = self.sql("SELECT count(pg_terminate_backend(pid, 60000)) FROM pg_stat_activity"
                         " WHERE datname = current_database() AND query = 'ROLLBACK'")
        self.assertNotEqual(int(ended), 0)
        self.assertEqual(self.reading.show(token)["state"], "live")

    def test_what_a_lookup_shows_is_in_force(self):
        """Nobody tells a server of a change by SQL, so its memory lags until its next round."""
        for token in [self.writing.token() for _ in range(3)]:
            self.sql(f"UPDATE tokens SET revoked = 'by SQL' WHERE id = '{token['id']}'")
            self.assertEqual(self.reading.show(token)["state"], "revoked")
            self.reading.assert_dead(token, "revoked")
