"""Checks, the policy and the audit log."""
from api_harness import ApiTest, in_parallel


class Check(ApiTest):
    def assert_decisions(self, token, *rows):
        for action, resource, expected in rows:
            with self.subTest(action=action, resource=resource):
                self.assertEqual(self.decision(token, action, resource), expected)

    def test_a_decision_names_its_rule(self):
        token = self.token(ask=["exec:git commit *"], deny=["exec:git push *"])
        self.assert_decisions(token, ("exec", "ls -l", "allow"), ("exec", "git commit", "ask"),
                              ("net", "example.com:443", "deny"), ("db.query", "users", "deny"))
        reply = self.post("/v1/check", token, action="exec", resource="git push origin")
        self.assertIn(token["id"], reply["rule"])
        self.assertIn("git push *", reply["reason"])
        self.post("/v1/check", token, 400, action="exce", resource="ls")
        self.post("/v1/check", token, 400, action="exec")

    def test_a_token_in_use_vouches_for_no_altered_copy(self):
        token = self.token()
        text = token["token"]
        for at in 40, len(text) // 2, len(text) - 20:
            self.assert_decisions(token, ("exec", "ls", "allow"))
            altered = text[:at] + ("A" if text[at] != "A" else "B") + text[at + 1:]
            self.post("/v1/check", {"token": altered}, 401, action="exec", resource="ls")

    def test_paths_in_worktrees_are_judged_by_every_spelling(self):
        trees = "/srv/project.worktrees"
        token = self.token(worktree="api", allow=["read:/srv/**"],
                           deny=["read:secret/**", f"write:{trees}/api/fixed"])
        self.assert_decisions(
            token,
            ("write", f"{trees}/api/src/a.c", "allow"), ("write", "src/a.c", "allow"),
            ("read", f"{trees}/api/secret/key", "deny"), ("read", "src/../secret/key", "deny"),
            ("write", "fixed", "deny"), ("read", "../api/secret/key", "deny"),
            ("read", "/srv/notes", "allow"), ("read", "/srv/project-2/a.c", "allow"),
            ("read", f"{trees}/web/a.c", "deny"), ("read", "../web/a.c", "deny"),
            ("read", "/srv/project/a.c", "deny"), ("read", f"{trees}/.odd/a.c", "deny"))
        self.assert_decisions(self.token(), ("write", "/srv/project/a.c", "allow"),
                              ("write", f"{trees}/web/a.c", "allow"), ("write", "../a.c", "deny"),
                              ("read", "/srv/project/sub/.env", "deny"))

    def test_no_right_reaches_the_servers_home(self):
        token = self.token(allow=["read:~/**"])
        self.assert_decisions(token, ("read", "~/notes", "allow"), ("read", "~/.ssh/id", "deny"),
                              ("read", f"{self.home}/.ssh/id", "deny"),
                              ("read", f"{self.writ_home}/writ.db", "deny"),
                              ("read", "~/x/../.local/state/writ", "deny"),
                              ("read", "~/.local/state/writing", "allow"))

    def test_commit_also_needs_write(self):
        token = self.token(worktree="api", own=["src/**", "./~/**"], deny=["write:src/generated"])
        self.assert_decisions(token, ("commit", "src/a.c", "allow"), ("commit", "docs/a", "deny"),
                              ("commit", "src/generated/a.c", "deny"), ("commit", "~/a", "allow"),
                              ("commit", "/srv/project.worktrees/api/src/a.c", "allow"))

    def test_checks_stay_right_while_the_state_changes(self):
        token = self.token()

        def check(_):
            connection, body = self.connect(), {"action": "exec", "resource": "ls"}
            return {self.exchange(connection, "POST", "/v1/check", token["token"], body)[1]
                    .get("decision") for _ in range(150)}
        checking = self.background.submit(in_parallel, check, range(4))
        while not checking.done():
            self.post(f"/v1/tokens/{token['id']}/renew")
            self.add_rules()
            self.revoke(self.token())
        self.assertEqual(checking.result(), [{"allow"}] * 4)


class AskedAgain(ApiTest):
    """No answer outlives its grounds."""

    def assert_answer(self, token, expected, action="net", resource="example.com:443"):
        replies = [self.post("/v1/check", token, action=action, resource=resource) for _ in "123"]
        self.assertEqual(replies, replies[:1] * 3)
        self.assertEqual(replies[0]["decision"], expected)

    def test_it_follows_grants_the_policy_and_revocation(self):
        lead = self.lead()
        child, other = self.token("child", lead), self.token("other", lead)
        self.assert_problem(self.post(f"/v1/tokens/{lead['id']}/grant", None, 400, allow=[]),
                            "invalid_request", "must name a right")
        self.assert_answer(child, "deny")
        for token in lead, child:
            self.post(f"/v1/tokens/{token['id']}/grant", allow=["net:example.com"])
        self.assert_answer(child, "allow")
        self.assert_answer(other, "deny")
        self.add_rules({"effect": "deny", "actor": "lead", "action": "net", "resource": "*"})
        self.assert_answer(child, "deny")
        self.assert_answer(child, "allow", "exec", "ls")
        self.revoke(lead)
        self.assert_problem(self.post("/v1/check", child, 401, action="exec", resource="ls"),
                            "revoked")

    def test_it_follows_approvals(self):
        token = self.token(ask=["net:example.com"])
        self.assert_answer(token, "ask")
        ask = self.post("/v1/approvals", token, action="net", resource="example.com:443")
        self.post(f"/v1/approvals/{ask['approval']['id']}/approve", scope="always")
        self.assert_answer(token, "allow")
        self.post(f"/v1/approvals/{ask['approval']['id']}/withdraw")
        self.assert_answer(token, "ask")


class Policy(ApiTest):
    def put(self, policy, status=200, tag=None):
        return self.api("PUT", "/v1/policy", self.admin_token(), policy, status,
                        tag and {"If-Match": tag})

    def test_a_change_binds_the_next_check_of_every_descendant(self):
        child = self.token("worker", self.lead())
        self.assertEqual(self.decision(child, "exec", "make"), "allow")
        self.add_rules({"effect": "deny", "actor": "lead", "action": "exec", "resource": "make *",
                        "reason": "frozen"})
        reply = self.post("/v1/check", child, action="exec", resource="make")
        self.assertEqual(reply["decision"], "deny")
        self.assertIn("version 2", reply["rule"])
        self.assertIn("frozen", reply["reason"])

    def test_if_match_lets_one_of_many_writers_win(self):
        response, policy = self.exchange(self.connect(), "GET", "/v1/policy", self.admin_token())
        tag = response.getheader("ETag")
        self.assertEqual(tag, '"1"')
        replies = in_parallel(lambda _: self.put(policy, None, tag), range(8))
        self.assertEqual([reply.get("code") for reply in replies].count("stale"), 7)
        self.put(policy, 412, 'W/"2"')
        for version, tag in enumerate(['"9", "2"', "3", "*", None], start=3):
            self.assertEqual(self.put(policy, tag=tag), {"version": version})

    def test_a_wrong_policy_changes_nothing(self):
        before = self.get("/v1/policy")
        self.assert_problem(self.put({"rules": []}, 409), "conflict", "admin")
        wrong = {"effect": "deny", "actor": "*", "action": "exce", "resource": "*"}
        self.assert_problem(self.put({**before, "rules": [wrong]}, 400), "invalid_request", "exce")
        self.assertEqual(self.get("/v1/policy"), before)


class Audit(ApiTest):
    def test_it_says_who_did_what_and_what_was_refused(self):
        start = len(self.audit())
        lead = self.lead(deny=["exec:rm *"])
        child = self.token("child", lead)
        self.token("x", child, 403)
        self.admit(child, 403, command=["rm", "x"])
        run = self.admit(child)
        self.as_run(run, "finish", report={"outcome": "exited"})
        self.post(f"/v1/tokens/{child['id']}/renew", lead)
        self.revoke(lead, reason="done")
        self.admit(child, 401)
        self.admit({"token": "junk"}, 401)
        self.token(status=400, ttl_seconds=0)

        records = self.audit()[start:]
        self.assertEqual([(r["actor"], r["event"], r["subject"]) for r in records], [
            ("admin", "token.mint", lead["id"]), ("lead", "token.mint", child["id"]),
            ("child", "token.refused", None), ("child", "run.refused", None),
            ("child", "run.admit", run["id"]), ("child", "run.finish", run["id"]),
            ("lead", "token.renew", child["id"]), ("admin", "token.revoke", lead["id"]),
            ("child", "run.refused", None)])
        self.assertEqual(records[3]["detail"]["request"]["command"], ["rm", "x"])
        self.assertEqual(records[-1]["detail"]["code"], "revoked")
        for secret in (self.admin_token(), lead["token"], child["token"], run["lease"]):
            self.assertNotIn(secret.encode(), (self.writ_home / "writ.db-wal").read_bytes())

    def test_pages(self):
        first = self.get("/v1/audit?limit=2")
        rest = self.get(f"/v1/audit?after={first['next']}")
        self.assertEqual((first["records"] + rest["records"], rest["next"]), (self.audit(), None))

    def test_odd_bytes_are_kept_and_long_values_are_abridged(self):
        command = ["echo", "caf\U0010ffe9", "'; DROP TABLE audit; --\n\x1b[2J"]
        run = self.admit(self.token(), command=command)
        self.restart()
        self.assertEqual(self.get("/v1/runs")["runs"][0]["command"], command)
        self.assertEqual(self.audit("run.admit")[0]["detail"]["command"], command)
        self.as_run(run, "finish", report={"denials": ["é" * 100] * 1000, "outcome": "exited"})
        report = self.audit("run.finish")[0]["detail"]["report"]
        self.assertEqual(report["outcome"], "exited")
        self.assertLess(len("".join(report["denials"]).encode()), 5000)
        self.assertEqual(len(report["denials"]) + report["denials_omitted"], 1000)
