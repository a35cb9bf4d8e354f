"""Proposing rights from what actors did, and replaying decisions under another policy."""
import json

from api_harness import ApiTest, commit_id
from harness import WritTest, write
from net_harness import NetTest

FETCH = "curl -sS -K site"


def deny(action, resource, actor="*"):
    return {"effect": "deny", "actor": actor, "action": action, "resource": resource}


class LearnedJob(NetTest):
    def job(self, line, status=0, *flags):
        return self.writ("run", "--as", "api", "--worktree", "api", *flags, "-c", line,
                         status=status)

    def learn(self, *arguments):
        result = self.writ("policy", "suggest", *arguments)
        return write(self.scratch / "learned.json", result.stdout), result.stderr

    def test_a_learned_policy_runs_the_job_again_and_refuses_a_step_outside_it(self):
        self.serve_http()
        self.commit({"site": "url = files.example.com/hello\n"})
        line = f"{FETCH} >> src/api/api.c && git commit -qam 'Fetch it'"
        reach = ("--preset", "full-access")
        self.job(line, 0, *reach)
        learned, review = self.learn("api")
        for right in (f"exec:{FETCH}", "exec:git commit -qam Fetch*it", "commit:src/api/api.c",
                      "branch:writ/api", "worktree:api", "net:files.example.com:80"):
            self.assertIn(f"used      {right}\n", review)
        self.assertIn("does not see which files", review)
        self.assertIn("0 of", self.writ("policy", "apply", learned, "--dry-run").stdout)
        self.writ("policy", "lint", learned)
        self.writ("policy", "apply", learned)

        self.job(line, 0, *reach)
        self.assertEqual(self.git("rev-list", "--count", "main..writ/api"), "2")
        self.assertIn('"id"', self.job(f"{FETCH} && id", 126, *reach).stderr)
        write(self.worktree("api") / "site", "url = other.example.com/hello\n")
        self.assertIn('refused: net "other.example.com', self.job(FETCH, 6, *reach).stderr)
        self.assertEqual(self.requests, ["files.example.com/hello"] * 2)
        self.assertIn("commit:site", self.job("git commit -qam 'Fetch it'", 123, *reach).stderr)
        self.writ("run", "--as", "other", *reach, "-c", "id && curl -sS other.example.com/hello")

        # What it was refused is proposed in turn, and marked.
        _, review = self.learn("api")
        for right in ("exec:id", "commit:site", "net:other.example.com"):
            self.assertIn(f"refused   {right}", review)
        self.assertEqual(json.loads(self.learn("api", "--used-only")[0].read_text()),
                         json.loads(self.writ("policy", "show").stdout))


class LearningCli(WritTest):
    def test_a_dry_run_lists_what_would_change_and_changes_nothing(self):
        token = self.mint("api", "--worktree", "api")
        self.sh(token, "true && git commit -q --allow-empty -m \x1b")
        policy = json.loads(self.writ("policy", "show").stdout)
        policy["rules"] += [deny("exec", "git commit *"), deny("branch", "writ/*")]
        path = write(self.scratch / "policy.json", json.dumps(policy))
        lines = self.writ("policy", "apply", path, "--dry-run", "--since", "1h").stdout.splitlines()
        self.assertEqual([line.split(None, 3) for line in lines[1:-1]], [
            ["api", "allow", "deny", r"exec true && git commit -q --allow-empty -m \x1b"],
            ["api", "allow", "deny", "branch writ/api"]])
        self.assertIn("Nothing was applied", lines[-1])
        self.writ("policy", "apply", path, "--dry-run", "--if-version", "7", status=1)
        self.writ("policy", "apply", path, "--since", "1h", status=2)
        self.assertEqual(self.writ_json("policy", "show")["version"], 1)
        self.assertIn("run its job", self.writ("policy", "suggest", "web", status=1).stderr)

    def test_a_commit_of_many_files_is_learned_by_its_directories(self):
        line = "mkdir -p gen/$RUN && seq -f gen/$RUN/%g 1100 | xargs touch && git add gen && " \
            "git commit -qm Generate"
        self.sh(self.mint("api", "--worktree", "api"), line.replace("$RUN", "a"))
        rights = self.writ_json("policy", "suggest", "api")["rights"]
        self.assertEqual([it["resource"] for it in rights if it["action"] == "commit"], ["gen/a"])


class LearningApi(ApiTest):
    def suggest(self, actor="worker", **body):
        self.suggestion = self.post("/v1/policy/suggest", actor=actor, **body)
        return {f"{it['action']}:{it['resource']}": it["evidence"]
                for it in self.suggestion["rights"] if "within" not in it}

    def adopt(self):
        self.api("PUT", "/v1/policy", self.admin_token(), self.suggestion["policy"])

    def replay(self, *rules, policy=None):
        policy = policy or self.get("/v1/policy")
        reply = self.post("/v1/policy/replay", **{**policy, "rules": [*policy["rules"], *rules]})
        return {(it["kind"], it["resource"], it["before"], it["after"]) for it in reply["changes"]}

    def test_checks_are_kept_once_each_and_outlast_a_stop(self):
        for _ in range(3):
            token = self.token()
            for _ in range(3):
                self.decision(token, "exec", "cd src && make all > /srv/project/log")
                self.decision(token, "tool", "mcp__db__drop")
        self.post("/v1/policy/test", token=token["id"], action="exec", resource="tried out")
        self.restart(15)
        self.assertEqual(self.suggest(), {"exec:make all": "used", "worktree:.": "used",
                                          "tool:mcp__db__drop": "refused"})
        self.assertEqual(self.suggestion["decisions"], 2)
        self.post("/v1/policy/suggest", status=404, actor="worker", since=2**40)

    def test_a_refusal_never_lifts_a_deny_or_earns_everything(self):
        token = self.token(only=["exec:make"])
        for action, resource in (("branch", "main"), ("read", "~/.ssh/id"), ("admin", "keys"),
                                 ("exec", "$X"), ("force", "*"), ("app.read", "a*")):
            self.assertEqual(self.decision(token, action, resource), "deny")
        self.assertEqual(self.suggest(), {"exec:make": "named", r"app.read:a\*": "refused"})
        left_out = {it["action"]: it["reason"] for it in self.suggestion["left_out"]}
        self.assertEqual(set(left_out), {"branch", "read", "admin", "exec", "force"})
        self.assertRegex(left_out["branch"], r"^rule \d+ of policy version 1 stands in the way")

    def test_a_secret_in_a_command_is_not_kept_and_may_vary(self):
        lines = ["curl -H 'Authorization: Bearer {}' example.com", "API_TOKEN={} make",
                 "deploy --password {}"]
        for line in lines:
            self.decision(self.token(), "exec", line.format("hunter2hunter2hunter2"))
        self.suggest()
        self.assertNotIn("hunter2", json.dumps(self.suggestion))
        self.adopt()
        token = self.token()
        for line in lines:
            self.assertEqual(self.decision(token, "exec", line.format("other")), "allow", line)
        self.assertEqual(self.decision(token, "exec", "deploy --force"), "deny")

    def test_a_line_that_needs_every_command_says_so(self):
        self.admit(self.token(), shell='make; eval "$X"')
        self.assertEqual(self.suggest()["exec:*"], "used")
        self.assertIn("eval", self.suggestion["rights"][0]["needed_by"])

    def test_what_a_mint_names_and_descendants_do_is_covered(self):
        def job():
            lead = self.token("lead", allow=["delegate:w-*", "net:*.example.com"])
            worker = self.token("w-1", lead, own=["src/**"], worktree="api")
            run = self.admit(worker, command=["make", "a b"])
            paths = [{"action": "commit", "resource": "src/a.c", "decision": "allow"}, 7,
                     {"action": "exec", "resource": "sh", "decision": "allow"}]
            self.as_run(run, "publish", 201, version=run["version"], branch="writ/api",
                        new=commit_id(1), commits=[], decided=paths)
            self.as_run(run, "finish")
            self.revoke(lead)
        job()
        shared = {"exec:make a*b": "used", "commit:src/**": "named", "branch:writ/api": "used",
                  "worktree:api": "used", "sandbox:native": "used"}
        self.assertEqual(self.suggest("w-*"), shared)
        self.adopt()
        self.assertEqual(self.suggest("lead"),
                         {**shared, "delegate:w-*": "named", "net:*.example.com": "named"})
        self.assertEqual(self.replay(policy=self.suggestion["policy"]), set())
        self.adopt()
        job()
        self.token("w-2", status=403, allow=["net:a.example.com"])
        self.token("other", allow=["net:a.example.com"])
        self.assertEqual(self.suggest("w-*")["net:a.example.com"], "refused")

    def test_many_long_commands_still_fit_a_token(self):
        token = self.token()
        lines = [f"tool{i} " + "word " * (30 + 10 * i) + "end" for i in range(40)]
        for line in lines:
            self.decision(token, "exec", line)
        self.suggest()
        self.adopt()
        token = self.token()
        self.assertEqual({self.decision(token, "exec", line) for line in lines}, {"allow"})
        self.assertEqual(self.decision(token, "exec", "tool1 other"), "deny")

    def test_a_replay_shows_mints_sets_and_what_only_a_new_token_would_get(self):
        policy = self.get("/v1/policy")
        policy["sets"] = {"mine": ["ls"]}
        self.api("PUT", "/v1/policy", self.admin_token(), policy)
        token = self.token(only=["exec:@mine"], allow=["net:example.com"])
        self.decision(token, "exec", "ls")
        self.decision(token, "app.read", "a")
        self.assertEqual(self.replay(policy={**policy, "sets": {"mine": ["make"]}}),
                         {("request", "ls", "allow", "deny")})
        self.assertEqual(self.replay({**deny("app.read", "*"), "effect": "allow"}),
                         {("new_token", "a", "deny", "allow")})
        policy["rules"][1]["action"].remove("net")
        self.assertEqual(self.replay(policy=policy), {("mint", "example.com", "allow", "deny")})
        self.post("/v1/policy/replay", status=409, rules=[])

    def test_a_flood_is_bounded_and_leaves_room_for_others(self):
        noisy, quiet = self.token("noisy"), self.token("quiet")
        self.decision(quiet, "exec", "before")
        for batch in range(6):
            run = self.admit(noisy)
            self.as_run(run, "finish", decided=[
                {"action": "net", "resource": f"h{batch}-{i}.example.com", "decision": "deny"}
                for i in range(2000)])
            self.decision(quiet, "exec", f"during {batch}")
            self.post("/v1/policy/suggest", status=404, actor="quiet", since=2**40)  # saves them
        self.assertEqual(len(self.suggest("quiet")), 7)
        self.suggest("noisy")
        self.assertEqual((self.suggestion["decisions"], self.suggestion["missed"]), (10000, 0))
        self.assertEqual(self.decision(quiet, "exec", "echo " + "x" * 9000), "allow")
        self.assertIn("could not keep 1 decision",
                      self.writ("policy", "suggest", "quiet").stderr)
        self.assertNotIn("decided", self.audit("run.finish")[0]["detail"])

    def test_learning_needs_the_policy_and_the_audit_log(self):
        self.add_rules({"effect": "allow", "actor": "ops", "action": "admin", "resource": "*"})
        for areas, status in ((["policy"], 403), (["audit"], 403), (["policy", "audit"], 200)):
            token = self.token("ops", allow=[f"admin:{area}" for area in areas])
            self.post("/v1/policy/suggest", token, status, actor="ops")
            self.post("/v1/policy/replay", token, status, **self.get("/v1/policy"))
