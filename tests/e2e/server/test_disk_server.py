"""The server on a disk that fails at each step in turn."""
import itertools
import os
import shutil

from api_harness import ApiTest, commit_id
from disk import CAUSES, CRASH, EVERY_STEP, FULL, GLITCH, NO_SYNC, Disk
from upstream import KEY


class DiskTest(ApiTest):
    FLAGS = None

    def setUp(self):
        super().setUp()
        self.disk = Disk(self)
        self.names = (f"n{number}" for number in itertools.count())

    def serve(self, *flags):
        super().serve("--lease", "24h", *flags, env=self.disk.env)

    def sweep(self, attempt, strides):
        """Calls `attempt` for each fault in `strides`, at each step."""
        for fault, stride in strides.items():
            for step in self.disk.steps(stride):
                try:
                    attempt(fault, step)
                except AssertionError as failure:
                    raise AssertionError(f"{attempt.__name__}, {fault.name} at {step}") from failure
        if EVERY_STEP:
            print(f"{attempt.__name__}: {self.disk.strikes} faults")
            self.disk.strikes = 0


class Changes(DiskTest):
    """Each kind prepares a change, and gives a way to ask for it and a way to see it."""

    def setUp(self):
        super().setUp()
        self.serve()

    def mint(self):
        lead = self.lead(max_children=1)
        return (lambda: self.token(by=lead, status=None, headers={"Idempotency-Key": "k"}),
                lambda: self.show(lead)["children_used"] == 1)

    def replace(self):
        old = self.token(next(self.names))
        return (lambda: self.token(old["actor"], status=None, replace=True),
                lambda: self.get("/v1/whoami", old, None).get("code") == "revoked")

    def renew(self):
        token = self.token()
        return (lambda: self.post(f"/v1/tokens/{token['id']}/renew", status=None, ttl_seconds=9999),
                lambda: self.get("/v1/whoami", token)["expires_at"] > token["expires_at"])

    def grant(self):
        token = self.token()
        return (lambda: self.post(f"/v1/tokens/{token['id']}/grant", status=None, allow=["env:A"]),
                lambda: self.decision(token, "env", "A") == "allow")

    def revocation(self):
        token = self.token()
        return lambda: self.revoke(token, status=None), lambda: self.show(token)["state"] != "live"

    def block(self):
        actor = next(self.names)
        return (lambda: self.post("/v1/tokens/revoke", status=None, actor=actor, block=True),
                lambda: "code" in self.token(actor, status=None, dry_run=True))

    def policy(self):
        policy = self.get("/v1/policy")
        return (lambda: self.api("PUT", "/v1/policy", self.admin_token(),
                                 {**policy, "sets": {**policy["sets"], "n": [next(self.names)]}},
                                 None),
                lambda: self.get("/v1/policy")["version"] > policy["version"])

    def admission(self):
        token = self.token()
        return lambda: self.admit(token, None), lambda: bool(self.run_states(token))

    def receipt(self):
        run, commit = self.admit(self.token(worktree="api")), commit_id(next(self.names))
        return (lambda: self.as_run(run, "publish", None, version=run["version"],
                                    branch="writ/api", new=commit, commits=[commit]),
                lambda: "ey" in str(self.post("/v1/receipts/lookup", commits=[commit])))

    def end_of_a_run(self):
        run = self.admit(self.token())
        return lambda: self.as_run(run, "finish", None), lambda: self.lease(run)["state"] != "live"

    def approval(self):
        token = self.token(ask=["exec:deploy"])
        asked = self.post("/v1/approvals", token, action="exec", resource="deploy")["approval"]
        path = f"/v1/approvals/{asked['id']}/approve"
        return (lambda: self.post(path, status=None, scope="token"),
                lambda: self.decision(token, "exec", "deploy") == "allow")

    def first_secret(self):
        def is_set():
            return bool(self.get("/v1/secrets")["secrets"])
        if is_set():
            self.api("DELETE", "/v1/secrets/api", self.admin_token())
        (self.writ_home / "secrets.key").unlink(missing_ok=True)
        body = {"key": KEY, "url": "https://example.com"}

        def opens():  # a second secret is refused unless the first one opens
            self.api("PUT", "/v1/secrets/other", self.admin_token(), body)
            return self.api("DELETE", "/v1/secrets/other", self.admin_token())
        return (lambda: self.api("PUT", "/v1/secrets/api", self.admin_token(), body, None),
                lambda: is_set() and bool(opens()))

    def rotation(self):
        def keys():
            return self.get("/.well-known/jwks.json")["keys"]
        before = keys()
        return lambda: self.post("/v1/keys/rotate", status=None), lambda: keys() != before

    def check(self, kind):
        def attempt(fault, step):
            ask, is_made = kind()
            self.assertFalse(is_made())
            with self.disk.failing(fault, step):
                reply = ask()
            if "code" in reply:
                self.assertEqual((reply["code"], self.disk.struck), ("system", True), reply)
                self.assertRegex(reply["detail"], CAUSES)
            else:
                self.assertTrue(is_made())
            if EVERY_STEP or fault is NO_SYNC and self.disk.struck:
                self.restart()
            if "code" not in reply:
                self.assertTrue(is_made())
            elif "a restart may" not in reply["detail"] and "are stopped" not in reply["detail"]:
                self.assertFalse(is_made(), reply)
            if not is_made():
                self.assertNotIn("code", ask())
                self.assertTrue(is_made())
        attempt.__name__ = kind.__name__
        self.sweep(attempt, {FULL: 11, GLITCH: 17, NO_SYNC: 99})

    def check_all(self, *kinds):
        for kind in kinds:
            self.check(kind)
        self.writ("audit", "verify")

    def test_tokens(self):
        self.check_all(self.mint, self.replace, self.renew, self.grant, self.revocation)

    def test_runs(self):
        self.check_all(self.admission, self.receipt, self.end_of_a_run, self.approval)

    def test_administration(self):
        self.check_all(self.policy, self.block, self.first_secret, self.rotation)

    def test_decisions_go_on_and_a_whole_batch_fails(self):
        lead = self.lead(max_children=1)
        run, before = self.admit(lead), self.audit()
        with self.disk.failing():
            mints = [self.background.submit(self.token, name, lead, 500) for name in "abcd"]
            for mint in mints:
                self.assert_problem(mint.result(), "system", "nothing was changed")
            self.restart()
            self.assertEqual(self.decision(lead, "exec", "true"), "allow")
            self.assertEqual(self.lease(run)["state"], "live")
            self.assertEqual(self.audit(), before)
        self.assert_live(self.token("e", lead))


class Revocations(DiskTest):
    def test_one_that_cannot_be_saved_holds_and_is_saved_later(self):
        self.serve()
        lead, other = self.lead(), self.token()
        child = self.token(by=lead)
        run = self.admit(child)
        waiting = self.background.submit(self.lease, run, wait=True)
        with self.disk.failing():
            for _ in range(2):  # the second must not pass for done
                problem = self.revoke(lead, status=500, reason="leaked")
                self.assert_problem(problem, "system", "disk is full", "are stopped")
            self.assertEqual(waiting.result()["state"], "revoked")
            self.assert_dead(child, "revoked")
            self.assert_live(other)
        self.post(f"/v1/tokens/{lead['id']}/renew", status=409)
        self.restart()
        self.assert_problem(self.get("/v1/whoami", child, 401), "revoked", "leaked")
        (record,) = self.audit("token.revoke")
        self.assertEqual((record["actor"], record["subject"]), ("admin", lead["id"]))

    def test_a_dry_run_or_a_refusal_stops_nothing(self):
        self.serve()
        token = self.token()
        with self.disk.failing():
            self.post("/v1/tokens/revoke", all=True, dry_run=True)
            self.revoke(token, status=400, reason=7)
            self.assert_live(token)

    def test_admin_token_is_replaced_once_it_can_be(self):
        def replace_admin_token(fault, step):
            old = self.admin
            with self.disk.failing(fault, step):
                self.post("/v1/tokens/revoke", status=None, actor="admin")
            self.assert_dead(old, "revoked")
            self.wait_until(lambda: self.admin != old, "admin.token is replaced")
            self.assert_live(self.admin)
        self.serve()
        self.sweep(replace_admin_token, {FULL: 13, GLITCH: 99})

    def test_their_file_never_lacks_a_block_that_was_acknowledged(self):
        def block(fault, step):
            actor = next(self.names)

            def listed():
                try:
                    return f'"{actor}"' in path.read_text()
                except FileNotFoundError:
                    return None
            with self.disk.failing(fault, step):
                if "code" in self.post("/v1/tokens/revoke", status=None, actor=actor, block=True):
                    return
                self.assertIsNot(listed(), False)
            self.wait_until(listed, "the file is written again")
        self.serve()
        self.token()
        (path,) = self.writ_home.glob("revocations-*.json")
        self.sweep(block, {FULL: 3, NO_SYNC: 1})


class Files(DiskTest):
    def start_once(self):
        """Gives the last line of its start, which is empty if it was killed."""
        server, line = self.spawn("writd", env=self.disk.env), ""
        for line in server.stderr:
            if "is ready" in line:
                server.terminate()
                break
        self.assertIn(self.finish(server, None).returncode, (-9, 0 if "is ready" in line else 1))
        return line

    def test_a_first_start_that_fails_leaves_a_home_that_the_next_can_use(self):
        def first_start(fault, step):
            shutil.rmtree(self.writ_home, ignore_errors=True)
            with self.disk.failing(fault, step):
                line = self.start_once()
            self.assertRegex(line, "is ready|" + ("^$" if fault is CRASH else CAUSES))
            self.serve()
            self.assert_live(self.token())
            self.assertEqual(len(self.audit("server.install")), 1)
            self.stop_server()
        self.sweep(first_start, {FULL: 59, GLITCH: 83, NO_SYNC: 5, CRASH: 71})

    def test_a_stop_that_fails_loses_nothing(self):
        def stop(fault, step):
            token = self.token()
            self.revoke(token)
            with self.disk.failing(fault, step):
                self.stop_server()
            self.serve()
            self.assert_dead(token, "revoked")
        self.serve()
        self.sweep(stop, {FULL: 23, GLITCH: 99, NO_SYNC: 2, CRASH: 9})

    def test_a_backup_is_whole_or_is_said_to_have_failed(self):
        def backup(fault, step):
            path = self.scratch / next(self.names)
            with self.disk.failing(fault, step):
                result = self.writ("server", "backup", path, status=None, env=self.disk.env)
            self.assertEqual(list(self.writ_home.glob(".scratch-*")), [])
            if result.returncode != 0:
                self.assertRegex(result.stderr, CAUSES)
            if result.returncode == 0 or path.exists():
                self.execute("writd", "--restore", path, "--keys", "keep",
                             env={"WRIT_HOME": f"{path}.home"})
        self.serve()
        self.sweep(backup, {FULL: 19, GLITCH: 29, NO_SYNC: 1})
        self.assert_live(self.token())

    def test_a_restore_that_fails_leaves_the_home_as_it_was(self):
        def restore(fault, step):
            revoked, later = tokens[-1], self.token()
            self.stop_server(9)
            with self.disk.failing(fault, step):
                result = self.execute("writd", "--restore", path, status=None, env=self.disk.env)
            self.serve()
            self.assert_live(tokens[0])
            self.assert_dead(revoked, "revoked")
            if result.returncode == 0:
                self.get("/v1/whoami", later, 401)
            else:
                self.assertRegex(result.stdout, f"nothing was restored.*({CAUSES}|check its disk)")
                self.assert_live(later)
        self.serve()
        self.api("PUT", "/v1/secrets/api", self.admin_token(),
                 {"key": KEY, "url": "https://example.com"})
        tokens, path = [self.token(), self.token()], self.scratch / "backup"
        self.writ("server", "backup", path)
        self.revoke(tokens[-1])
        self.sweep(restore, {FULL: 99, GLITCH: 31, NO_SYNC: 4})
        self.assertFalse([it for it in self.writ_home.glob("replaced-*") if not os.listdir(it)])
