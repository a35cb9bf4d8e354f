"""The verbs for tokens, policy, runs and receipts, against a real server."""
import json
import re

from harness import WritTest
from test_cli_client import Impostor, reply

COMMIT = "echo more >> src/api/api.c && git commit -qam 'Add paging'"


class Tokens(WritTest):
    def minted(self, actor, *flags, **options):
        return self.writ_json("token", "mint", actor, *flags, **options)

    def test_every_mint_flag_reaches_the_token(self):
        token = self.minted(
            "a", "--preset", "workspace", "--allow", "net:example.com", "--allow", "env:CI",
            "--ask", "exec:rm *", "--deny", "read:secrets/**", "--only", "exec:make *",
            "--worktree", "w", "--own", "src/api/**", "--team", "blue", "--unlisted", "ask",
            "--delegate-only", "--ttl", "30m", "--max-runs", "0", "--max-children", "3",
            cwd=self.repo / "src")
        self.assertLessEqual({"net:example.com", "env:CI", "exec:make *", "worktree:w",
                              "branch:writ/w", "team:blue"}, set(token["allow"]))
        self.assertNotIn("exec:*", token["allow"])
        self.assertIn("read:secrets/**", token["deny"])
        expected = dict(ask=["exec:rm *"], own=["src/api/**"], unlisted="ask", delegate_only=True,
                        max_runs=0, max_children=3, repo=str(self.repo), home=str(self.home),
                        expires_at=token["issued_at"] + 1800)
        self.assertEqual({key: token[key] for key in expected}, expected)

        text = self.writ("token", "show", token["id"]).stdout
        self.assertRegex(text, r"children +0 of 3 used")
        self.assertRegex(text, r"\ndeny +read:")

    def test_the_repository_is_the_named_one_or_the_parents(self):
        other = self.make_repo(self.home / "other")
        lead = self.mint("lead", "--allow", "delegate:*", "--repo", "../other/src")
        self.assertEqual(self.minted("a", token=lead)["repo"], str(other))
        self.writ("token", "mint", "a", "--repo", ".", token=lead, status=1)
        self.writ("token", "mint", "a", "--repo", "missing", status=2)

    def test_an_existing_worktree_gives_its_branch(self):
        self.git("worktree", "add", "-q", "-b", "feature/x", self.home / "side")
        self.assertIn("branch:feature/x", self.minted("a", "--worktree", "side")["allow"])

    def test_ownership_and_replace(self):
        first = self.minted("a", "--own", "src/api/**")
        error = self.writ_json("token", "mint", "b", "--own", "src/**", status=1)
        self.assertEqual(error["error"], "conflict")
        self.mint("a", "--own", "src/**", "--replace")
        self.assertEqual(self.writ_json("token", "show", first["id"])["state"], "revoked")

    def test_list_is_aligned_and_hides_the_dead(self):
        self.mint("a", "--own", "naïve/**")
        self.mint("a-much-longer-name")
        self.writ("token", "revoke", self.minted("gone")["id"])
        heading, *rows = self.writ("token", "list").stdout.splitlines()
        self.assertEqual({row.index("live") for row in rows}, {heading.index("STATE")})
        self.assertNotIn("gone", "".join(rows))
        self.assertRegex(self.writ("token", "list", "--all").stdout, "gone .* revoked")

    def test_ids_may_be_shortened(self):
        token = self.minted("worker")
        self.assertEqual(self.writ_json("token", "show", token["id"][:8])["id"], token["id"])
        self.writ("token", "revoke", token["id"][:3], status=1)
        self.writ("token", "revoke", "", status=2)
        self.writ("token", "show", "../policy", status=1)
        self.assertIn(token["id"], self.writ("token", "revoke", "worker", status=2).stderr)
        self.writ("whoami", token=token["token"])
        self.assertIn("Revoked 1 token ", self.writ("token", "revoke", token["id"][:8]).stdout)
        self.writ("whoami", token=token["token"], status=1)

    def test_revoking_an_actor_twice_succeeds_but_a_mistyped_one_fails(self):
        self.mint("lead")
        self.assertIn("nothing was revoked",
                      self.writ("token", "revoke", "--actor", "laed", status=1).stderr)
        for count in (1, 0):
            self.assertEqual(len(self.writ_json("token", "revoke", "--actor", "lead")["revoked"]),
                             count)

    def test_an_ambiguous_id_is_refused(self):
        server = Impostor(self, reply('{"code":"not_found","detail":"none"}', "404 Not Found"),
                          reply('{"tokens":[{"id":"abcd1"},{"id":"abcd2"}]}'))
        result = self.writ("token", "revoke", "abcd", token="t", env=server.env, status=2)
        self.assertIn("2 ids start with", result.stderr)
        self.assertEqual(len(server.requests), 2)

    def test_renew_and_grant_print_the_same_id_signed_anew(self):
        token = self.minted("a", "--ttl", "5m")
        self.writ("check", "env", "CI", token=token["token"], status=1)
        granted = self.writ("token", "grant", token["id"], "env:CI", "env:X").stdout
        self.writ("check", "env", "CI", token=granted)
        renewed = self.writ_json(
            "whoami", token=self.writ("token", "renew", token["id"], "--ttl", "3h").stdout)
        self.assertEqual(renewed["id"], token["id"])
        self.assertGreater(renewed["expires_at"], token["expires_at"] + 7200)

    def test_check(self):
        token = self.mint("a", "--own", "src/api/**", "--ask", "exec:rm *")
        for action, resource, decision, status in [("commit", "src/api/x.c", "allow", 0),
                                                   ("commit", "api/x.c", "deny", 1),
                                                   ("exec", "rm x", "ask", 4)]:
            options = dict(token=token, status=status, cwd=self.repo / "src")
            answer = self.writ_json("check", action, resource, **options)
            self.assertEqual(answer["decision"], decision)
            self.assertEqual(self.writ("check", action, resource, **options).stdout,
                             f"{decision}\n  {answer['reason']}\n")
        self.writ("check", "exce", "ls", token=token, status=2)


class Policy(WritTest):
    def test_files_as_people_save_them(self):
        policy = self.writ_json("policy", "show")
        reason = 'café 🙂 "// not a comment", /* nor this */,]'
        policy["rules"].append(dict(effect="deny", actor="*", action="exec", resource="rm *",
                                    reason=reason))
        clean = json.dumps(policy, indent=2, ensure_ascii=False) + "\n"
        relaxed = "// ours\n/* é\n */" + re.sub(r"\n( *[]}])", r", // more\n\1", clean)
        path = self.scratch / "policy.json"
        for content in (clean.encode(), clean.encode("utf-8-sig"), clean.strip().encode(),
                        relaxed.replace("\n", "\r\n").encode(),
                        relaxed.replace("\n", "\r").encode()):
            path.write_bytes(content)
            version = self.writ_json("policy", "apply", path)["version"]
            self.assertEqual(self.writ_json("policy", "show"), {**policy, "version": version})

    def test_a_wrong_file_gets_its_place_and_cause_and_changes_nothing(self):
        before = self.writ_json("policy", "show")
        path = self.scratch / "policy.json"
        for content, cause in [
            ('{\r\n/* é */ "rules" 1}'.encode(), "line 2, column 17: ':' expected"),
            ("{}".encode("utf-16"), "line 1, column 1: not UTF-8 text (UTF-16 and"),
            (b'{"rules": [,]}', "line 1, column 12"),
            (b'{"rules": [],\n "rules": []}', "line 2, column 8: duplicate"),
            (b'{\n "caf\xe9": 1}', "line 2, column 6: not UTF-8 text"),
            (b'{}\n /* open', "line 2, column 2: this comment"),
            (b"\n[]", "line 2, column 1: expected a JSON object"),
            (b"// nothing", "it is empty"),
            (b'{"rules": [{"effect": "deny", "actor": "*", "action": "exce", "resource": "*"}]}',
             "exce"),
        ]:
            path.write_bytes(content)
            result = self.writ("policy", "apply", path, status=2)
            self.assertIn(f"{path}: ", result.stderr)
            self.assertIn(cause, result.stderr)
        self.assertEqual(self.writ_json("policy", "show"), before)

    def test_if_version(self):
        text = self.writ("policy", "show").stdout
        version = str(json.loads(text)["version"])
        self.writ("policy", "apply", "-", "--if-version", version, input=text)
        self.writ("policy", "apply", "-", "--if-version", version, input=text, status=1)
        self.writ("policy", "apply", "-", input=text, token=self.mint("a"), status=1)


class Runs(WritTest):
    def test_ps_and_kill(self):
        lead = self.mint("lead", "--allow", "delegate:*")
        tokens = {name: self.mint(name, token=lead) for name in ("api", "web")}
        processes = [self.start(token, "echo ready; cat") for token in tokens.values()]
        self.assertRegex(self.writ("ps", "--tree").stdout,
                         r"\n- +lead .*\n\w+ +├─ (api|web) .*cat'?\n\w+ +└─ (api|web) ")
        run, = self.writ_json("ps", token=tokens["api"])["runs"]
        self.assertRegex(self.writ("ps", "--tree", token=tokens["api"]).stdout,
                         rf"COMMAND\n{run['id']} +api ")

        self.writ("kill", run["id"], token=tokens["web"], status=1)
        self.assertEqual(self.writ("kill", run["id"][:8], token=lead).stdout, "Ended 1 run.\n")
        self.finish(processes[0], 124)
        self.finish(processes[1], 0)
        self.sh(tokens["api"], "true")


class Receipts(WritTest):
    def setUp(self):
        super().setUp()
        self.sh(self.mint("api", "--worktree", "api"), COMMIT)
        self.published = self.git("rev-parse", "writ/api")

    def test_verify_lists_the_commits_without_a_receipt(self):
        self.assertRegex(self.writ("verify", "main..writ/api").stdout,
                         f"{self.published[:12]} +api +Add paging")
        self.assertIn(self.published[:12], self.writ("token", "revoke", "--actor", "api").stdout)
        self.commit({"x": "x"}, "By hand", cwd=self.worktree("api"))
        text = self.writ("verify", "main..writ/api", status=1).stdout
        self.assertRegex(text, self.git("rev-parse", "writ/api")[:12] + " +no receipt +By hand")
        self.assertNotIn(self.published[:12], text)
        report = self.writ_json("verify", "main..HEAD", cwd=self.worktree("api"), status=1)
        self.assertEqual([commit["ok"] for commit in report["commits"]], [False, True])

    def test_a_wrong_range_is_an_error_and_never_an_option(self):
        self.writ("verify", "main..main")
        for revisions in ("main..none", "", "--max-count=0", "README.md"):
            self.writ("verify", "--", revisions, status=2)

    def test_a_receipt_holds_for_one_repository(self):
        clone = self.home / "clone"
        self.git("clone", "-q", ".", clone)
        self.writ("verify", "main..origin/writ/api", cwd=clone, status=1)
        self.writ("verify", "main..origin/writ/api", "--repo", self.repo, cwd=clone)

    def test_the_servers_word_is_not_taken(self):
        keys = json.dumps(self.api("GET", "/.well-known/jwks.json"))
        receipt = self.api("POST", "/v1/receipts/lookup", self.admin_token(),
                           {"commits": [self.published]})["receipts"][self.published]
        head, payload, signature = receipt.split(".")
        altered = f"{head}.{payload}.{'B' if signature[0] == 'A' else 'A'}{signature[1:]}"
        for commit, text, problem in [(self.published, receipt, None),
                                      (self.published, altered, "invalid receipt"),
                                      (self.published, self.admin_token(), "invalid receipt"),
                                      (self.git("rev-parse", "main"), receipt, "other commits")]:
            server = Impostor(self, reply(keys), reply(json.dumps({"receipts": {commit: text}})))
            result = self.writ("verify", f"{commit}^!", token="t", env=server.env,
                               status=1 if problem else 0)
            self.assertIn(problem or "with a valid receipt", result.stdout)

    def test_a_long_range_is_checked_to_its_end(self):
        script = "".join(
            f"commit refs/heads/many\ncommitter T <t@example.com> {n} +0000\ndata 0\n"
            + ("from writ/api\n" if n == 0 else "") for n in range(230))
        self.git("fast-import", "--quiet", input=script)
        report = self.writ_json("verify", "main..many", status=1)
        self.assertEqual([commit["ok"] for commit in report["commits"]], [False] * 230 + [True])
