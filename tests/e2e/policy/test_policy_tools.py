"""Changing, explaining and checking the policy, and the managed policy above it."""
import json

from api_harness import in_parallel
from harness import WritTest, write

ADMIN = dict(effect="allow", actor="admin", action="admin", resource="*")
STATUS = {"allow": 0, "deny": 1, "ask": 4}


def rule(effect, actor, action, resource):
    return dict(effect=effect, actor=actor, action=action, resource=resource)


class PolicyTest(WritTest):
    def save(self, name, **document):
        return write(self.scratch / name, json.dumps(document, indent=1))

    def assert_decides(self, decision, token, action, resource):
        return self.writ("check", action, resource, token=token, status=STATUS[decision]).stdout

    def changes(self, *operands):
        changes = self.writ_json("policy", "diff", *operands)["changes"]
        return [(change["change"], change["text"]) for change in changes]


class Editing(PolicyTest):
    def test_an_added_rule_binds_live_tokens_until_it_is_removed(self):
        worker, lead = self.mint("worker-1"), self.mint("lead")
        clause = ("deny", "exec:git push *", "--actor", "worker-*")
        self.writ("policy", "add", *clause, "--reason", "it needs review")
        self.assertIn("it needs review", self.assert_decides("deny", worker, "exec", "git push"))
        self.assert_decides("allow", lead, "exec", "git push")
        self.writ("policy", "remove", *clause)
        self.assert_decides("allow", worker, "exec", "git push")

    def test_adding_what_is_there_changes_nothing(self):
        clause = ("policy", "add", "deny", "exec:rm *")
        self.assertTrue(self.writ_json(*clause, "--reason", "why")["changed"])
        self.assertFalse(self.writ_json(*clause, "--reason", "why")["changed"])
        self.assertFalse(self.writ_json(*clause)["changed"])
        self.assertEqual(self.writ_json("policy", "show")["version"], 2)

    def test_removing_a_right_leaves_the_rest_of_its_rule(self):
        wide = rule("deny", ["a", "b"], ["read", "write"], ["x", "y"])
        self.writ("policy", "apply", self.save("policy.json", rules=[ADMIN, wide]))
        self.writ("policy", "remove", "deny", "write:./x/", "--actor", "a")
        self.assertEqual(self.changes(), [("removed", "deny write:x to a")])

    def test_a_refused_change_names_the_cause_and_changes_nothing(self):
        before = self.writ_json("policy", "show")
        for arguments, status, cause in [
            (("remove", "deny", "read:~/.npmrc", "read:nothing"), 1, "no rule says"),
            (("remove", "2", "99"), 1, "no rule 99"),
            (("remove", "1"), 1, "lock out admin"),
            (("add", "deny", "admin:*"), 1, "lock out admin"),
            (("add", "deny", "exce:ls"), 2, "exce"),
            (("add", "forbid", "exec:ls"), 2, "forbid"),
            (("add", "deny", "exec:ls", "--if-version", "7"), 1, "version"),
            (("rollback", "7"), 1, "no version 7"),
        ]:
            self.assertIn(cause, self.writ("policy", *arguments, status=status).stderr)
        self.writ("policy", "add", "deny", "exec:ls", token=self.mint("worker"), status=1)
        self.assertEqual(self.writ_json("policy", "show"), before)

    def test_simultaneous_additions_all_arrive(self):
        self.writ("policy", "show")
        rights = [f"exec:tool{number}" for number in range(8)]
        in_parallel(lambda right: self.writ("policy", "add", "deny", right), rights)
        self.assertCountEqual(self.changes("1"), [("added", f"deny {r} to *") for r in rights])

    def test_history_diff_and_rollback_outlast_a_restart(self):
        self.writ("policy", "add", "ask", "exec:a")
        self.writ("policy", "add", "deny", "exec:b")
        self.stop_server()
        self.assertEqual(self.changes(), [("added", "deny exec:b to *")])
        self.assertEqual(self.changes("2", "1"), [("removed", "ask exec:a for *")])
        self.writ("policy", "rollback")
        self.assertEqual(self.changes("2"), [])
        self.writ("policy", "rollback", "1")
        self.assertEqual(self.changes("1"), [])
        history = self.writ_json("policy", "history", "--limit", "3")["versions"]
        self.assertEqual(
            [(entry["version"], entry["actor"], entry["note"]) for entry in history],
            [(5, "admin", "rolled back to version 1"), (4, "admin", "rolled back to version 2"),
             (3, "admin", "added rule 12: deny exec:b to *")],
        )

    def test_a_diff_ignores_order_and_sees_sets(self):
        policy = self.writ_json("policy", "show")
        path = self.save("policy.json", rules=policy["rules"][::-1], sets={"safe": ["ls"]})
        self.assertEqual(self.changes(path), [("added", "set @safe holds ls")])


class Checking(PolicyTest):
    def test_explain_shows_each_layer_for_each_part(self):
        lead = self.mint("lead", "--allow", "delegate:*", "--ask", "exec:rm *")
        child = self.mint("child", token=lead)
        self.writ("policy", "add", "deny", "exec:git push *", "--actor", "lead")
        answer = self.writ_json("check", "--explain", "exec", "ls; rm a; git push", token=child,
                                status=1)
        objections = {
            part["resource"]: [(layer["layer"], layer["actor"], layer["decision"])
                               for layer in part["layers"] if layer["decision"] != "allow"]
            for part in answer["parts"]
        }
        self.assertEqual(objections["ls"], [])
        self.assertIn(("token", "lead", "ask"), objections["rm a"])
        self.assertEqual(objections["git push"], [("policy", "lead", "deny")])

    def test_lint_needs_no_server_and_proves_each_finding(self):
        sound = [ADMIN, rule("deny", "w*", "exec", "git *"), rule("allow", "*", "exec", "git log")]
        self.writ("policy", "lint", self.save("sound.json", rules=sound))
        flawed = sound + [
            rule("allow", "w1", "exec", ["git push *", "make"]),
            rule("deny", "w2", "exec", "git gc"),
            rule("allow", "*", "net", "@none"),
            rule("allow", "*", "env", "WRIT_*"),
        ]
        path = self.save("flawed.json", rules=flawed, sets={"none": []})
        findings = self.writ_json("policy", "lint", path, status=1)["findings"]
        self.assertEqual(
            [(finding["kind"], finding["rule"], finding["by"]) for finding in findings],
            [("shadowed", 4, 2), ("redundant", 5, 2), ("unreachable", 6, None),
             ("unreachable", 7, None)],
        )
        self.assertIsNone(self.server_pid())
        self.assertEqual(self.writ_json("policy", "lint")["findings"], [])

    def test_expectations_against_a_file_and_against_the_live_policy(self):
        policy = self.save("policy.json", rules=[ADMIN, rule("allow", "w", "exec", "make")])
        case = dict(actor="w", action="exec", resource=["make", "make && rm a"], expect="allow")
        tests = self.save("tests.json", tests=[case])
        result = self.writ_json("policy", "test", tests, "--policy", policy, status=1)
        self.assertEqual(result["passed"], 1)
        self.assertEqual([(failure["resource"], failure["decision"])
                          for failure in result["failures"]], [("make && rm a", "deny")])
        shown = self.writ("policy", "test", tests, "--policy", policy, status=1).stdout.splitlines()
        self.assertEqual(shown[0], 'test 1: exec "make && rm a" for w: expected allow, got deny')
        self.assertEqual(shown[-1], "1 passed, 1 failed.")
        self.assertIsNone(self.server_pid())
        self.assertEqual(self.writ_json("policy", "test", tests), {"passed": 2, "failures": []})

    def test_a_wrong_or_empty_file_of_expectations_never_passes(self):
        case = dict(action="exec", resource="ls", expect="allow")
        for tests, cause in [([{**case, "expect": "alow"}], "line 6"),
                             ([{**case, "actro": "w"}], "actro"), ([], "tests")]:
            result = self.writ("policy", "test", self.save("tests.json", tests=tests), status=2)
            self.assertIn(cause, result.stderr)


class Managed(PolicyTest):
    def manage(self, *rules, **more):
        """Starts a server under these rules and what a run needs."""
        allows = [ADMIN, rule("allow", "*", ["exec", "branch", "worktree", "sandbox", "env"], "*"),
                  rule("allow", "*", ["write", "commit"], "/**")]
        self.stop_server()
        self.managed = self.save("managed.json", rules=allows + list(rules), **more)
        server = self.spawn("writd", "--managed-policy", self.managed)
        self.addCleanup(self.stop_server)
        self.await_ready(server)

    def test_it_binds_old_tokens_mints_and_runs_and_no_policy_lifts_it(self):
        token = self.mint("worker")
        self.sh(token, "touch a")
        self.mint("w", "--allow", "net:example.com")
        self.manage(rule("deny", "*", "exec", "@banned"), sets={"banned": ["touch *"]})
        policy = {**self.writ_json("policy", "show"), "sets": {"banned": []}}
        self.writ("policy", "apply", self.save("policy.json", **policy))
        self.assertIn("managed policy", self.sh(token, "touch b", status=126).stderr)
        self.sh(token, "ls")
        refusal = self.writ("token", "mint", "w", "--allow", "net:example.com", status=1)
        self.assertIn("managed policy", refusal.stderr)
        self.assertEqual(self.writ_json("policy", "show", "--managed")["sets"],
                         {"banned": ["touch *"]})

    def test_a_start_without_the_flag_keeps_it_and_fails_without_the_file(self):
        self.manage(rule("deny", "*", "exec", "touch *"))
        self.stop_server()
        self.assert_decides("deny", self.mint("worker"), "exec", "touch a")
        self.stop_server()
        self.managed.unlink()
        result = self.execute("writd", status=None)
        self.assertNotEqual(result.returncode, 0)
        self.assertIn(str(self.managed), result.stderr)
