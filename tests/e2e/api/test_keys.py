"""Rotating and revoking signing keys."""
import base64
import contextlib
import json
import os
import sqlite3

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from api_harness import ApiTest, commit_id
from harness import WritTest, write


def key_of(jwt):
    return json.loads(base64.urlsafe_b64decode(jwt.split(".")[0] + "=="))["kid"]


class KeysApi(ApiTest):
    def rotate(self):
        return self.post("/v1/keys/rotate", status=201)["id"]

    def revoke_key(self, key, **body):
        return self.post(f"/v1/keys/{key}/revoke", **body)

    def published(self):
        return [key["kid"] for key in self.get("/.well-known/jwks.json")["keys"]]

    def test_a_rotation_stops_nothing_and_survives_a_restart(self):
        old, old_admin = self.token(), self.admin
        first, second = key_of(old["token"]), self.rotate()
        for _ in range(2):
            self.assertEqual(self.published(), [first, second])
            self.assertEqual(key_of(self.token()["token"]), second)
            self.assertEqual(key_of(self.admin_token()), second)
            self.assert_live(old, old_admin)
            self.restart()
        keys = self.get("/v1/keys")["keys"]
        self.assertEqual([(key["id"], key["state"], key["live_tokens"]) for key in keys],
                         [(first, "retired", 2), (second, "signing", 3)])
        self.assertNotIn("seed", json.dumps([keys, self.audit()]))
        self.assertEqual([record["subject"] for record in self.audit("key.rotate")], [second])

    def test_revoking_a_retired_key_ends_its_tokens_their_descendants_and_runs(self):
        lead = self.lead()
        first, second = key_of(lead["token"]), self.rotate()
        child, other = self.token(by=lead), self.token("other")
        run = self.admit(child)
        ending = self.supervise(run)
        reply = self.revoke_key(first, reason="leaked")
        self.assertEqual((reply["signing"], reply["runs_ended"]), (second, [run["id"]]))
        self.assertIn(lead["id"], reply["revoked"])
        self.assertIn(first, ending.result()["reason"])
        for _ in range(2):
            self.assert_dead(lead, "revoked")
            self.assert_dead(child, "revoked")
            self.assert_live(other)
            self.assertEqual(self.published(), [second])
            self.restart()
        self.assertEqual(self.revoke_key(first)["revoked"], [])
        self.assertEqual([record["detail"] for record in self.audit("key.revoke")],
                         [{"reason": "leaked"}])

    def test_revoking_the_signing_key_replaces_it_and_the_admin_token(self):
        earlier = self.token()
        second = self.rotate()
        later, old_admin = self.token(), self.admin
        third = self.revoke_key(second)["signing"]
        self.assert_dead(later, "revoked")
        self.assert_dead(old_admin, "revoked")
        self.assert_live(earlier, self.admin)
        self.assertEqual(key_of(self.token()["token"]), third)

    def test_a_token_ends_in_every_copy_with_any_key_that_signed_one(self):
        for verb, body in (("renew", {"ttl_seconds": 99}), ("grant", {"allow": ["net:a.test"]})):
            for revoked in (0, 1):
                with self.subTest(verb=verb, revoked=revoked):
                    copies = [self.token()]
                    self.rotate()
                    copies.append(self.post(f"/v1/tokens/{copies[0]['id']}/{verb}", **body))
                    self.assert_live(*copies)
                    self.revoke_key(key_of(copies[revoked]["token"]))
                    for copy in copies:
                        self.get("/v1/whoami", copy, 401)

    def test_a_copy_that_is_sent_again_is_the_same_copy(self):
        def mint(status=201):
            return self.post("/v1/tokens", None, status, {"Idempotency-Key": "k"}, actor="a")
        token = mint()
        run = self.admit(token)
        self.rotate()
        self.assertEqual(self.lease(run, version=0)["token"], token["token"])
        self.assertEqual(mint()["token"], token["token"])
        self.as_run(run, "finish")
        self.revoke_key(key_of(token["token"]))
        self.assert_problem(mint(409), "conflict", "ended with its key")

    def test_a_retired_key_cannot_speak_for_a_newer_token(self):
        older = self.token()
        self.rotate()
        newer = self.token()
        self.stop_server()
        with contextlib.closing(sqlite3.connect(self.writ_home / "writ.db")) as database:
            (seed,), = database.execute("SELECT record FROM items WHERE name = ?",
                                        [key_of(older["token"])])
        self.serve()
        private = Ed25519PrivateKey.from_private_bytes(
            base64.urlsafe_b64decode(json.loads(seed)["seed"] + "="))

        def signed_by_the_first_key(token):
            claims = base64.urlsafe_b64decode(token["token"].split(".")[1] + "==") + b" "
            text = older["token"].split(".")[0].encode() + b"." + encode(claims)
            return {"token": (text + b"." + encode(private.sign(text))).decode()}

        def encode(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        self.assert_live(signed_by_the_first_key(older))
        self.assert_dead(signed_by_the_first_key(newer), "bad_signature")

    def test_a_receipt_of_a_revoked_key_gives_no_new_one(self):
        token = self.token(worktree="api")
        run = self.admit(token)
        move = {"branch": "writ/api", "new": commit_id(1), "commits": [commit_id(1)]}
        self.as_run(run, "publish", 201, version=run["version"], **move)
        self.as_run(run, "finish")
        self.rotate()
        move.update(repo="/srv/project", replaces=[commit_id(1)])
        self.post("/v1/receipts", status=201, **move)
        self.revoke_key(key_of(token["token"]))
        self.assert_problem(self.post("/v1/receipts", status=403, **move), "denied", "revoked")

    def test_keys_need_their_right(self):
        self.add_rules({"effect": "allow", "actor": "ops", "action": "admin", "resource": "*"})
        weak, keeper = (self.token("ops", allow=[f"admin:{it}"]) for it in ("tokens", "keys"))
        key = key_of(weak["token"])
        for by, statuses in ((weak, (403, 403, 403)), (keeper, (200, 201, 200))):
            self.get("/v1/keys", by, statuses[0])
            self.post("/v1/keys/rotate", by, statuses[1])
            self.post(f"/v1/keys/{key}/revoke", by, statuses[2])
        self.assert_problem(self.revoke_key("nothing", status=404), "not_found", "writ key list")

    def test_the_keys_in_use_are_bounded_and_one_can_always_be_revoked(self):
        for _ in range(255):
            newest = self.rotate()
        self.assert_problem(self.post("/v1/keys/rotate", status=413), "too_large", "256")
        self.revoke_key(newest)
        self.restart()
        keys = self.published()
        self.assertEqual(len(keys), 256)
        self.assertFalse([key for key in keys if key.startswith("-")])


class KeysCli(WritTest):
    def test_runs_receipts_and_checkpoints_outlast_a_rotation_and_not_a_revocation(self):
        old = self.mint("api", "--worktree", "api")
        self.sh(old, "git commit -q --allow-empty -m Work")
        sleeper = self.start(old, "echo ready; exec sleep 600")
        checkpoint = write(self.scratch / "checkpoint", self.writ("audit", "checkpoint").stdout)

        self.assertIn("stays valid", self.writ("key", "rotate").stdout)
        new = self.mint("web", "--worktree", "web")
        self.sh(new, "true")  # the cached keys lack the new one
        self.sh(old, "true")
        self.writ("verify", "main..writ/api")
        self.writ("audit", "verify", "--checkpoint", checkpoint)
        self.assertRegex(self.writ("key", "list").stdout, f"{key_of(old)} +retired")

        self.assertIn("ended 1 run.", self.writ("key", "revoke", key_of(old)[:8]).stdout)
        self.finish(sleeper, 124)
        self.assertIn("with its key", self.sh(old, "true", status=126).stderr)
        for cache in self.writ_home.glob("jwks-*"):
            os.remove(cache)
        self.assertIn("a revoked one", self.sh(old, "true", status=126).stderr)
        self.sh(new, "true")
        self.assertIn("unknown_key", self.writ("verify", "main..writ/api", status=1).stdout)
        self.writ("audit", "verify", "--checkpoint", checkpoint, status=1)
        self.writ("audit", "verify")
