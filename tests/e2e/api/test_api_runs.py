"""Admission, leases, confinement and receipts."""
import signal
import time

from api_harness import ApiTest, commit_id, in_parallel, payload_of


class Admission(ApiTest):
    def test_each_right_is_decided(self):
        token = self.token(worktree="api", allow=["team:red"], ask=["exec:git commit *"],
                           deny=["exec:git push *"])
        run = self.admit(token, team="red", repo="/srv/project/")
        self.assertEqual((run["lease_seconds"], run["expires_at"]), (15, token["expires_at"]))
        for fields, code, action in [
            (dict(command=["git", "push"]), "denied", "exec"),
            (dict(shell="git push origin"), "denied", "exec"),
            (dict(command=["git", "commit"]), "needs_approval", "exec"),
            (dict(command=["git", "commit"], worktree="web"), "denied", "worktree"),
            (dict(backend="landlock"), "denied", "sandbox"),
            (dict(team="blue"), "denied", "team"),
            (dict(repo="/srv/other"), "denied", None),
        ]:
            with self.subTest(fields):
                problem = self.admit(token, 403, **fields)
                self.assertEqual((problem["code"], problem.get("action")), (code, action))
        for fields in [dict(command=[]), dict(shell="ls", command=["ls"]), dict(worktree="../x")]:
            self.admit(token, 400, **fields)
        self.assert_problem(self.admit(token, 413, shell="x" * 300000), "too_large")
        self.assertEqual(self.run_states(), {run["id"]: "live"})

    def test_join(self):
        lead = self.lead(allow=["team:red"])
        host = self.admit(self.token("host", lead, allow=["team:red"]), team="red")
        for token, worktree, status in [
            (lead, "web", 201),
            (self.token(), "web", 201),
            (self.token(worktree="web"), "web", 403),
            (self.token(repo="/srv/other"), "api", 403),
            (self.token(repo="/srv/other", allow=["team:red"]), "web", 201),
        ]:
            self.admit(token, status, worktree=worktree, join=host["id"])
        self.as_run(host, "finish")
        self.admit(lead, 404, join=host["id"])

    def test_a_session_is_opened_only_for_a_command_of_its_own(self):
        token = self.token()
        command = self.admit(token, session="dev")
        fields = dict(command=[], session="dev", opened_by=command["id"])
        self.admit(self.token(), 403, **fields)
        session = self.admit(token, **fields)
        for other in (dict(session="other"), dict(worktree="web"), dict(backend="none"),
                      dict(team="red"), dict(force=True), dict(opened_by=session["id"])):
            with self.subTest(other):
                self.admit(token, 403, **{**fields, **other})
        self.as_run(command, "finish")
        self.admit(token, 404, **fields)

    def test_parent_run_and_who_sees_which_run(self):
        lead = self.lead()
        child = self.token(by=lead)
        outer = self.admit(lead)
        inner = self.admit(child, parent_run=outer["id"], shell="make test")
        self.admit(self.token(), 403, parent_run=outer["id"])
        self.admit(lead, 403, parent_run=inner["id"])
        self.assertEqual(list(self.run_states(lead)), [outer["id"], inner["id"]])
        [seen] = self.get("/v1/runs", child)["runs"]
        self.assertEqual((seen["parent_run"], seen["ancestors"], seen["command"], seen["repo"]),
                         (outer["id"], [lead["id"]], ["sh", "-c", "make test"], "/srv/project"))

    def test_a_single_run_token_is_admitted_once_and_ends_with_its_run(self):
        token = self.token(single_run=True, own=["src"])
        replies = in_parallel(lambda _: self.admit(token, None), range(8))
        [run] = [reply for reply in replies if "lease" in reply]
        self.token(status=409, own=["src"])
        in_parallel(lambda _: self.as_run(run, "finish", report={"outcome": "exited"}), range(4))
        self.assertEqual(len(self.audit("run.finish")), 1)
        self.assert_dead(token, "revoked")
        self.token(own=["src"])


class Lease(ApiTest):
    FLAGS = ("--lease", "1h")  # so that only an event ends a wait

    def test_a_lease_speaks_for_its_own_run_alone(self):
        token = self.token()
        run, other = self.admit(token), self.admit(token)
        self.assertEqual(self.lease(run), {"state": "live", "version": run["version"],
                                           "expires_at": token["expires_at"]})
        for bearer in (other["lease"], token["token"], self.admin_token(), run["lease"][:-1]):
            self.as_run({**run, "lease": bearer}, "lease", 401)
        self.get("/v1/whoami", {"token": run["lease"]}, 401)

    def test_revoking_returns_when_the_subtrees_runs_have_finished(self):
        lead = self.lead()
        runs = [self.admit(self.token(by=lead)) for _ in range(10)]
        spared = self.admit(self.token())
        self.restart()
        endings = [self.supervise(run) for run in runs]
        reply = self.revoke(lead, reason="enough")
        self.assertEqual((reply["runs_ended"], reply["runs_unanswered"]),
                         ([run["id"] for run in runs], []))
        self.assertEqual(self.run_states(), {spared["id"]: "live"})
        for ending in endings:
            self.assertEqual(ending.result()["state"], "revoked")
            self.assertIn("enough", ending.result()["reason"])

    def test_revoking_names_a_run_that_does_not_answer(self):
        token = self.token()
        run = self.admit(token)
        [late] = self.revoke(token)["runs_unanswered"]
        self.assertEqual((late["id"], late["state"]), (run["id"], "revoked"))

    def test_expiry_ends_a_wait(self):
        run = self.admit(self.token(ttl_seconds=2))
        self.assertEqual(self.supervise(run).result()["state"], "expired")

    def test_kill_ends_one_run_and_spares_the_token(self):
        token = self.token()
        run, other = self.admit(token), self.admit(token)
        ending = self.supervise(run)
        self.post(f"/v1/runs/{run['id']}/kill", self.token(), 404)
        for _ in range(2):
            self.assertEqual(self.post(f"/v1/runs/{run['id']}/kill", token),
                             {"runs_ended": [run["id"]], "runs_unanswered": []})
        self.assertEqual(ending.result()["state"], "killed")
        self.assertEqual([self.lease(r)["state"] for r in (run, other)], ["killed", "live"])

    def test_each_change_wakes_the_run_with_a_new_version(self):
        lead = self.lead()
        token = self.token(by=lead)
        run = self.admit(token)
        version = run["version"]
        for change in [
            lambda: self.post(f"/v1/tokens/{lead['id']}/grant", allow=["net:example.com"]),
            lambda: self.post(f"/v1/tokens/{token['id']}/grant", allow=["net:example.com"]),
            self.add_rules,
            lambda: self.post(f"/v1/tokens/{token['id']}/renew", ttl_seconds=600),
        ]:
            waiting = self.background.submit(self.lease, run, version=version, wait=True)
            changed = change()
            reply = waiting.result()
            self.assertGreater(reply["version"], version)
            version = reply["version"]
            self.restart()
            self.assertNotIn("grant", self.lease(run, version=version))
        self.assertIn("example.com", str(reply["grant"]))
        self.assertEqual((reply["token"], reply["expires_at"]),
                         (changed["token"], changed["expires_at"]))

    def test_a_policy_that_takes_away_a_right_in_use_denies_the_run(self):
        spared = self.admit(self.token("spared"))
        for action, resource in [("exec", "true"), ("worktree", "api"), ("sandbox", "native"),
                                 ("team", "red")]:
            ending = self.supervise(self.admit(self.token(action, allow=["team:red"]), team="red"))
            self.add_rules({"effect": "deny", "actor": action, "action": action,
                            "resource": resource})
            self.assertEqual(ending.result()["state"], "denied")
            self.assertIn(resource, ending.result()["reason"])
        self.assertEqual(self.lease(spared)["state"], "live")

    def test_a_confined_connection_takes_only_the_runs_subtree(self):
        lead = self.lead()
        token = self.lead("worker", lead)
        run, connection = self.admit(token), self.connect()

        def status(method, path, bearer, body=None):
            return self.exchange(connection, method, path, bearer, body)[0].status
        self.assertEqual(status("GET", "/v1/whoami", lead["token"]), 200)
        self.assertEqual(status("POST", f"/v1/runs/{run['id']}/confine", run["lease"]), 200)
        _, child = self.exchange(connection, "POST", "/v1/tokens", token["token"], {"actor": "c"})
        self.assertEqual(status("GET", "/v1/whoami", child["token"]), 200)
        for outsider in (lead, self.admin, self.token(by=lead)):
            self.assertEqual(status("GET", "/v1/whoami", outsider["token"]), 403)
            self.assertEqual(status("POST", "/v1/tokens", outsider["token"], {"actor": "c"}), 403)
        for verb in ("confine", "lease", "finish", "publish"):
            self.assertEqual(status("POST", f"/v1/runs/{run['id']}/{verb}", run["lease"]), 403)
        self.assert_live(lead)


class Ports(ApiTest):
    def test_a_run_tells_its_own_ports(self):
        token = self.token()
        run, other = self.admit(token), self.admit(token)
        ports = [{"port": 3000, "host_port": 41873}]
        self.as_run(run, "ports", ports=ports)
        for bad in [{"port": 3000}], [{"port": 0, "host_port": 1}], ["\x1b[2J"], "3000":
            self.as_run(run, "ports", ports=bad, status=400)
        self.as_run(run, "ports", ports=ports * 257, status=413)
        self.as_run({**run, "lease": other["lease"]}, "ports", ports=[], status=401)
        self.assertEqual([listed["ports"] for listed in self.get("/v1/runs")["runs"]], [ports, []])
        self.assertEqual(self.lease(run)["state"], "live")


class Silence(ApiTest):
    FLAGS = ("--lease", "500ms")

    def wait_for_silence(self, run):
        self.wait_until(lambda: self.run_states()[run["id"]] == "silent", "the run is silent")

    def test_a_silent_run_may_come_back_and_is_lost_after_its_token_dies(self):
        token = self.token()
        run, patient = self.admit(token), self.admit(self.token())
        self.assertEqual(run["lease_seconds"], 1)
        self.wait_for_silence(run)
        self.assertEqual(self.lease(run, wait=True)["state"], "live")
        self.assertEqual(self.run_states()[run["id"]], "live")
        self.wait_for_silence(run)
        self.assertEqual(self.revoke(token)["runs_unanswered"][0]["state"], "silent")

        self.wait_until(lambda: run["id"] not in self.run_states(), "the run is closed")
        self.assertEqual([(r["actor"], r["subject"]) for r in self.audit("run.lost")],
                         [("system", run["id"])])
        self.assertEqual([self.lease(r)["state"] for r in (run, patient)], ["revoked", "live"])
        self.as_run(run, "finish", report={"outcome": "revoked"})
        self.assertEqual(len(self.audit("run.finish")), 1)

    def test_a_single_run_token_ends_when_its_run_vanishes(self):
        gone, present = self.token(single_run=True, own=["src"]), self.token(single_run=True)
        ending = self.supervise(self.admit(present))
        lost = self.admit(gone)
        self.wait_until(lambda: self.show(gone)["state"] == "revoked", "the token is revoked")
        self.assertNotIn(lost["id"], self.run_states())
        self.token(own=["src"])
        self.assert_live(present)
        self.revoke(present)
        ending.result()

    def test_the_servers_own_absence_is_not_held_against_a_run(self):
        token = self.token(single_run=True)
        run = self.admit(token)
        self.server.send_signal(signal.SIGSTOP)
        time.sleep(4.5)  # the absence itself: over four leases
        self.server.send_signal(signal.SIGCONT)
        self.token("other")  # passes through the writer, which then reviews the runs
        self.assertEqual(self.lease(run)["state"], "live")


class Receipts(ApiTest):
    def publish(self, run, commits, status=201, **fields):
        fields = {"version": run["version"], "branch": "writ/api", "old": commit_id("base"),
                  "new": commits[-1], "commits": commits, **fields}
        return self.as_run(run, "publish", status, **fields)

    def lookup(self, commits, by=None, **fields):
        return self.post("/v1/receipts/lookup", by, commits=commits, **fields)["receipts"]

    def test_a_receipt_names_the_lineage_and_outlives_it(self):
        lead = self.lead()
        token = self.token("api", lead, worktree="api")
        run, commits = self.admit(token), [commit_id(1), commit_id(2)]
        receipt = self.publish(run, commits)["receipt"]
        claims = payload_of(receipt)
        self.assertEqual(claims, {
            "iss": self.get("/v1/server")["issuer"], "iat": claims["iat"], "run": run["id"],
            "actor": "api", "repo": "/srv/project", "branch": "writ/api", "old": commit_id("base"),
            "new": commits[1], "commits": commits,
            "lineage": [{"id": lead["id"], "actor": "lead"}, {"id": token["id"], "actor": "api"}]})
        self.assert_dead({"token": receipt}, "malformed_token")
        self.publish(run, commits)
        self.as_run(run, "finish")
        self.assertEqual(self.revoke(lead)["commits"], [
            {"commit": commit, "branch": "writ/api", "repo": "/srv/project", "actor": "api"}
            for commit in commits])
        self.restart()
        self.assertEqual(self.lookup([*commits, commit_id(3)], self.token()),
                         dict.fromkeys(commits, receipt))

    def test_publishing_is_a_fresh_decision(self):
        token = self.token(worktree="api")
        run, finished, commits = self.admit(token), self.admit(token), [commit_id(1)]
        self.assert_problem(self.publish(run, commits, 403, branch="writ/x"), "denied", "writ/x")
        self.publish(run, ["HEAD"], 400)
        self.as_run(finished, "finish")
        self.publish(finished, commits, 403)
        self.add_rules()
        self.assert_problem(self.publish(run, commits, 412), "stale")
        run["version"] = self.lease(run)["version"]
        self.publish(run, [commit_id(2)], old=None)
        self.as_run(run, "finish")

        for end, status in [(lambda r: self.post(f"/v1/runs/{r['id']}/kill"), 403),
                            (lambda r: self.revoke(token), 401)]:
            run = self.admit(token)
            ending = self.background.submit(end, run)
            self.wait_until(lambda: self.lease(run)["state"] != "live", "the run is ended")
            self.publish(run, commits, status)
            self.as_run(run, "finish")
            ending.result()
        self.assertEqual(self.lookup(commits), {})

    def test_lookup_keeps_to_a_repository(self):
        commits = [commit_id(n) for n in range(200)]
        self.publish(self.admit(self.token()), commits)
        for commit, receipt in self.lookup(commits).items():
            self.assertIn(commit, payload_of(receipt)["commits"])
        self.assertEqual(len(self.lookup(commits, repo="/srv/project")), 200)
        self.assertEqual(self.lookup(commits, repo="/srv/other"), {})
        stranger = self.token(repo="/srv/other")
        self.assertEqual(self.lookup(commits, stranger), {})
        self.post("/v1/receipts/lookup", stranger, 403, commits=commits, repo="/srv/project")
        self.post("/v1/receipts/lookup", self.token(repo=None), 403, commits=commits)

    def test_rebased_commits_keep_their_origin(self):
        token = self.token("api")
        run = self.admit(token)
        self.publish(run, [commit_id(1)])
        self.as_run(run, "finish")

        def replace(old, new, status=201, repo="/srv/project"):
            return self.post("/v1/receipts", None, status, repo=repo, branch="writ/api", old=old,
                             new=new, commits=[new], replaces=[old])
        self.assert_problem(replace(commit_id(9), commit_id(2), 403), "denied", commit_id(9))
        replace(commit_id(1), commit_id(2), 403, repo="/srv/other")
        replace(commit_id(1), commit_id(2))
        claims = payload_of(replace(commit_id(2), commit_id(3))["receipt"])
        self.assertEqual((claims["actor"], claims["replaces"]), ("admin", [commit_id(2)]))
        self.assertIn([{"id": token["id"], "actor": "api"}], claims["replaced_lineages"])
        self.assertEqual([row["commit"] for row in self.revoke(token)["commits"]],
                         [commit_id(n) for n in (1, 2, 3)])
