"""Rules with `when`, through AuthZEN and the policy's tools."""
import json

from api_harness import ApiTest
from harness import WritTest, write

OWNS = "'editor' in subject.properties.roles and resource.properties.owner == subject.id"
LOCKED = "resource.properties.locked == true"


def subject(id="ann", **properties):
    return dict(type="user", id=id, properties=properties)


def item(id="7", **properties):
    return dict(type="item", id=id, properties=properties)


class Evaluation(ApiTest):
    def setUp(self):
        super().setUp()
        self.add_rules(
            dict(effect="allow", actor="*", action="app.view", resource="*"),
            dict(effect="ask", actor="*", action="app.view", resource="secret"),
            dict(effect="allow", actor="*", action="app.edit", resource="*", when=OWNS),
            dict(effect="deny", actor="*", action="app.edit", resource="*", when=LOCKED),
        )
        self.request = dict(subject=subject(roles=["editor"]), action={"name": "edit"},
                            resource=item(owner="ann", locked=False))

    def evaluate(self, by=None, status=200, **changes):
        return self.post("/access/v1/evaluation", by, status, **{**self.request, **changes})

    def batch(self, evaluations, status=200, **more):
        return self.post("/access/v1/evaluations", None, status, evaluations=evaluations,
                         **self.request, **more)

    def test_an_editor_may_change_only_the_items_that_they_own(self):
        self.assertIs(self.evaluate()["decision"], True)
        for change, words in (
            (dict(resource=item(owner="bob", locked=False)), "owner == subject.id is false"),
            (dict(subject=subject(roles=["viewer"])), "roles is false"),
            (dict(resource=item(owner="ann", locked=True)), f"when {LOCKED}"),
            (dict(subject=subject()), "missing"),
            (dict(resource=item(locked=False)), "missing"),
            (dict(resource=item(owner="ann")), f"{LOCKED}, where an attribute is missing"),
            (dict(resource=item(owner="ann", locked="no")), "of another type"),
        ):
            reply = self.evaluate(**change)
            self.assertIs(reply["decision"], False, change)
            self.assertIn(words, reply["context"]["reason"])

    def assert_effects(self, *cases):
        replies = self.batch([
            dict(subject=subject(who), action={"name": name}, resource=dict(type=type, id=id))
            for who, name, type, id, _ in cases
        ])["evaluations"]
        for case, reply in zip(cases, replies, strict=True):
            self.assertEqual((reply["decision"], reply["context"].get("effect")),
                             (case[-1] == "allow", case[-1]), (case, reply))

    def test_an_action_is_built_in_only_on_a_resource_of_its_type(self):
        self.add_rules(dict(effect="allow", actor="*", action="app.write", resource="doc-1"))
        self.assert_effects(*(("ann", *case) for case in (
            ("view", "item", "7", "allow"), ("app.view", "item", "7", "allow"),
            ("db.view", "item", "7", "deny"), ("view", "item", "secret", "ask"),
            ("read", "file", "src/a.c", "allow"), ("commit", "file", ".envrc", "deny"),
            ("read", "file", f"{self.home}/.ssh/id", "deny"),
            ("read", "file", f"{self.writ_home}/x", "deny"),
            ("exec", "command", "make && make test", "allow"),
            ("exec", "command", "echo > .envrc", "deny"),
            ("net", "host", "example.com:443", "allow"), ("branch", "branch", "fix", "allow"),
            ("write", "doc", "doc-1", "allow"), ("read", "doc", "doc-1", "deny"),
            ("write", "doc", "doc-1/other", "deny"), ("read", "doc", "doc-1/other", "deny"),
            ("write", "doc", "x/../doc-1", "deny"), ("exec", "job", "make", "deny"),
            ("delegate", "task", "7", "deny"), ("listen", "song", "Blue", "deny"),
        )))

    def test_any_text_is_an_id_or_a_name(self):
        self.add_rules(
            dict(effect="allow", actor="auth0|5f7c", action="app.todo%3Aread", resource="*"),
            dict(effect="allow", actor="*", action="app.todo", resource="*"),
            dict(effect="deny", actor="spiffe://example.com/*", action="app.view", resource="*"),
            dict(effect="allow", actor="*", action="app.%C3%A4ndern%20%2E", resource="*",
                 when="subject.id == 'Ann Lée'"),
        )
        odd = ("", " ", "*", "system", "@set", "a\nb", "../..", "~", "\\", "日本", "x" * 4096)
        self.assert_effects(
            ("auth0|5f7c", "todo:read", "todo", "7", "allow"),
            ("auth0|5f7d", "todo:read", "todo", "7", "deny"),
            ("*", "todo:read", "todo", "7", "deny"),
            ("auth0|5f7c", "todo%3Aread", "todo", "7", "deny"),
            ("auth0|5f7c", "todo:write", "todo", "7", "deny"),
            ("spiffe://example.com/a b", "view", "todo", "7", "deny"),
            ("Ann Lée", "ändern .", "todo", "7", "allow"), ("Ann", "ändern .", "todo", "7", "deny"),
            *((text, "view", text, text, "allow") for text in odd),
            *(("ann", text, "todo", "7", "deny") for text in odd),
        )
        refused = self.evaluate(action={"name": "todo:read"})
        self.assertIn("app.todo%3Aread", refused["context"]["reason"])
        self.assert_problem(self.evaluate(None, 413, subject=subject("x" * 4097)), "too_large",
                            "4096")
        for action in ("app.todo:read", "app.todo%3aread", "app.%74odo", "app.todo%3", "app.%00"):
            rule = dict(effect="deny", actor="*", action=action, resource="*")
            self.assert_problem(self.api("PUT", "/v1/policy", self.admin_token(),
                                         {"rules": [rule]}, 400),
                                "invalid_request", "percent-encoded")

    def test_only_admin_check_may_ask(self):
        self.assertTrue(self.evaluate(self.token("admin", allow=["admin:check"]))["decision"])
        self.assert_problem(self.evaluate(self.token(), 403), "denied", "admin")
        self.api("POST", "/access/v1/evaluation", None, self.request, 401)

    def test_a_wrong_request_is_400_and_an_unknown_member_is_ignored(self):
        self.assertTrue(self.evaluate(future=1, action={"name": "edit", "future": 2})["decision"])
        for change, word in (
            (dict(subject=None), "subject"), (dict(subject="ann"), "subject"),
            (dict(subject={"id": "ann"}), "type"), (dict(resource={"type": "item"}), "id"),
            (dict(action={"name": 7}), "name"), (dict(context=[]), "context"),
            (dict(resource={**item(), "properties": 1}), "properties"),
        ):
            self.assert_problem(self.evaluate(None, 400, **change), "invalid_request", word)

    def test_the_type_must_be_json_and_the_request_id_comes_back(self):
        for content_type, token, status in (("application/json; charset=utf-8", self.admin, 200),
                                            ("text/plain", self.admin, 400),
                                            ("application/json", {"token": "x"}, 401)):
            headers = {"Content-Type": content_type, "X-Request-ID": "r 1"}
            response, _ = self.exchange(self.connect(), "POST", "/access/v1/evaluation",
                                        token["token"], self.request, headers)
            self.assertEqual((response.status, response.getheader("X-Request-ID")), (status, "r 1"))

    def test_a_batch_has_defaults_and_three_semantics(self):
        yes, no, wrong = {}, {"resource": item(locked=False)}, {"action": {}}
        for semantic, items, expected in (
            (None, [yes, no, wrong, yes], [True, False, False, True]),
            ("deny_on_first_deny", [yes, no, yes], [True, False]),
            ("deny_on_first_deny", [wrong, yes], [False]),
            ("permit_on_first_permit", [no, wrong, yes, no], [False, False, True]),
        ):
            reply = self.batch(items, options={"evaluations_semantic": semantic})
            self.assertEqual([each["decision"] for each in reply["evaluations"]], expected)
        self.assertIn("name", self.batch([wrong])["evaluations"][0]["context"]["error"]["message"])
        self.assertIs(self.batch([])["decision"], True)
        self.batch([yes], 400, options={"evaluations_semantic": "some"})
        self.batch([7], 400)
        self.assertEqual(len(self.batch([yes] * 1000)["evaluations"]), 1000)
        self.assert_problem(self.batch([yes] * 1001, 413), "too_large", "1000")

    def test_discovery_names_the_endpoints(self):
        self.assertEqual(self.api("GET", "/.well-known/authzen-configuration"), {
            "policy_decision_point": "http://localhost",
            "access_evaluation_endpoint": "http://localhost/access/v1/evaluation",
            "access_evaluations_endpoint": "http://localhost/access/v1/evaluations",
        })


class Tools(WritTest):
    def test_a_run_has_no_attributes_so_a_conditional_deny_holds(self):
        token = self.mint("worker")
        self.sh(token, "cat README.md")
        self.writ("policy", "add", "deny", "read:README.md", "--when", "context.late == true")
        self.assertNotIn("readme", self.sh(token, "cat README.md", status=None).stdout)
        explained = self.writ("check", "--explain", "read", "README.md", token=token, status=1)
        self.assertIn("when context.late == true, and this request has no attributes",
                      explained.stdout)

    def test_add_remove_and_diff_tell_conditions_apart(self):
        def changes():
            return [change["text"] for change in self.writ_json("policy", "diff")["changes"]]

        clause = ("allow", "app.edit:a")
        self.writ("policy", "add", *clause, "--when", OWNS)
        self.assertEqual(changes(), [f"allow app.edit:a to * when {OWNS}"])
        self.assertFalse(self.writ_json("policy", "add", *clause, "--when", OWNS)["changed"])
        self.assertIn("--when", self.writ("policy", "remove", *clause, status=1).stderr)
        self.assertTrue(self.writ_json("policy", "add", *clause)["changed"])
        self.assertIn("expected ==", self.writ("policy", "add", *clause, "--when", "context.a",
                                               status=2).stderr)
        self.add_rules(dict(effect="allow", actor="*", action="app.edit", resource=["b", "c"],
                            when=LOCKED))
        self.writ("policy", "remove", "allow", "app.edit:b", "--when", LOCKED)
        self.assertEqual(changes(), [f"allow app.edit:b to * when {LOCKED}"])

    def test_expected_decisions_take_attributes(self):
        rule = dict(effect="allow", actor="*", action="app.edit", resource="*", when=OWNS)
        policy = write(self.scratch / "policy.json", json.dumps({"rules": [rule]}))
        attributes = dict(subject={"properties": {"roles": ["editor"]}},
                          resource={"properties": {"owner": "ann"}})
        tests = write(self.scratch / "tests.json", json.dumps({"tests": [
            dict(actor=actor, action="app.edit", resource="7", attributes=given, expect=expect)
            for actor, given, expect in (("ann", attributes, "allow"), ("bob", attributes, "deny"),
                                         ("ann", None, "deny"))
        ]}))
        self.assertEqual(self.writ_json("policy", "test", tests, "--policy", policy)["passed"], 3)
        write(policy, json.dumps({"rules": [{**rule, "when": "owner == 1"}]}, indent=1))
        self.assertIn("line 8", self.writ("policy", "lint", policy, status=2).stderr)
