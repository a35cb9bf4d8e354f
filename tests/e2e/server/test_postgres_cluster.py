"""Three servers on one database behave as one."""
import itertools
import json

from api_harness import in_parallel
from cluster_harness import ClusterTest
from harness import WritTest, write

DEPLOY = {"action": "exec", "resource": "make deploy"}


class Together(ClusterTest):
    def setUp(self):
        super().setUp()
        self.all = self.a, self.b, self.c = self.nodes("abc")

    def on_all(self, request, count=12):
        """Makes the requests at once, spread over the servers."""
        return in_parallel(request, list(itertools.islice(itertools.cycle(self.all), count)))

    def test_a_race_to_start_makes_one_installation(self):
        self.assertEqual([record["event"] for record in self.c.audit()],
                         ["server.install", "policy.put", "token.mint"])
        self.assertEqual(len({node.admin_token() for node in self.all}), 1)

    def test_what_one_has_acknowledged_all_know(self):
        for first, second, third in itertools.permutations(self.all):
            for _ in range(5):
                token = first.token()
                self.assertEqual(second.verdict(token), "allow")
                run = second.admit(token)
                self.assertEqual(third.lease(run)["state"], "live")
                first.as_run(run, "finish")
                third.revoke(token)
                self.assertEqual([first.verdict(token), second.verdict(token)], ["revoked"] * 2)
        token = self.a.token()
        self.b.add_rules({"effect": "deny", "actor": "worker", "action": "exec", "resource": "*"})
        self.assertEqual(self.c.verdict(token), "deny")
        self.a.post("/v1/keys/rotate", status=201)
        self.assertEqual(len(self.b.get("/.well-known/jwks.json")["keys"]), 2)

    def test_budgets_ownership_and_single_uses_are_exact(self):
        def granted(request):
            codes = [reply.get("code") for reply in self.on_all(request)]
            self.assertLessEqual(set(codes), {None, "over_budget", "conflict", "needs_approval"})
            return codes.count(None)

        lead = self.a.lead(max_children=5, max_runs=4)
        self.assertEqual(granted(lambda node: node.token("child", lead, None)), 5)
        self.assertEqual(granted(lambda node: node.admit(lead, None)), 4)
        self.assertEqual(granted(lambda node: node.token(status=None, own=["src/**"])), 1)
        once = self.b.token(single_run=True)
        self.assertEqual(granted(lambda node: node.admit(once, None)), 1)

        asker = self.a.token(ask=["exec:make deploy"])
        ask = self.b.post("/v1/approvals", asker, worktree="api", **DEPLOY)["approval"]["id"]
        self.c.post(f"/v1/approvals/{ask}/approve")
        self.assertEqual(
            granted(lambda node: node.admit(asker, None, shell="make deploy", approvals=[ask])), 1)

        minted = self.on_all(lambda node: node.token(headers={"Idempotency-Key": "k"}))
        self.assertEqual(len({token["id"] for token in minted}), 1)

    def test_a_revoked_admin_token_has_one_successor_in_every_home(self):
        old = self.a.admin
        self.b.post("/v1/tokens/revoke", actor="admin")
        self.wait_until(lambda: {node.admin_token() for node in self.all} == {self.b.admin_token()},
                        "each home has the new one")
        self.assertEqual((self.c.verdict(old), len(self.a.audit("token.mint"))), ("revoked", 2))

    def test_the_audit_log_is_one_chain(self):
        self.on_all(lambda node: node.revoke(node.token()), 30)
        self.assertEqual([record["sequence"] for record in self.b.audit()], list(range(1, 64)))
        self.c.writ("audit", "verify")

    def test_text_that_is_not_utf8_comes_back(self):
        key = {"Idempotency-Key": "\xff\xfe\\'"}
        token = self.a.token(headers=key)
        self.assertEqual(self.b.token(headers=key)["id"], token["id"])
        self.a.revoke(token, reason="дело ✓ \\N")
        self.c.assert_problem(self.c.get("/v1/whoami", token, 401), "revoked", "дело ✓ \\N")


class Presence(ClusterTest):
    def test_a_run_that_one_server_hears_is_given_up_by_none(self):
        a, b = self.nodes("ab", "--lease", "2s")
        heard, silent = a.token(single_run=True), a.token(single_run=True)
        supervision = a.supervise(run := a.admit(heard))
        b.admit(silent)
        self.wait_until(lambda: b.verdict(silent) == "revoked", "the silent run is given up")
        self.assertEqual(b.verdict(heard), "allow")
        self.assertEqual(len(a.audit("token.revoke")), 1)
        b.revoke(heard)
        self.assertEqual(supervision.result()["state"], "revoked")
        self.assertNotIn(run["id"], b.run_states())

    def test_an_asker_waits_at_one_server_and_is_answered_at_another(self):
        a, b = self.nodes("ab", "--lease", "6s")
        token = a.token(ask=["exec:make deploy"])
        waiting, silent = [a.post("/v1/approvals", token, **DEPLOY)["approval"]["id"] for _ in "12"]

        def wait():
            replies = iter(lambda: a.post("/v1/approvals", token, approval=waiting), None)
            return next(reply["decision"] for reply in replies if reply["decision"] != "ask")
        outcome = self.background.submit(wait)
        self.wait_until(lambda: len(b.get("/v1/approvals")["approvals"]) < 2, "one has lapsed")
        b.post(f"/v1/approvals/{silent}/approve", status=409)
        b.post(f"/v1/approvals/{waiting}/approve")
        self.assertEqual(outcome.result(), "allow")


class Runs(ClusterTest):
    make_repo = WritTest.make_repo

    def test_a_lease_outlives_its_server_and_a_revocation_elsewhere_ends_the_run(self):
        a = self.node("a", "--listen", "127.0.0.1:0", max_lag="5s")
        b, c = self.nodes("bc", "--listen", "127.0.0.1:0")
        urls = f"{a.address},{b.address}"
        token = c.mint("worker")
        report = self.scratch / "report.json"
        run = self.start(token, "echo ready; read line; echo $line; sleep 600", "--report", report,
                         env={"WRIT_URL": urls})
        a.server.kill()
        run.stdin.write("alive\n")
        run.stdin.flush()
        self.assertEqual(self.read_line(run.stdout), "alive")
        self.sh(token, "true", env={"WRIT_URL": urls})

        c.writ("token", "revoke", "--actor", "worker")
        self.finish(run, 124)
        self.assertEqual(json.loads(report.read_text())["outcome"], "revoked")
        self.assertEqual(c.run_states(), {})

    def test_a_run_freezes_while_the_database_is_away_and_then_goes_on(self):
        a, link = self.linked_node("a", "--lease", "2s")
        run = a.start(a.mint("worker"), "echo ready; read line; echo $line")
        link.cut()
        self.assertIn("frozen", self.read_line(run.stderr))
        link.mend()
        self.assertEqual(self.finish(run, input="thawed\n").stdout, "thawed\n")

    def test_a_lease_that_moves_between_two_managed_policies_misses_no_change(self):
        def start_under(name, resource):
            rules = [dict(effect="allow", actor="admin", action="admin", resource="*"),
                     dict(effect="allow", actor="*", action=["exec", "worktree", "sandbox"],
                          resource="*"),
                     dict(effect="deny", actor="*", action="read", resource=resource)]
            path = write(self.scratch / "managed.json", json.dumps({"rules": rules}))
            return self.node(name, "--managed-policy", path)

        older, newer = start_under("a", "/old"), start_under("b", "/new")
        run = newer.admit(newer.token())
        newer.add_rules(dict(effect="deny", actor="*", action="read", resource="taken"))
        self.assertIn("taken", str(older.lease(run).get("grant")))
