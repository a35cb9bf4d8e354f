"""Killing the server under load. WRIT_TEST_KILLS is how often."""
import contextlib
import http.client
import itertools
import os
import random
import signal
import sqlite3

from api_harness import ApiTest
from harness import PATIENCE_S

KILLS = int(os.environ.get("WRIT_TEST_KILLS", 3))
SEED = int(os.environ.get("WRIT_TEST_SEED", 1))
WORKERS = 4
MOST_CHANGES = 60  # between two kills
YEAR_S = 365 * 86400


class Gone(Exception):
    """The server said that it is stopping."""


class Crashes(ApiTest):
    """Each acknowledged change leaves a promise: its audit record, and a check of its effect."""

    FLAGS = ("--lease", "24h")

    def setUp(self):
        super().setUp()
        self.parent = self.lead(ttl_seconds=YEAR_S)
        self.promises = []

    def api(self, method, path, token=None, body=None, status=200, headers=None):
        reply = super().api(method, path, token, body, None, headers)
        if reply.get("code") == "unreachable":
            raise Gone
        self.assertEqual(reply.get("status", 0) >= 400, status >= 400, reply)
        return reply

    def promise(self, event, subject, holds):
        self.promises.append(((event, subject), holds))

    def live_a_life(self, count):
        token = self.token(by=self.parent, ttl_seconds=YEAR_S // 4)
        self.promise("token.mint", token["id"], lambda: self.show(token)["actor"] == "worker")
        renewed = self.post(f"/v1/tokens/{token['id']}/renew", ttl_seconds=YEAR_S // 2)
        self.promise("token.renew", token["id"],
                     lambda: self.show(token)["expires_at"] == renewed["expires_at"])
        run = self.admit(token)
        self.promise("run.admit", run["id"], lambda: self.show(token)["runs_used"] == 1)
        self.as_run(run, "finish")
        self.promise("run.finish", run["id"], lambda: self.lease(run)["state"] != "live")
        if count % 2:
            self.revoke(token)
            self.promise("token.revoke", token["id"],
                         lambda: self.get("/v1/whoami", token, 401)["code"] == "revoked")

    def change_the_policy(self, _):
        policy, mark = self.get("/v1/policy"), os.urandom(8).hex()
        policy["rules"][0]["reason"] = mark
        version = self.api("PUT", "/v1/policy", self.admin_token(), policy)["version"]
        path = f"/v1/policy/versions/{version}"
        self.promise("policy.put", version, lambda: self.get(path)["rules"][0]["reason"] == mark
                     and self.get("/v1/policy")["version"] >= version)

    def keep_on(self, work):
        with contextlib.suppress(OSError, http.client.HTTPException, Gone):
            for count in itertools.count():
                work(count)

    def end_under_load(self, signal_number, changes):
        target = len(self.promises) + changes
        writers = [self.background.submit(self.keep_on, work)
                   for work in [self.change_the_policy] + WORKERS * [self.live_a_life]]
        self.wait_until(lambda: len(self.promises) >= target or any(w.done() for w in writers),
                        "some changes are made")
        self.server.send_signal(signal_number)
        self.assertEqual(self.server.wait(PATIENCE_S), -9 if signal_number == 9 else 0)
        for writer in writers:
            writer.result()
        self.assertGreaterEqual(len(self.promises), target)

    def assert_kept(self, promises):
        self.assertEqual([record for record, holds in promises if not holds()], [])

    def assert_audited_whole(self):
        records = self.audit()
        told = {(it["event"], it["subject"] or it["detail"].get("version")) for it in records}
        self.assertEqual([record for record, _ in self.promises if record not in told], [])
        self.writ("audit", "verify")

        # A change that was never acknowledged is there whole, or not at all.
        events, parent = [record["event"] for record in records], self.show(self.parent)
        self.assertEqual(
            (parent["children_used"] + 2, parent["runs_used"], self.get("/v1/policy")["version"]),
            tuple(map(events.count, ("token.mint", "run.admit", "policy.put"))))

    def test_nothing_acknowledged_is_lost(self):
        dice = random.Random(SEED)
        for signal_number in [signal.SIGTERM] + KILLS * [signal.SIGKILL]:
            checked = len(self.promises)
            self.end_under_load(signal_number, dice.randint(1, MOST_CHANGES))
            self.serve(*self.FLAGS)
            self.assert_kept(self.promises[checked:])
        self.assert_kept(self.promises)
        self.assert_audited_whole()
        self.stop_server()
        self.assert_sound()
        if "WRIT_TEST_KILLS" in os.environ:
            print(f"{KILLS} kills, and all {len(self.promises)} acknowledged changes kept")

    def assert_sound(self):
        if "WRIT_STORE" not in self.env:
            with contextlib.closing(sqlite3.connect(self.writ_home / "writ.db")) as database:
                self.assertEqual(database.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
