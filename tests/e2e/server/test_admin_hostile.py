"""What an agent, a stolen console session or an edited database can do to an admin's tools."""
import contextlib
import json
import sqlite3

from api_harness import ApiTest


class Log(ApiTest):
    def test_no_number_in_a_request_makes_the_log_look_edited(self):
        numbers = [1.7976931348623157e308, -1.7976931348623157e308, 1e308, 5e-324, -0.0, 0.1 + 0.2]
        worker = self.token()
        self.as_run(self.admit(worker), "finish", report={"usage": numbers})
        self.revoke(worker)
        self.admit(worker, 401, command=numbers)
        self.writ("audit", "verify")
        (refusal,) = self.audit("run.refused")
        self.assertEqual(refusal["detail"]["request"]["command"][2:], [1e308, 5e-324, 0, 0.3])

    def test_a_dead_tokens_long_request_is_recorded_unread(self):
        worker = self.token()
        self.revoke(worker)
        self.admit(worker, 401, command=[""] * 100000)
        (refusal,) = self.audit("run.refused")
        self.assertEqual((refusal["actor"], refusal["detail"]["request"]), ("worker", None))

    def test_verify_sees_a_record_that_is_numbered_out_of_its_way(self):
        self.writ("audit", "verify")
        for number, words in (("0", "record 0"), ("-7", "record -7"), ("2000000000000", "removed")):
            self.stop_server()
            with contextlib.closing(sqlite3.connect(self.writ_home / "writ.db")) as database:
                database.executescript(
                    "DELETE FROM audit WHERE actor = 'forged';"
                    "INSERT INTO audit (sequence, at, actor, event, hash, detail)"
                    f" VALUES ({number}, 0, 'forged', 'policy.put', '', '{{}}')"
                )
            self.serve()
            self.assertIn(words, self.writ("audit", "verify", status=1).stderr)

    def test_expired_tokens_get_no_share_each_for_refusals(self):
        lead = self.lead()
        expired = [self.token("noisy", lead, ttl_seconds=1) for _ in range(2)]
        self.wait_until(self.only_two_tokens_are_in_memory, "they leave memory")
        for token in expired * 150:
            self.admit(token, 401, command=["x" * 4000])
        self.assertAlmostEqual(len(json.dumps(self.audit("run.refused"))) / 2**20, 1, delta=0.1)

    def only_two_tokens_are_in_memory(self):
        connection = self.connect()
        connection.request("GET", "/metrics")
        return b"\nwrit_tokens 2\n" in connection.getresponse().read()


class Sessions(ApiTest):
    def session(self, by=None):
        code = self.post("/v1/console/links", by, 201)["code"]
        return self.api("POST", "/v1/console/sign-in", None, {"code": code}, 201)

    def test_a_session_gets_no_other_token_and_no_more_than_it_had(self):
        session, other, worker = self.session(), self.session(), self.token()
        for by, token in (session, worker), (session, other), (None, other):
            path = f"/v1/tokens/{token['id']}"
            self.assert_problem(self.post(f"{path}/renew", by, 403), "denied", "console session")
            self.post(f"{path}/grant", by, 403, allow=["admin:keys"])
        self.post(f"/v1/tokens/{worker['id']}/renew")
        self.revoke(worker, session)


class Lessons(ApiTest):
    def suggest(self, actor, **body):
        reply = self.post("/v1/policy/suggest", actor=actor, **body)
        self.left_out = {f"{it['action']}:{it['resource']}" for it in reply["left_out"]}
        return {f"{it['action']}:{it['resource']}": "wider" in it for it in reply["rights"]}

    def test_only_who_may_delegate_to_an_actor_speaks_for_it(self):
        self.decision(self.token("api"), "exec", "make")
        self.token("api", self.token("stranger"), 403, allow=["net:planted.example.com"])
        self.token("api", self.lead(), 403, allow=["net:wanted.example.com"])
        self.assertEqual(set(self.suggest("api")), {"exec:make", "net:wanted.example.com"})

    def test_what_was_used_earns_no_more_than_the_actor_has(self):
        policy = self.get("/v1/policy")
        for rule in policy["rules"]:
            if rule["effect"] == "allow" and rule["actor"] in ("*", ["*"]):
                rule["except"] = "api"
        patterns = ["make *", "cat *.md", "deploy * --dry-run"]
        policy["rules"] += [
            {"effect": "allow", "actor": "api", "action": "exec", "resource": patterns},
            {"effect": "allow", "actor": "api", "action": ["worktree", "sandbox"], "resource": "*"},
        ]
        self.api("PUT", "/v1/policy", self.admin_token(), policy)
        api = self.token("api")
        for line in "make 'a b'", "cat sk-" + "0" * 30 + ".md", f"deploy {'x' * 2000} --dry-run":
            self.assertEqual(self.decision(api, "exec", line), "allow")
        claim = {"action": "net", "resource": "a.example.com", "decision": "allow"}
        self.as_run(self.admit(api, command=["make"]), "finish", decided=[claim])

        had = {"exec:make", "exec:make a*b", "sandbox:native", "worktree:api"}
        steered = {"exec:cat *", "exec:deploy *", "net:a.example.com"}
        self.assertEqual(self.suggest("api"), {it: it in steered for it in had | steered})
        review = self.writ("policy", "suggest", "api").stderr
        self.assertIn("deploy *  (more than it has now)", review)
        self.assertEqual(set(self.suggest("api", used_only=True)), had)
        self.assertEqual(self.left_out, steered)
