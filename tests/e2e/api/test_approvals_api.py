"""Asks and their answers, at the server."""
from api_harness import ApiTest, in_parallel

DEPLOY = "deploy prod"
ASKS = {"ask": ["exec:deploy *"]}


def rule(effect, actor, resource="deploy *", action="exec"):
    return {"effect": effect, "actor": actor, "action": action, "resource": resource}


class ApprovalTest(ApiTest):
    def put(self, token, resource=DEPLOY, action="exec", status=200, **fields):
        return self.post("/v1/approvals", token, status, action=action, resource=resource, **fields)

    def ask(self, token, *what, **fields):
        reply = self.put(token, *what, **fields)
        self.assertEqual(reply["decision"], "ask", reply)
        return reply["approval"]["id"]

    def answer(self, ask, verb="approve", by=None, status=200, **body):
        return self.post(f"/v1/approvals/{ask}/{verb}", by, status, **body)

    def approved(self, token, *what, by=None, scope="once", **fields):
        ask = self.ask(token, *what, **fields)
        self.answer(ask, by=by, scope=scope)
        return ask

    def outcome(self, token, ask, **fields):
        reply = {"decision": "ask"}
        while reply["decision"] == "ask":
            reply = self.post("/v1/approvals", token, approval=ask, **fields)
        return reply

    def listed(self, state="pending", by=None):
        return [each["id"] for each in self.get(f"/v1/approvals?state={state}", by)["approvals"]]

    def state(self, ask):
        return self.get(f"/v1/approvals/{ask}")["state"]

    def deploys(self, token):
        return self.decision(token, "exec", DEPLOY)


class Queue(ApprovalTest):
    def test_a_secret_is_kept_only_while_its_approval_can_be_used(self):
        token = self.token(**ASKS)
        line = "SHOP_KEY=hunter2 deploy prod && curl -u bob:hunter2 https://hunter2@example.com"
        used, denied = self.ask(token, line), self.ask(token, line)
        self.assertEqual(self.get(f"/v1/approvals/{used}")["resource"], line)
        self.assertIn(line, self.writ("approvals", "list").stdout)
        self.answer(used)
        self.assertEqual(self.get(f"/v1/approvals/{used}")["resource"], line)
        self.answer(denied, "deny")
        self.assertEqual(self.outcome(token, used)["decision"], "allow")
        for ask in used, denied:
            stored = self.get(f"/v1/approvals/{ask}")
            self.assertEqual(stored["resource"], line.replace("hunter2", "[redacted]"))
            self.assertNotIn("hunter2", str(stored))
        log = self.writ("audit", "--json").stdout
        self.assertIn("curl -u bob:[redacted]", log)
        self.assertNotIn("hunter2", log)

    def test_only_an_ask_is_queued(self):
        token = self.token(deny=["exec:rm *"], **ASKS)
        for line, decision in ("ls", "allow"), ("rm x", "deny"):
            reply = self.put(token, line)
            self.assertEqual((reply["decision"], reply["approval"]), (decision, None))
        ask = self.ask(token)
        self.assertEqual(self.listed(), [ask])

    def test_a_waiting_caller_gets_its_answer_and_all_is_audited(self):
        token = self.token(**ASKS)
        yes, no = self.ask(token), self.ask(token)
        waits = [self.background.submit(self.outcome, token, ask) for ask in (yes, no)]
        self.answer(yes)
        self.answer(no, "deny", reason="not on a Friday")
        self.assertEqual([wait.result()["decision"] for wait in waits], ["allow", "deny"])
        self.assertIn("denied by admin: not on a Friday", waits[1].result()["reason"])
        self.assert_problem(self.answer(no, status=409), "conflict", "denied")
        self.assertEqual(
            [(each["event"], each["actor"]) for each in self.audit() if each["subject"] == yes],
            [("approval.ask", "worker"), ("approval.approve", "admin"), ("approval.use", "worker")],
        )
        self.assertEqual([each["subject"] for each in self.audit("approval.deny")], [no])

    def test_once_is_used_once_and_only_by_its_asker(self):
        token, other = self.token(**ASKS), self.token(**ASKS)
        ask = self.approved(token, worktree="api")
        self.post("/v1/approvals", other, 404, approval=ask)
        self.admit(other, 403, shell=DEPLOY, approvals=[ask])
        self.assertEqual(self.deploys(token), "ask")

        def use(number):
            if number % 2:
                return self.outcome(token, ask)["decision"] == "allow"
            return "lease" in self.admit(token, None, shell=DEPLOY, approvals=[ask])

        self.assertEqual(sum(in_parallel(use, range(12))), 1)
        ask = self.approved(token, worktree="api")
        self.assertEqual([use(0), use(0), use(1)], [True, False, False])

    def test_once_binds_the_command_directory_and_worktree(self):
        token = self.token(allow=["sandbox:none"], **ASKS)
        shown = {"shell": DEPLOY, "worktree": "api", "directory": "/srv/project/src"}
        ask = self.approved(token, worktree="api", directory=shown["directory"], backend="native")
        for change in (
            {"shell": DEPLOY + " now"},
            {"worktree": "web"},
            {"directory": "/srv/project"},
            {"directory": None},
            {"backend": "none"},
        ):
            problem = self.admit(token, 403, approvals=[ask], **{**shown, **change})
            self.assert_problem(problem, "needs_approval")
        self.admit(token, 403, approvals=[ask], team="blue", **shown)  # and that costs nothing
        self.admit(token, approvals=[ask], **shown)

    def test_once_for_a_sandboxed_command_does_not_admit_it_without_a_sandbox(self):
        token = self.token(allow=["sandbox:none"], **ASKS)
        inside = self.approved(token, worktree="api", sandboxed=True)
        problem = self.admit(token, 403, shell=DEPLOY, approvals=[inside], backend="none")
        self.assert_problem(problem, "needs_approval")
        self.admit(token, shell=DEPLOY, approvals=[inside])
        outside = self.approved(token, worktree="api")
        self.admit(token, shell=DEPLOY, approvals=[outside], backend="none")

    def test_a_token_has_a_bounded_number_waiting(self):
        token = self.token(**ASKS)
        replies = in_parallel(lambda _: self.put(token, status=None), range(20))
        self.assertEqual(sum(reply.get("code") == "over_budget" for reply in replies), 4)
        self.ask(self.token(**ASKS))
        self.answer(self.listed()[0], "deny")
        self.ask(token)
        page = self.get("/v1/approvals?limit=10")
        rest = self.get(f"/v1/approvals?after={page['next']}")
        self.assertEqual((len(rest["approvals"]), rest["next"]), (7, None))

    def test_an_ask_ends_with_its_time_or_its_token(self):
        token = self.token(**ASKS)
        late = self.ask(token, ttl_seconds=1)
        self.assertIn("nobody answered in time", self.outcome(token, late)["reason"])
        ask = self.ask(token)
        wait = self.background.submit(self.post, "/v1/approvals", token, 401, approval=ask)
        self.revoke(token)
        self.assert_problem(wait.result(), "revoked")
        self.assertEqual((self.state(late), self.state(ask)), ("expired", "withdrawn"))
        self.answer(ask, status=409)

    def test_a_silent_caller_is_dropped_and_a_waiting_one_is_not(self):
        self.FLAGS = ("--lease", "2s")
        self.restart()
        token = self.token(**ASKS)
        waiting = self.ask(token)
        wait = self.background.submit(self.outcome, token, waiting)
        silent = self.ask(token)
        self.wait_until(lambda: self.audit("approval.withdraw"), "the silent ask is dropped")
        self.assertEqual((self.listed(), self.state(silent)), ([waiting], "withdrawn"))
        self.answer(waiting)
        self.assertEqual(wait.result()["decision"], "allow")

    def test_a_waiting_ask_follows_the_policy_and_standing_answers(self):
        token = self.token(**ASKS)
        twin, doomed = self.ask(token), self.ask(token, "deploy test")
        waits = [self.background.submit(self.outcome, token, ask) for ask in (twin, doomed)]
        self.approved(token, scope="token")
        self.assertEqual(waits[0].result()["decision"], "allow")
        self.add_rules(rule("deny", "*", "deploy test"))
        self.assertIn("denies exec:deploy test", waits[1].result()["reason"])
        self.assertEqual(self.listed(), [])

    def test_a_run_asks_by_its_lease_for_any_action(self):
        token = self.token(ask=["net:example.com"])
        run = self.admit(token)
        ask = self.as_run(run, "approvals", action="net", resource="EXAMPLE.com:443")["approval"]
        self.assertEqual((ask["run"], ask["worktree"]), (run["id"], "api"))
        self.answer(ask["id"], scope="token")
        self.assertEqual(self.as_run(run, "approvals", approval=ask["id"])["decision"], "allow")
        self.assertEqual(self.decision(token, "net", "example.com:443"), "allow")
        self.assertEqual(self.decision(token, "net", "example.com:80"), "ask")

        left = self.as_run(run, "approvals", action="net", resource="example.com:80")["approval"]
        self.as_run(run, "finish")
        self.assertEqual(self.state(left["id"]), "withdrawn")

    def test_wrong_input_is_named(self):
        token = self.token(**ASKS)
        ask = self.ask(token)
        for body, word in [
            ({"action": "exec"}, "resource"),
            ({"action": "net", "command": ["x"]}, "resource"),
            ({"action": "exek", "resource": "x"}, "exek"),
            ({"action": "exec", "resource": DEPLOY, "ttl_seconds": 0}, "ttl_seconds"),
            ({"action": "exec", "resource": DEPLOY, "directory": "src"}, "directory"),
            ({"approval": ask, "resource": "other"}, "resource"),
        ]:
            problem = self.post("/v1/approvals", token, 400, **body)
            self.assert_problem(problem, "invalid_request", word)
        self.assert_problem(self.answer(ask, status=400, scope="ever"), "invalid_request", "always")
        self.get("/v1/approvals?state=all", status=400)
        self.assertEqual(self.listed(), [ask])


class Approvers(ApprovalTest):
    def test_an_ancestor_that_is_allowed_it_outright_may_approve(self):
        top = self.lead("top", delegate_only=True)
        middle = self.lead("middle", top, **ASKS)
        worker, sibling = self.lead("worker", middle), self.token("sibling", top)
        ask = self.ask(worker)
        for stranger in sibling, self.lead("stranger"), self.token("child", worker):
            self.assertEqual(self.listed(by=stranger), [])
            self.answer(ask, by=stranger, status=404)
            self.answer(ask, "deny", stranger, 404)
        self.assert_problem(self.answer(ask, by=worker, status=403), "denied", "their own")
        self.assert_problem(self.answer(ask, by=middle, status=403), "denied", "outright")
        self.assertEqual([each["subject"] for each in self.audit("approval.refused")], [ask] * 2)
        self.assertFalse(self.get(f"/v1/approvals/{ask}", middle)["may_approve"])
        self.answer(ask, by=top)
        self.assertEqual(self.outcome(worker, ask)["decision"], "allow")

    def test_the_right_to_approve_does_not_lift_its_holders_own_asks(self):
        self.add_rules(rule("allow", "ops*", "approvals", "admin"))
        approves = {"allow": ["admin:approvals"]}
        ops = self.lead("ops", **approves, **ASKS)
        deputy, child = self.token("ops-2", ops, **approves), self.token("child", ops)
        own, childs, namesakes = self.ask(ops), self.ask(child), self.ask(self.token("ops", **ASKS))
        for ask, by in (own, ops), (own, deputy), (childs, ops), (childs, deputy), (namesakes, ops):
            self.answer(ask, by=by, status=403)
        self.approved(self.token(**ASKS), by=ops)

    def test_an_approval_is_judged_again_when_it_is_used(self):
        for number, change in enumerate([("deny", "worker"), ("deny", "lead"), ("ask", "lead")]):
            line = f"deploy {number}"
            lead = self.lead()
            worker = self.token(by=lead, **ASKS)
            first, second = (self.approved(worker, line, by=lead, worktree="api") for _ in "12")
            self.approved(worker, line, by=lead, scope="always")
            self.assertEqual(self.decision(worker, "exec", line), "allow")
            self.add_rules(rule(*change, line))
            self.assertEqual(self.decision(worker, "exec", line), change[0])
            self.assertEqual(self.outcome(worker, first)["decision"], "deny")
            self.admit(worker, 403, shell=line, approvals=[second])

    def test_no_approval_lifts_a_deny_that_came_while_it_waited(self):
        ask = self.ask(self.token(**ASKS))
        self.add_rules(rule("deny", "worker"))
        self.assert_problem(self.answer(ask, status=403), "denied", "lifts a deny")

    def test_an_answer_for_a_token_falls_with_its_approver(self):
        self.add_rules(rule("allow", "ops", "approvals", "admin"))
        ops, worker = self.token("ops", allow=["admin:approvals"]), self.token(**ASKS)
        self.approved(worker, by=ops, scope="token")
        self.approved(worker, "deploy test", by=ops, scope="always")
        self.assertEqual(self.deploys(worker), "allow")
        run = self.admit(worker, shell=DEPLOY)
        self.revoke(ops)
        self.assertEqual(self.lease(run)["state"], "live")
        self.assertEqual(self.deploys(worker), "ask")
        self.assertEqual(self.decision(worker, "exec", "deploy test"), "allow")
        self.add_rules(rule("deny", "ops", "approvals", "admin"))
        self.assertEqual(self.decision(worker, "exec", "deploy test"), "ask")

    def test_an_approved_run_outlasts_unrelated_changes_and_no_other(self):
        for effect in "ask", "deny":
            line = f"deploy {effect}"
            lead = self.lead()
            worker = self.token(by=lead, **ASKS)
            ask = self.approved(worker, line, by=lead, worktree="api")
            run = self.admit(worker, shell=line, approvals=[ask])
            self.add_rules(rule("deny", "*", "rm *"))
            self.restart()
            self.assertEqual(self.lease(run)["state"], "live")
            self.add_rules(rule(effect, "lead", line))
            self.assertEqual(self.lease(run)["state"], "denied")


class Standing(ApprovalTest):
    def test_token_is_for_that_token_and_that_command(self):
        token = self.lead("worker", **ASKS)
        self.approved(token, scope="token")
        for worktree in "api", "web":
            self.admit(token, command=DEPLOY.split(), worktree=worktree)
        self.assertEqual(self.decision(token, "exec", DEPLOY + " now"), "ask")
        self.assertEqual(self.deploys(self.token(**ASKS)), "ask")
        self.assertEqual(self.deploys(self.token(by=token)), "ask")
        self.revoke(token)
        self.wait_until(lambda: not self.listed("standing"), "it ends with the token")

    def test_always_is_for_the_actor_and_repository_until_withdrawn(self):
        first = self.token(worktree="api", **ASKS)
        ask = self.approved(first, scope="always", worktree="api")
        self.revoke(first)
        self.restart()
        second = self.token(worktree="web", **ASKS)
        reply = self.post("/v1/check", second, action="exec", resource=DEPLOY)
        self.assertEqual((reply["decision"], reply["rule"]), ("allow", f"approval {ask}"))
        run = self.admit(second, shell=DEPLOY, worktree="web")
        self.assertEqual(self.audit("run.admit")[0]["detail"]["approved"]["exec"]["approval"], ask)
        self.assertEqual(self.deploys(self.token("other", **ASKS)), "ask")
        self.assertEqual(self.deploys(self.token(repo="/srv/other", **ASKS)), "ask")
        self.assertEqual(self.deploys(self.token(deny=["exec:deploy *"])), "deny")
        self.assertEqual(self.deploys(self.token(preset="none")), "deny")

        self.assertEqual(self.listed("standing"), [ask])
        self.answer(ask, "withdraw")
        self.restart()
        self.assertEqual((self.listed("standing"), self.deploys(second)), ([], "ask"))
        self.assertEqual(self.lease(run)["state"], "live")

    def test_a_wildcard_in_what_was_approved_is_only_text(self):
        token = self.token(**ASKS)
        self.approved(token, "deploy *", scope="always")
        self.assertEqual(self.decision(token, "exec", "deploy *"), "allow")
        self.assertEqual(self.deploys(token), "ask")

    def test_always_for_a_path_holds_in_each_worktree_of_the_token(self):
        token = self.token(ask=["write:Makefile"])
        self.approved(token, "/srv/project.worktrees/api/Makefile", "write", scope="always")
        for path in "/srv/project/Makefile", "/srv/project.worktrees/web/Makefile", "Makefile":
            self.assertEqual(self.decision(token, "write", path), "allow")
        confined = self.token(ask=["write:Makefile"], worktree="api", unlisted="ask")
        self.assertEqual(self.decision(confined, "write", "/srv/project/Makefile"), "ask")

    def test_an_ancestors_always_stays_below_its_successors(self):
        lead = self.lead()
        ask = self.approved(self.token(by=lead, **ASKS), by=lead, scope="always")
        self.revoke(lead)
        successor, rival = self.lead(), self.lead("rival")
        self.assertEqual(self.deploys(self.token(by=successor, **ASKS)), "allow")
        for parent in None, rival, self.lead(by=rival), self.lead(**ASKS):
            self.assertEqual(self.deploys(self.token(by=parent, **ASKS)), "ask")
        self.answer(ask, "withdraw", rival, 404)
        self.assertEqual(self.listed("standing", successor), [ask])
        self.answer(ask, "withdraw", successor)

    def test_a_parent_that_must_ask_gains_nothing_by_naming_its_child(self):
        self.approved(self.token(**ASKS), scope="always")
        self.assertEqual(self.deploys(self.token(by=self.lead(), **ASKS)), "allow")
        self.assertEqual(self.deploys(self.token(by=self.lead(**ASKS))), "ask")


class Force(ApprovalTest):
    def test_it_needs_its_right_and_skips_only_the_tokens_own_asks(self):
        self.assert_problem(
            self.admit(self.token(**ASKS), 403, shell=DEPLOY, force=True), "denied", "force:*"
        )
        self.add_rules(rule("ask", "worker", "deploy policy"))
        lead = self.lead(allow=["force:*"], ask=["exec:deploy parent"])
        fields = {"only": ["exec:ls"], "deny": ["exec:deploy never"], "unlisted": "ask", **ASKS}
        token = self.token(by=lead, allow=["force:*"], **fields)
        for line, decision in [
            (DEPLOY, "allow"),
            ("deploy policy", "ask"),
            ("deploy parent", "ask"),
            ("unlisted", "ask"),
            ("deploy never", "deny"),
        ]:
            self.assertEqual(self.put(token, line, force=True)["decision"], decision, line)
            self.admit(token, 201 if decision == "allow" else 403, shell=line, force=True)
        self.assertEqual(self.deploys(token), "ask")
        self.assertEqual(self.audit("approval.force")[0]["detail"]["resource"], DEPLOY)
        self.assertEqual(
            self.audit("run.admit")[0]["detail"]["approved"], {"exec": {"forced": True}}
        )

        run = self.admit(token, shell=DEPLOY, force=True)
        self.add_rules(rule("deny", "*", "rm *"))
        self.assertEqual(self.lease(run)["state"], "live")
        self.add_rules(rule("deny", "*", "*", "force"))
        self.assertEqual(self.lease(run)["state"], "denied")


class Rights(ApprovalTest):
    """Asks for a right, which an approval grants."""

    RIGHT = "net:files.example.com"

    def want(self, token, right=RIGHT, status=200, **fields):
        return self.post("/v1/approvals", token, status, right=right, **fields)

    def wanted(self, token, right=RIGHT, **fields):
        reply = self.want(token, right, **fields)
        self.assertEqual(reply["decision"], "ask", reply)
        return reply["approval"]["id"]

    def reaches(self, token):
        return self.decision(token, "net", "files.example.com")

    def test_approving_grants_it_and_is_audited(self):
        token = self.token()
        ask = self.wanted(token, "net:FILES.example.com", justification="to fetch")
        shown = self.get(f"/v1/approvals/{ask}")
        self.assertEqual((shown["right"], shown["justification"], shown["may_approve"]),
                         (self.RIGHT, "to fetch", True))
        for scope in "once", "always":
            self.answer(ask, scope=scope, status=400)
        self.assertEqual(self.reaches(token), "deny")

        self.assertEqual(self.answer(ask)["state"], "used")
        self.restart()
        self.assertEqual(self.outcome(token, ask)["decision"], "allow")
        self.assertEqual(self.reaches(token), "allow")
        self.assertEqual((self.listed(), self.listed("standing")), ([], []))
        self.answer(ask, "withdraw", status=409)
        (record,) = self.get("/v1/audit?kind=token.grant")["records"]
        self.assertEqual((record["actor"], record["detail"]),
                         ("admin", {"allow": [self.RIGHT], "approval": ask}))

    def test_a_denial_grants_nothing(self):
        token = self.token()
        ask = self.wanted(token)
        self.answer(ask, "deny")
        self.answer(ask, status=409)
        self.assertEqual(self.outcome(token, ask)["decision"], "deny")
        self.assertEqual(self.reaches(token), "deny")

    def test_only_who_may_grant_may_approve(self):
        lead = self.token("lead", allow=["delegate:*", self.RIGHT])
        child = self.token("child", by=lead, allow=["delegate:*"])
        ask = self.wanted(child)
        self.add_rules(rule("allow", "approver", "approvals", "admin"))
        for other, status in [
            (child, 403),
            (self.token("grandchild", by=child), 404),
            (self.token("sibling", by=lead, allow=[self.RIGHT]), 404),
            (self.token("approver", allow=["admin:approvals"]), 403),
        ]:
            self.answer(ask, by=other, status=status)
            if status == 403:
                self.assertFalse(self.get(f"/v1/approvals/{ask}", other)["may_approve"])
        self.assertEqual((self.state(ask), self.reaches(child)), ("pending", "deny"))
        self.assertNotIn("eyJ", str(self.answer(ask, by=lead)))
        self.assertEqual(self.reaches(child), "allow")

    def test_what_is_held_or_cannot_be_granted_is_not_queued(self):
        lead = self.token("lead", allow=["delegate:*", "net:*.example.com"],
                          deny=["net:bad.example.com"])
        child = self.token("child", by=lead, ask=["net:ask.example.com"], deny=["read:keys/**"])
        for right in "write:src/**", "read:src/a.c", "exec:make *", "write:**":
            reply = self.want(child, right)
            self.assertEqual((reply["decision"], reply["approval"]), ("allow", None), right)
        for right, cause in [
            ("net:other.test", "can pass on"),
            ("net:bad.example.com", "denies net:bad.example.com"),
            ("net:bad.example.com:443", "denies net:bad.example.com"),
            ("net:ask.example.com", "each use of it asks"),
            ("write:keys/*.pub", "denies read:keys/**"),
            ("write:.claude/settings.json", "policy version"),
        ]:
            self.assertIn(cause, self.want(child, right, status=403)["detail"])
        self.want(child, "nonsense", status=400)
        self.want(child, action="net", status=400)
        self.want(child, justification="x" * 1025, status=413)
        self.assertEqual(self.listed(), [])
        self.wanted(child, "net:*.example.com")

    def test_a_waiting_ask_follows_a_grant_and_the_policy(self):
        token = self.token()
        granted, barred = self.wanted(token), self.wanted(token, "net:bad.test")
        self.post(f"/v1/tokens/{token['id']}/grant", allow=[self.RIGHT])
        self.add_rules(rule("deny", "*", "bad.test", "net"))
        self.assertEqual(self.outcome(token, granted)["decision"], "allow")
        self.assertEqual(self.outcome(token, barred)["decision"], "deny")
        self.assertEqual(self.listed(), [])
