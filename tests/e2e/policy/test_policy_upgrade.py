"""A policy that 0.1.0 stored gets today's default rules once, and keeps the user's."""
import contextlib
import copy
import hashlib
import json
import sqlite3
import tarfile

from clock import Clock
from cluster_harness import ClusterTest
from compat_harness import RELEASES, CompatTest
from harness import write

FROZEN_HOME = RELEASES / "0.1.0/home.tar.gz"
DATABASE = ".local/state/writ/writ.db"
SECRETS, OBEYED = 6, 8  # where 0.1.0 has the two rules that are replaced
MISWRITTEN = dict(effect="deny", actor="*", action="exec", resource="exec:git push *")


def digest(data):
    return hashlib.blake2b(data, digest_size=32).digest()


def old_default(scratch):
    """The first version in the frozen home."""
    with tarfile.open(FROZEN_HOME) as archive:
        member = next(each for each in archive if each.name.endswith(DATABASE))
        (scratch / "frozen.db").write_bytes(archive.extractfile(member).read())
    with contextlib.closing(sqlite3.connect(scratch / "frozen.db")) as database:
        return json.loads(database.execute("SELECT document FROM policies").fetchone()[0])


class Upgrade(CompatTest):
    def setUp(self):
        super().setUp()
        self.execute("tar", "-xzf", FROZEN_HOME, "-C", self.home, cwd=self.home)
        self.env.update(Clock(self, at=int((self.home / "stored-at").read_text()) + 60).env)
        self.old = old_default(self.scratch)

    def sql(self, statement, value, path=None):
        with contextlib.closing(sqlite3.connect(path or self.home / DATABASE)) as store, store:
            store.execute(statement, [json.dumps(value)])

    def store(self, policy, path=None):
        self.sql("INSERT INTO policies VALUES (3, 1, 'admin', NULL, ?)", policy, path)

    def assert_policy(self, version, policy):
        self.assertEqual(self.writ_json("policy", "show"), {**policy, "version": version})

    def assert_upgraded(self, version):
        policy = self.writ_json("policy", "show")
        rules = policy["rules"]
        self.assertEqual((policy["version"], rules[SECRETS]["resource"], rules[SECRETS]["files"],
                          rules[OBEYED]["resource"]),
                         (version, "@secret-files", "personal", "@obeyed-files"))
        return rules

    def test_the_old_defaults_become_the_new_ones_as_an_audited_version(self):
        own = dict(effect="deny", actor="*", action="read", resource="**/.env")
        self.old["rules"].append(own)
        self.store(self.old)
        rules = self.assert_upgraded(4)
        for index in set(range(len(self.old["rules"]))) - {SECRETS, OBEYED}:
            self.assertEqual(rules[index], self.old["rules"][index])
        self.assertEqual(self.writ_json("policy", "history")["versions"][0]["actor"], "system")
        record = self.api("GET", "/v1/audit?kind=policy.put", self.admin_token())["records"][-1]
        self.assertEqual((record["actor"], record["detail"]), ("system", {"version": 4}))
        self.writ("audit", "verify", "--checkpoint", self.home / "audit.checkpoint")
        token = (self.home / "api.jwt").read_text().strip()
        reply = self.api("POST", "/v1/check", token, {"action": "read", "resource": "id_rsa"})
        self.assertEqual(reply["decision"], "deny")

    def test_a_rollback_outlasts_restarts_and_restores(self):
        self.store(self.old)
        self.writ("policy", "rollback")
        self.writ("server", "backup", self.home / "later")
        self.writ("server", "stop")
        self.assert_policy(5, self.old)
        self.writ("server", "restore", self.home / "later")
        self.assert_policy(5, self.old)

    def test_a_backup_from_before_the_upgrade_is_upgraded_when_it_is_restored(self):
        """The frozen backup is unpacked, given the old default, and packed again."""
        packed = (self.home / "backup").read_bytes()
        size = int.from_bytes(packed[16:18], "big") * int.from_bytes(packed[28:32], "big")
        unpacked = self.scratch / "backup.db"
        unpacked.write_bytes(b"SQLite format 3\0" + packed[16:size])
        self.store(self.old, unpacked)
        body = packed[:16] + unpacked.read_bytes()[16:] + packed[size:-32]
        (self.home / "backup").write_bytes(body + digest(body))

        self.assertEqual(self.writ_json("policy", "show")["version"], 2)
        self.writ("server", "restore", self.home / "backup")
        self.assert_upgraded(4)

    def test_rules_that_the_user_changed_stay(self):
        self.old["rules"][SECRETS]["resource"].append("**/.env.test")
        self.old["rules"][OBEYED]["except"] = "lead"
        self.store(self.old)
        self.assert_policy(3, self.old)

    def test_a_rule_stays_if_the_user_has_a_set_of_the_new_name(self):
        self.old["sets"] = {"secret-files": ["only-this"]}
        self.store(self.old)
        rules = self.writ_json("policy", "show")["rules"]
        self.assertEqual(rules[SECRETS], self.old["rules"][SECRETS])
        self.assertEqual(rules[OBEYED]["resource"], "@obeyed-files")

    def test_what_is_now_refused_still_loads_and_blocks_no_other_change(self):
        self.old["rules"].append(MISWRITTEN)
        self.store(self.old)
        self.assertEqual(self.assert_upgraded(4)[-1], MISWRITTEN)
        self.assertIn('"resource": "git push *"', self.writ("policy", "lint", status=1).stdout)
        self.writ("policy", "add", "deny", "exec:rm *")
        self.writ("policy", "add", "deny", "exec:exec:rm *", status=2)
        self.writ("policy", "remove", "deny", "exec:exec:git push *")
        self.writ("policy", "lint")

    def test_so_does_a_managed_policy_until_it_is_changed(self):
        managed = copy.deepcopy(self.old)
        managed["rules"].append(MISWRITTEN)
        text = json.dumps(managed, separators=(",", ":"))
        path = write(self.home / "managed.json", text)
        known = dict(path=str(path), digest=digest(text.encode()).hex(), revision=1)
        self.sql("INSERT INTO settings VALUES ('managed_policy', ?)", known)
        self.assertEqual(self.writ_json("policy", "show", "--managed"), managed)
        self.writ("server", "stop")
        write(path, text.replace("git push", "git pull"))
        self.assertIn('"resource": "git pull *"', self.execute("writd", status=1).stderr)


class Together(ClusterTest):
    def test_servers_that_start_together_upgrade_once(self):
        first = self.node("first")
        first.api("PUT", "/v1/policy", first.admin_token(), old_default(self.scratch))
        first.stop_server()
        self.sql("DELETE FROM settings WHERE name = 'policy_defaults'")
        for node in self.nodes(["first", "second", "third"]):
            policy = node.get("/v1/policy")
            self.assertEqual((policy["version"], policy["rules"][OBEYED]["resource"]),
                             (3, "@obeyed-files"))
