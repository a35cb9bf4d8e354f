"""`writ audit`, its verification, and revoking by group."""
import contextlib
import hashlib
import json
import sqlite3

from harness import WritTest, write


def rechain(records):
    previous = ""
    for record in records:
        del record["hash"]
        text = previous + json.dumps(record, separators=(",", ":"))
        previous = record["hash"] = hashlib.blake2b(text.encode(), digest_size=32).hexdigest()
    return records


class AuditTest(WritTest):
    def export(self, *flags):
        return [
            json.loads(line) for line in self.writ("audit", "--json", *flags).stdout.splitlines()
        ]


class Reading(AuditTest):
    def test_a_runs_record_has_its_hosts_denials_commits_and_resources(self):
        token = self.mint("web", "--worktree", "w")
        self.sh(token, "git commit -q --allow-empty -m x; getent hosts a.example.com; true")
        (record,) = self.export("--actor", "web", "--kind", "run.finish")
        report = record["detail"]["report"]
        self.assertEqual(report["publish"]["commits"], [self.git("rev-parse", "writ/w")])
        self.assertEqual(report["hosts"][0]["host"], "a.example.com")
        self.assertEqual(report["denials"][0]["action"], "net")
        self.assertGreater(report["usage"]["max_rss_kb"], 0)
        self.assertRegex(
            self.writ("audit", "--limit", "1").stdout,
            r"^ +\d+ .*web +run.finish .*exit: 0 .*denials: a.example.com\n$",
        )

    def test_refused_commits_are_refusals_with_their_number(self):
        token = self.mint("worker-1", "--worktree", "w", "--deny", "commit:gen/**")
        self.sh(token, "true")
        self.sh(token, "mkdir gen; for n in $(seq 25); do echo > gen/$n; done; git add gen;"
                "git update-ref HEAD $(git commit-tree -p HEAD -m x $(git write-tree))", status=123)
        self.assertRegex(
            self.writ("audit", "--kind", "refused", "--actor", "worker-*").stdout,
            r"^.*run.finish .*denials: gen/1, .*\(25 in all\) +commits refused.*\n$",
        )

    def test_refused_hosts_are_refusals_with_their_number(self):
        token = self.mint("web", "--allow", "net:example.com")
        self.sh(token, "curl -s 'http://h[1-25].example.com/'; true")
        self.assertRegex(self.writ("audit", "--kind", "refused").stdout,
                         r"hosts: .*\(25 in all\) +denials: .*\(25 in all\)\n$")

    def test_filters_and_times(self):
        lead = self.writ_json("token", "mint", "lead", "--allow", "delegate:*")
        self.mint("verify", token=lead["token"])
        self.assertEqual(len(self.export("--subtree", lead["id"][:6], "--since", "1h")), 2)
        self.assertEqual(len(self.export("--actor", "verify")), 1)
        self.assertEqual(len(self.export("--kind", "policy", "--kind", "server")), 2)
        self.assertEqual(self.export("--limit", "2"), self.export()[-2:])
        self.assertEqual(self.export("--until", "1h") + self.export("--since", "2999-01-01"), [])
        self.assertEqual(self.export("--since", "2001-02-03T04:05:06+07:00"), self.export())
        self.assertEqual(self.export("--since", "2001-02-03T04:05:06.000Z"), self.export())
        self.assertIn("no day 31", self.writ("audit", "--until", "2026-02-31", status=2).stderr)
        self.assertIn("No record matches", self.writ("audit", "--kind", "denied").stderr)
        self.assertEqual(self.writ("audit", "--kind", "token").stderr, "")
        self.assertIn("not a time", self.writ("audit", "--since", "1700000000", status=2).stderr)
        self.assertIn("admin:audit", self.writ("audit", token=lead["token"], status=1).stderr)

    def test_following_outlasts_a_restart_and_passes_no_escape(self):
        token = self.mint("worker")
        follower = self.spawn("writ", "audit", "--follow", "--kind", "run.admit")
        for word in "one", "\x1b[2J\u202etwo":
            self.writ("token", "list")
            self.writ("run", "--", "echo", word, token=token)
            line = self.read_line(follower.stdout)
            self.assertIn(word[-3:], line)
            self.assertTrue(line.isascii() and line.isprintable(), line)
            self.stop_server()
            self.assertIn("waiting", self.read_line(follower.stderr))
        follower.stdout.close()
        self.assertEqual(follower.wait(60), 0)


class Verifying(AuditTest):
    def setUp(self):
        super().setUp()
        for actor in "a", "b", "c":
            self.mint(actor)
        self.checkpoint = write(
            self.scratch / "checkpoint", self.writ("audit", "checkpoint").stdout
        )

    def verify(self, records, *flags, status=1, encoding="utf-8"):
        path = self.scratch / "audit.jsonl"
        path.write_text("".join(json.dumps(record) + "\r\n" for record in records), encoding)
        result = self.writ("audit", "verify", path, *flags, status=status)
        return result.stdout + result.stderr

    def test_an_export(self):
        log = self.export()
        self.assertIn("signed up to record 6", self.verify(log, status=0))
        self.assertIn(
            "record 4 was edited", self.verify([*log[:3], {**log[3], "actor": "x"}, *log[4:]])
        )
        self.assertIn("record 5 follows record 3", self.verify(log[:3] + log[4:]))
        self.assertIn("reordered", self.verify([*log[:3], log[4], log[3], *log[5:]]))
        self.assertIn("before 3 are gone", self.verify(log[2:]))
        self.assertIn("empty", self.verify([]))
        self.assertIn("line 2", self.verify([log[0], "text"], status=2))

        self.assertIn("would pass too", self.verify(log[:5], status=0))
        self.assertIn("tail was cut", self.verify(log[:5], "--checkpoint", self.checkpoint))
        log[3]["actor"] = "x"
        self.assertIn("not those that were signed", self.verify(rechain(log)))
        self.assertIn("your checkpoint", self.verify(log[:6], "--checkpoint", self.checkpoint))

    def test_with_no_server(self):
        log = self.export()
        keys = write(self.scratch / "keys", json.dumps(self.api("GET", "/.well-known/jwks.json")))
        self.stop_server()
        offline = "--keys", keys, "--checkpoint", self.checkpoint
        self.verify(log, *offline, status=0, encoding="utf-8-sig")
        self.assertIn("UTF-16", self.verify(log, *offline, status=2, encoding="utf-16"))
        self.assertIsNone(self.server_pid())
        forged = write(self.scratch / "forged", self.checkpoint.read_text()[:-9] + "A" * 8)
        self.assertIn("not a checkpoint", self.verify(log, "--keys", keys, "--checkpoint", forged))

    def test_the_checkpoints_file(self):
        kept = write(self.scratch / "kept", self.writ("audit", "checkpoint", "--json").stdout)
        self.assertNotIn("would pass", self.writ("audit", "verify", "--checkpoint", kept).stdout)
        for text in "", "{}", self.checkpoint.read_text() * 2:
            result = self.writ("audit", "verify", "--checkpoint", write(kept, text), status=2)
            self.assertIn("must hold one checkpoint", result.stderr)

    def test_the_database(self):
        for damage, words in (
            ("SELECT 1", None),
            ("DELETE FROM audit WHERE sequence > 5", "tail was cut"),
            ("UPDATE audit SET detail = '{}' WHERE sequence = 5", "record 5 was edited"),
            ("DELETE FROM audit WHERE sequence = 3", "removed"),
        ):
            self.stop_server()
            with contextlib.closing(sqlite3.connect(self.writ_home / "writ.db")) as database:
                database.executescript(damage)
            result = self.writ(
                "audit", "verify", "--checkpoint", self.checkpoint, status=bool(words)
            )
            self.assertIn(words or "", result.stderr)


class Revoking(WritTest):
    def live(self):
        return {token["actor"] for token in self.writ_json("token", "list")["tokens"]} - {"admin"}

    def test_by_team(self):
        lead = self.mint("lead", "--allow", "delegate:*", "--allow", "team:*")
        self.mint("red", "--allow", "team:red", token=lead)
        self.mint("blue", "--allow", "team:blue", token=lead)
        guest = self.start(
            self.mint("guest", "--allow", "team:*"), "echo ready; read x", "--team", "red"
        )
        self.writ("token", "revoke", "--team", "red", "--reason", "done here")
        self.assertIn("done here", self.finish(guest, 124).stderr)
        self.assertEqual(self.live(), {"lead", "blue"})
        self.assertIn(
            "nothing was revoked", self.writ("token", "revoke", "--team", "rde", status=1).stderr
        )

    def test_by_repository_and_all(self):
        other = self.make_repo(self.home / "other")
        lead = self.mint("lead", "--allow", "delegate:*")
        self.mint("child", token=lead)
        self.mint("peer")
        self.mint("far", cwd=other)
        self.writ("token", "revoke", "--all", token=lead)
        self.assertEqual(self.live(), {"lead", "peer", "far"})
        self.writ("token", "revoke", "--repo", "src")
        self.assertEqual(self.live(), {"far"})
        admin = self.admin_token()
        self.writ("token", "revoke", "--all")
        self.assertEqual((self.live(), self.admin_token()), (set(), admin))
        self.writ("token", "revoke", "--all", "--actor", "far", status=2)

    def test_a_block_holds_until_it_is_lifted(self):
        lead = self.mint("lead", "--allow", "delegate:*")
        self.mint("web@ci", token=lead)
        block = ("token", "revoke", "--actor", "web@ci", "--block", "--reason", "under review")
        self.assertIn("admin:tokens", self.writ(*block, token=lead, status=1).stderr)
        self.assertEqual(self.live(), {"lead", "web@ci"})
        self.writ(*block)
        self.stop_server()
        self.assertRegex(self.writ("token", "blocks").stdout, "web@ci .* admin +under review")
        for token in None, lead:
            self.assertIn(
                "under review", self.writ("token", "mint", "web@ci", token=token, status=1).stderr
            )
        self.writ("token", "unblock", "web@ci", token=lead, status=1)
        self.api("DELETE", "/v1/blocks/web%40ci", self.admin_token())
        self.mint("web@ci", token=lead)
        self.assertIn("not blocked", self.writ("token", "unblock", "web@ci", status=1).stderr)
        self.writ("token", "revoke", "--actor", "admin", "--block", status=2)
        self.writ("token", "revoke", "--all", "--block", status=2)
        self.assertEqual(self.live(), {"lead", "web@ci"})
