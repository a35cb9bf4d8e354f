"""Backups, and restores that undo no revocation."""
import hashlib
import json
import os
import resource
import shutil
import threading
from pathlib import Path

from api_harness import ApiTest, commit_id
from harness import WritTest, write
from test_keys import key_of
from test_postgres_suite import OnPostgres
from upstream import KEY, start_upstream


class BackupTest(ApiTest):
    def backup(self, name="backup"):
        self.writ("server", "backup", self.scratch / name)
        return self.scratch / name

    def restore(self, path, *flags):
        return self.writ_json("server", "restore", path, *flags)

    def refusal(self, path, *flags, status=2):
        return self.writ("server", "restore", path, *flags, status=status).stderr

    def lose(self, *names):
        self.stop_server()
        for name in names:
            (self.writ_home / name).unlink()
        if not names:
            shutil.rmtree(self.writ_home)

    def keys(self):
        return {key["id"]: key["state"] for key in self.get("/v1/keys")["keys"]}

    def block(self, actor):
        self.post("/v1/tokens/revoke", actor=actor, block=True)

    def rotate(self):
        return self.post("/v1/keys/rotate", status=201)["id"]

    def leftovers(self):
        return list(self.writ_home.glob(".scratch-*"))


class Backup(BackupTest):
    def test_only_the_admin_token_gets_one_and_no_file_is_overwritten(self):
        self.add_rules({"effect": "allow", "actor": "ops", "action": "admin", "resource": "*"})
        path = self.scratch / "backup"
        strong = self.token("ops", allow=["admin:*"])["token"]
        self.assertIn("admin.token",
                      self.writ("server", "backup", path, token=strong, status=1).stderr)
        self.assertFalse(path.exists())
        before = self.backup().read_bytes()
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)
        self.assertIn("already", self.writ("server", "backup", path, status=1).stderr)
        self.writ("server", "backup", self.scratch / "missing/backup", status=2)
        self.assertEqual(path.read_bytes(), before)
        self.assertEqual([record["actor"] for record in self.audit("server.backup")], ["admin"])
        self.assertEqual(self.leftovers(), [])

    def test_it_reaches_another_file_system(self):
        path = Path(f"/dev/shm/writ-backup-{os.getpid()}")
        self.addCleanup(path.unlink)
        self.writ("server", "backup", path)
        self.assertEqual(self.restore(path)["known"], "database")
        self.assertEqual(self.leftovers(), [])

    def test_one_made_while_changes_go_on_has_all_that_was_acknowledged(self):
        policy = self.get("/v1/policy")
        policy["rules"][0]["reason"] = "x" * (3 << 20)  # so that the copy takes many steps
        self.writ("policy", "apply", write(self.scratch / "large.json", json.dumps(policy)))
        lead, minted, stop = self.lead(), [], threading.Event()

        def churn():
            while not stop.is_set():
                minted.append(self.token(by=lead))
                self.token(by=lead, status=403, allow=["net:*"])
        churning = self.background.submit(churn)
        self.addCleanup(stop.set)
        self.wait_until(lambda: minted, "a token is minted")
        before = list(minted)
        path = self.backup()
        stop.set()
        churning.result()
        self.restore(path)
        self.assert_live(*before)
        self.writ("audit", "verify")

    def test_what_a_caller_never_collects_is_removed_in_time(self):
        old, recent = (self.writ_home / self.post("/v1/server/backup", status=201)["file"]
                       for _ in range(2))
        os.utime(old, (0, 0))
        self.backup()
        self.assertEqual(self.leftovers(), [recent])

    def test_a_full_disk_leaves_no_file(self):
        self.restart(15)  # so that the log is short, and only the copy is too large
        limit = (self.writ_home / "writ.db").stat().st_size
        resource.prlimit(self.server.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        failed = self.writ("server", "backup", self.scratch / "backup", status=1)
        self.assertIn("no backup was made", failed.stderr)
        self.assertEqual([*self.scratch.glob("backup"), *self.leftovers()], [])
        resource.prlimit(self.server.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        self.backup()

    def test_a_lost_database_is_not_backed_up_as_a_new_one(self):
        self.lose("writ.db")
        self.writ("server", "backup", self.scratch / "backup", status=3)


class Restore(BackupTest):
    FLAGS = ("--lease", "77s")

    def test_with_the_old_database_only_what_has_ended_stays_ended(self):
        kept, lead, renewed = self.token("kept", max_runs=2), self.lead(), self.token("renewed")
        child, spent = self.token(by=lead), self.token("once", single_run=True)
        finished, going = self.admit(kept), self.admit(self.token("going"))
        path = self.backup()
        self.revoke(lead, reason="leaked")
        self.post(f"/v1/tokens/{renewed['id']}/renew", ttl_seconds=60)
        self.block("banned")
        self.as_run(finished, "finish")
        self.admit(kept)
        self.admit(spent)
        later = self.token("later")
        self.add_rules({"effect": "deny", "actor": "*", "action": "exec", "resource": "*"})

        pid = self.get("/v1/server")["pid"]
        outcome = self.restore(path)
        self.assertEqual([outcome[key] for key in ("server", "tokens_revoked", "actors_blocked")],
                         ["running", 4, ["banned"]])
        self.assertEqual(self.get("/v1/server")["pid"], pid)
        self.assertEqual(self.admit(self.token("new"))["lease_seconds"], 77)
        self.assertEqual(self.decision(kept, "exec", "true"), "allow")
        self.assert_problem(self.admit(kept, 403), "over_budget")
        self.assert_problem(self.get("/v1/whoami", child, 401), "revoked", "leaked")
        for token in (lead, renewed, spent, later):
            self.get("/v1/whoami", token, 401)
        self.assert_problem(self.token("banned", status=403), "denied", "blocked")
        self.assertEqual(self.lease(going)["state"], "live")
        self.assertNotIn(finished["id"], self.run_states())
        (record,) = self.audit("server.restore")
        self.assertEqual({**record["detail"], "server": "running"}, outcome)
        self.writ("audit", "verify")

        # What it replaced is whole.
        self.stop_server()
        self.env["WRIT_HOME"] = outcome["replaced"]
        self.writ_home = Path(outcome["replaced"])
        self.assertEqual(self.writ_json("token", "show", later["id"])["state"], "live")

    def test_a_withdrawn_approval_and_the_managed_policy_stay_as_they_are(self):
        token = self.token(ask=["exec:deploy *"])
        ids = [self.post("/v1/approvals", token, action="exec", resource=line)["approval"]["id"]
               for line in ("deploy a", "deploy b")]
        for id in ids:
            self.post(f"/v1/approvals/{id}/approve", scope="always")
        path = self.backup()
        self.post(f"/v1/approvals/{ids[0]}/withdraw")
        managed = write(self.scratch / "managed.json", json.dumps(self.get("/v1/policy")))
        self.stop_server()
        self.serve("--managed-policy", managed)
        self.stop_server()
        self.assertEqual(self.restore(path)["server"], "stopped")
        self.serve()
        self.assertEqual([self.decision(token, "exec", f"deploy {it}") for it in "ab"],
                         ["ask", "allow"])
        self.assertEqual(self.get("/v1/server")["managed_policy"], str(managed))

    def test_a_revoked_key_stays_revoked_with_the_database_or_without(self):
        first = self.token()
        second = self.rotate()
        path = self.backup()
        self.post(f"/v1/keys/{key_of(first['token'])}/revoke")
        third = self.rotate()
        newer = self.backup("newer")
        self.post(f"/v1/keys/{third}/revoke")
        self.block("banned")
        expected = {key_of(first["token"]): "revoked", second: "retired", third: "revoked"}

        def check():
            self.assertLessEqual(expected.items(), self.keys().items())
            self.assertEqual(key_of(self.token()["token"]), list(self.keys())[-1])
            self.get("/v1/whoami", first, 401)
            self.token("banned", status=403)
        self.assertEqual(self.restore(path)["keys_revoked"], [key_of(first["token"])])
        check()
        self.lose("writ.db")
        self.assertEqual(self.restore(path, "--keys", "keep")["known"], "revocations")
        self.serve()
        check()
        self.restore(newer, "--keys", "keep")
        check()

    def test_without_the_database_every_token_ends(self):
        for fate in ("removed", "garbled", "followed by a new one"):
            with self.subTest(fate):
                token, admin = self.token(), self.admin
                path = self.backup(fate)
                self.revoke(token)
                self.lose("writ.db")
                flags = []
                if fate == "garbled":
                    write(self.writ_home / "writ.db", "garbage" * 999)
                if fate == "followed by a new one":
                    self.serve()
                    stranger = self.token()
                    self.assertIn("--replace", self.refusal(path, status=1))
                    self.assert_live(stranger)
                    flags = ["--replace"]
                outcome = self.restore(path, *flags)
                if fate == "garbled":
                    self.assertEqual(Path(outcome["replaced"], "writ.db").read_text(),
                                     "garbage" * 999)
                if not flags:
                    self.serve()
                self.assert_dead(token, "revoked")
                self.assert_dead(admin, "revoked")
                self.assertEqual(self.keys()[key_of(token["token"])], "retired")
                self.assert_live(self.token())

    def test_on_a_new_machine_it_is_complete_and_asks_about_keys(self):
        upstream = start_upstream(self)
        self.api("PUT", "/v1/secrets/api", self.admin_token(), {"key": KEY, "url": upstream.url})
        token = self.token(worktree="api")
        run = self.admit(token)
        move = {"branch": "writ/api", "new": commit_id(1), "commits": [commit_id(1)]}
        self.as_run(run, "publish", 201, version=run["version"], **move)
        path = self.backup()
        for choice, state, receipt_status in (("keep", "retired", 201), ("revoke", "revoked", 403)):
            self.lose()
            self.assertIn("--keys keep", self.refusal(path))
            self.assertIn("block them again",
                          self.writ("server", "restore", path, "--keys", choice).stdout)
            self.serve()
            self.assertEqual(self.keys()[key_of(token["token"])], state)
            self.assert_dead(token, "revoked")
            self.post("/v1/receipts", status=receipt_status, repo="/srv/project",
                      replaces=[commit_id(1)], **move)
            connection = self.connect()
            bearer = self.token(allow=["secret:api"])["token"]
            connection.request("GET", "/v1/broker/api/x", None,
                               {"Authorization": f"Bearer {bearer}"})
            self.assertEqual(connection.getresponse().read(), b"answer")

    def test_a_damaged_or_foreign_file_changes_nothing(self):
        token = self.token()
        whole = self.backup().read_bytes()
        hollow = whole[:16] + bytes(8192) + whole[-4128:-32]
        cases = [(b"", "not a file that"), (b"{}" * 99, "not a file that"),
                 (b"SQLite format 3\0" + whole[16:-4128], "not a file that"),
                 (whole[:16], "checksum"), (whole[:-1], "checksum"), (whole + b"\n", "checksum"),
                 (whole[:9000] + bytes([whole[9000] ^ 1]) + whole[9001:], "checksum"),
                 (hollow + hashlib.blake2b(hollow, digest_size=32).digest(), "no usable database")]
        for content, words in cases:
            (self.scratch / "bad").write_bytes(content)
            self.assertIn(words, self.refusal(self.scratch / "bad"))
        os.mkfifo(self.scratch / "pipe")
        for name in ("missing", "pipe", "home"):
            self.assertIn("cannot read", self.refusal(self.scratch / name))
        self.assert_live(token)
        self.assertEqual([*self.leftovers(), *self.writ_home.glob("replaced-*")], [])
        self.assertEqual(self.audit("server.restore"), [])

        self.stop_server()
        (self.writ_home / "writ.db").write_bytes(whole)
        self.assertIn("not a database", self.execute("writd", status=1).stderr)


class WithPostgres(OnPostgres, BackupTest):
    def test_both_verbs_refuse_and_say_what_to_use(self):
        path = self.scratch / "backup"
        self.assertIn("pg_dump", self.writ("server", "backup", path, status=2).stderr)
        del self.env["WRIT_STORE"]
        self.assertIn("--move", self.refusal(path))


class RestoreUnderRuns(WritTest):
    def test_a_run_that_the_backup_knows_goes_on_and_a_later_one_stops(self):
        known = self.start(self.mint("a", "--worktree", "a"), "echo ready; read line; echo $line")
        self.writ("server", "backup", self.scratch / "backup")
        later = self.start(self.mint("b", "--worktree", "b"), "echo ready; exec sleep 600")
        self.assertIn("Restored the backup of",
                      self.writ("server", "restore", self.scratch / "backup").stdout)
        self.finish(later, 124)
        self.assertEqual(self.finish(known, input="alive\n").stdout, "alive\n")
