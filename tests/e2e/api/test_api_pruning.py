"""What has ended leaves the store when the audit log no longer tells of it."""
from api_harness import ApiTest
from clock import Clock

HOUR_S = 3600


class Pruning(ApiTest):
    FLAGS = None

    def setUp(self):
        super().setUp()
        self.clock = Clock(self)
        self.serve("--audit-records", "100", "--lease", "24h", env=self.clock.env)

    def is_kept(self, token):
        return "code" not in self.get(f"/v1/tokens/{token['id']}", status=None)

    def write_until(self, condition, what):
        def is_pruned():
            page = self.get("/v1/audit?limit=1")
            return page["last"] - page["first"] < 105

        def write(count=10):
            for _ in range(count):
                self.post("/v1/audit/checkpoint")
            self.wait_until(is_pruned, "the log is pruned")
            return condition()
        write(110)
        self.wait_until(write, what)

    def test_ended_tokens_runs_and_approvals_go_and_the_rest_stay(self):
        key = {"Idempotency-Key": "k"}
        expired = self.token(ttl_seconds=HOUR_S, headers=key)
        recent = self.token(ttl_seconds=3 * HOUR_S - 600)
        live = self.token(ttl_seconds=9 * HOUR_S, ask=["exec:deploy *"])
        revoked = self.token(ttl_seconds=9 * HOUR_S)
        self.revoke(revoked)
        going, finished = self.admit(live), self.admit(live)
        self.as_run(finished, "finish")
        standing, denied = (
            self.post("/v1/approvals", live, action="exec", resource=line)["approval"]["id"]
            for line in ("deploy a", "deploy b"))
        self.post(f"/v1/approvals/{standing}/approve", scope="always")
        self.post(f"/v1/approvals/{denied}/deny")
        self.as_run(self.admit(live, shell="deploy a"), "finish")

        self.clock.move(3 * HOUR_S)
        self.assertTrue(self.is_kept(expired))
        self.write_until(lambda: not self.is_kept(expired), "the token is pruned")
        self.as_run(finished, "finish", 404)
        self.get(f"/v1/approvals/{denied}", status=404)
        self.assert_dead(expired, "expired")
        self.assertNotEqual(self.token(ttl_seconds=HOUR_S, headers=key)["id"], expired["id"])

        self.assertTrue(self.is_kept(recent))
        self.assert_dead(revoked, "revoked")
        self.assertEqual(self.lease(going)["state"], "live")
        self.assertEqual(self.get(f"/v1/approvals/{standing}")["state"], "approved")
        self.writ("audit", "verify")

    def test_a_parent_stays_as_long_as_its_child(self):
        lead, other = self.lead(ttl_seconds=9 * HOUR_S), self.token(ttl_seconds=HOUR_S)
        child = self.token(by=lead, ttl_seconds=6 * HOUR_S)
        self.post(f"/v1/tokens/{lead['id']}/renew", ttl_seconds=HOUR_S)
        self.clock.move(3 * HOUR_S)
        self.write_until(lambda: not self.is_kept(other), "a token is pruned")
        listed = {it["id"]: it["state"] for it in self.get("/v1/tokens?state=all")["tokens"]}
        self.assertEqual((listed[lead["id"]], listed[child["id"]]), ("expired", "expired"))
        self.clock.move(9 * HOUR_S)
        self.write_until(lambda: not self.is_kept(lead), "the parent is pruned")
