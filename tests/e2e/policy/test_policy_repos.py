"""Rules that hold in some repositories only."""
import json

from api_harness import ApiTest
from harness import WritTest, write

A, B = "/srv/a", "/srv/b"


def rule(effect, action, resource, **more):
    return dict(effect=effect, actor="*", action=action, resource=resource, **more)


def denied_hosts(grant):
    return [host for layer in grant["layers"] for each in layer["rules"]
            if (each["effect"], each["action"]) == ("deny", "net") for host in each["resource"]]


class Deciding(ApiTest):
    def add(self, *rules):
        policy = self.get("/v1/policy")
        self.api("PUT", "/v1/policy", self.admin_token(), {"rules": [*policy["rules"], *rules]})

    def anywhere(self, **fields):
        return self.post("/v1/tokens", None, 201, actor="roamer", **fields)

    def decides(self, token, action, resource, **fields):
        return self.post("/v1/check", token, action=action, resource=resource, **fields)["decision"]

    def test_the_claim_decides_and_an_unknown_repository_fails_closed(self):
        self.add(rule("deny", "exec", "make", repo=A), rule("deny", "exec", "rm", except_repo=[A]))
        in_a, in_b, roamer = self.token(repo=A), self.token(repo=B), self.anywhere()
        for _ in "asked", "recalled":
            for token, fields, make, rm in [
                    (in_a, {}, "deny", "allow"), (in_b, {}, "allow", "deny"),
                    (roamer, {}, "deny", "deny"), (roamer, {"repo": A}, "deny", "allow"),
                    (roamer, {"repo": B}, "allow", "deny")]:
                self.assertEqual(self.decides(token, "exec", "make", **fields), make)
                self.assertEqual(self.decides(token, "exec", "rm", **fields), rm)
        self.assertIn("names none", self.post("/v1/check", roamer, action="exec",
                                              resource="rm")["reason"])
        self.post("/v1/check", in_b, 403, action="exec", resource="rm", repo=A)
        self.assertEqual(self.post("/v1/policy/test", actor="web", action="exec", resource="rm",
                                   repo=A)["decision"], "allow")

    def test_an_allow_or_ask_gives_nothing_to_mints_elsewhere(self):
        self.add(rule("allow", "db.query", "*", repo=A), rule("ask", "db.drop", "*", repo=A))
        wish = dict(allow=["db.query:*"], ask=["db.drop:*"])
        token = self.token(repo=A, **wish)
        self.assertEqual(self.decides(token, "db.query", "x"), "allow")
        self.assertEqual(self.decides(token, "db.drop", "x"), "ask")
        for effect, rights in wish.items():
            self.token(repo=B, status=403, **{effect: rights})
            self.post("/v1/tokens", None, 403, actor="roamer", **{effect: rights})
        self.post(f"/v1/tokens/{self.token(repo=B)['id']}/grant", None, 403, allow=["db.query:*"])
        self.post(f"/v1/tokens/{self.token(repo=A)['id']}/grant", allow=["db.query:*"])

    def test_only_an_allow_that_holds_here_lets_a_built_in_right_be_minted(self):
        self.add(rule("allow", "admin", "audit", repo=A), rule("ask", "admin", "check"))
        self.token(repo=A, allow=["admin:audit"])
        self.token(repo=B, allow=["admin:audit"], status=403)
        self.token(repo=A, allow=["admin:check"], status=403)
        self.post("/v1/tokens", None, 403, actor="roamer", allow=["admin:audit"])

    def test_a_child_or_a_run_cannot_name_a_looser_repository(self):
        self.add(rule("deny", "exec", "true", except_repo=A))
        lead = self.lead(repo=B)
        self.token(by=lead, repo=A, status=403)
        self.admit(lead, 403, repo=A)
        self.admit(self.token(by=lead), 403)
        self.admit(self.token(by=self.lead(repo=A)))

    def test_each_grant_is_for_the_runs_repository(self):
        self.add(rule("deny", "net", "a.test", repo=A), rule("deny", "net", "b.test", repo=B))
        roamer = self.anywhere()
        run = self.admit(roamer, repo=A)
        self.assertEqual(denied_hosts(run["grant"]), ["a.test"])
        self.assertEqual(denied_hosts(self.get("/v1/grant", roamer)["grant"]), ["a.test", "b.test"])
        self.assertEqual(denied_hosts(self.get(f"/v1/grant?repo={B}", roamer)["grant"]), ["b.test"])
        self.get(f"/v1/grant?repo={B}", self.token(repo=A), 403)

        self.add(rule("deny", "exec", "true", repo=B))
        self.assertEqual(denied_hosts(self.lease(run)["grant"]), ["a.test"])
        self.add(rule("deny", "exec", "true", repo=A))
        self.assertEqual(self.lease(run)["state"], "denied")

    def test_a_suggestion_does_not_spread_one_repositorys_allow(self):
        self.add(rule("allow", "db.query", "*", repo=A), rule("deny", "exec", "make", repo=B))
        token = self.token(repo=A, allow=["db.query:*"])
        self.assertEqual(self.decides(token, "db.query", "x"), "allow")
        self.assertEqual(self.decides(token, "exec", "make"), "allow")
        proposal = self.post("/v1/policy/suggest", actor="worker", used_only=True)
        self.assertEqual([(each["action"], each["resource"]) for each in proposal["rights"]],
                         [("exec", "make")])
        self.assertIn(rule("allow", "db.query", "*", repo=A), proposal["policy"]["rules"])


class Editing(WritTest):
    def setUp(self):
        super().setUp()
        self.other = self.make_repo(self.scratch / "other")
        self.here, self.there = self.mint("here"), self.mint("there", "--repo", self.other)

    def assert_writes(self, path, here, there):
        for token, allowed in (self.here, here), (self.there, there):
            self.writ("check", "write", path, token=token, status=0 if allowed else 1)

    def test_removing_a_deny_for_one_repository_loosens_no_other(self):
        self.git("worktree", "add", "-q", self.scratch / "linked")
        (self.scratch / "link").symlink_to("linked")
        clause = "policy", "remove", "deny", "write:@obeyed-files", "--repo"
        self.writ(*clause, self.scratch / "link")
        self.assert_writes(".vscode/a", here=True, there=False)
        self.assertIn(f"+ deny write:@obeyed-files to * outside {self.repo} ",
                      self.writ("policy", "diff").stdout)
        self.sh(self.here, "mkdir .vscode && echo x > .vscode/a")
        self.assertTrue((self.repo / ".vscode/a").exists())
        self.assertIn("no rule says", self.writ(*clause, ".", status=1).stderr)
        self.writ(*clause, self.other)
        self.assert_writes(".vscode/a", here=True, there=True)

    def test_the_rest_of_the_rule_still_holds_there(self):
        self.add_rules(rule("deny", "write", ["a", "b"]))
        self.writ("policy", "remove", "deny", "write:a", "--repo", ".")
        self.assert_writes("a", here=True, there=False)
        self.assert_writes("b", here=False, there=False)

    def test_a_rule_for_one_repository_is_added_and_removed_by_naming_it(self):
        for changed in True, False:
            added = self.writ_json("policy", "add", "deny", "write:a", "--repo", ".")
            self.assertEqual(added["changed"], changed)
        self.assert_writes("a", here=False, there=True)
        self.writ("policy", "remove", "deny", "write:a", status=1)
        self.writ("policy", "remove", "deny", "write:a", "--repo", self.other, status=1)
        self.writ("policy", "remove", "deny", "write:a", "--repo", ".")
        self.assertEqual(self.writ("policy", "diff", "1").stdout, "")
        self.writ("policy", "add", "deny", "write:a", "--repo", "missing", status=2)

    def test_expectations_name_the_repository_and_the_kind_of_file(self):
        self.writ("policy", "add", "deny", "read:a", "--repo", ".", "--files", "personal")
        self.writ("policy", "add", "deny", "exec:a", "--files", "personal", status=2)
        tests = [dict(action="read", resource="a", expect="deny"),
                 dict(action="read", resource="a", expect="allow", personal=False),
                 dict(action="read", resource="a", expect="allow", repo=str(self.other))]
        path = write(self.scratch / "expected.json",
                     json.dumps({"repo": str(self.repo), "tests": tests}))
        self.writ("policy", "test", path)
