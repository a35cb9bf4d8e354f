"""Choosing PostgreSQL as the store, and moving to it."""
import contextlib
import sqlite3
from pathlib import Path

from api_harness import commit_id
from cluster_harness import ClusterTest

PASSWORD = "hunter2"


class Choice(ClusterTest):
    def refusal(self, *flags, status=1, **options):
        return self.execute("writd", *flags, status=status, **options).stderr

    def test_libpq_is_loaded_only_when_it_is_used(self):
        self.serve()
        for node, loaded in (self, False), (self.node("a"), True):
            self.assertEqual("libpq" in Path(f"/proc/{node.server.pid}/maps").read_text(), loaded)

    def test_a_password_is_no_argument_and_is_never_shown(self):
        good = self.url.replace("writ@", f"writ:{PASSWORD}@")
        for url in good, f"{self.url}&password={PASSWORD}":
            self.assertIn("WRIT_STORE", text := self.refusal("--store", url))
            self.assertNotIn(PASSWORD, text)
        for url in (f"{good}/missing", f"{good}&frob=1", good.replace(PASSWORD, f"{PASSWORD}%zz"),
                    good.replace(PASSWORD, f"x/{PASSWORD}"), good.replace("@/", "@[/"),
                    good.replace(PASSWORD, f"x@{PASSWORD}").replace("host=", "options=")
                    .replace("@/", "@%2Fmissing/")):
            self.assertIn("cannot use the store", text := self.refusal(env={"WRIT_STORE": url}))
            self.assertNotIn(PASSWORD, text)
        for url in "", f"mysql://writ:{PASSWORD}@example.com":
            self.assertNotIn(PASSWORD, self.refusal(env={"WRIT_STORE": url}, status=2))

        self.serve("--max-lag", "60s", env={"WRIT_STORE": good})
        self.assertNotIn(PASSWORD, str([self.get("/v1/server"), self.audit()]))

    def test_a_foreign_or_newer_database_is_refused_untouched(self):
        self.sql("CREATE TABLE notes (line text)")
        self.assertIn("another program", self.refusal("--store", self.url))
        self.assertEqual(self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"),
                         "notes")
        self.sql("DROP TABLE notes")
        self.node("a")
        self.sql("UPDATE writ_schema SET version = 99")
        self.assertIn("newer writd", self.refusal("--store", self.url))

    def test_a_database_with_the_first_schema_gains_the_count_of_requests(self):
        a = self.node("a")
        lead = a.lead()
        a.stop_server()
        self.sql("ALTER TABLE tokens DROP requests_used; UPDATE writ_schema SET version = 1")
        b = self.node("b")
        b.assert_live(lead)
        self.assertEqual(b.token(by=lead, max_requests=1)["requests_used"], 0)

    def test_a_home_does_not_change_stores_by_accident(self):
        a = self.node("a")
        a.stop_server()
        self.assertIn("--store", a.refusal())
        self.assertIn("--store", a.writ("token", "list", status=3).stderr)
        self.serve()
        self.stop_server()
        self.assertIn("--move", self.refusal("--store", self.url))


class Move(ClusterTest):
    def move(self, status=0):
        return self.execute("writd", "--store", self.url, "--move", status=status)

    def test_everything_is_moved(self):
        self.serve("--lease", "10m")
        odd = "tab\t, line\n, \\N, дело"
        lead = self.lead(max_children=3)
        key = {"Idempotency-Key": "\xff\\"}
        live, revoked = self.token("a", lead, headers=key, own=["src"]), self.token("b", lead)
        self.revoke(revoked, reason=odd)
        self.add_rules({"effect": "ask", "actor": "a", "action": "exec", "resource": "rm *"})
        self.post("/v1/keys/rotate", status=201)
        run, commit = self.admit(live), commit_id(1)
        self.as_run(run, "publish", 201, version=run["version"], branch="writ/api", old=None,
                    new=commit, commits=[commit])
        self.post("/v1/approvals", live, action="exec", resource="rm x")
        for _ in range(300):  # more than a portion of a cursor
            self.token()

        def everything():
            paths = ["/v1/tokens?state=all&limit=1000", "/v1/policy", "/v1/policy/versions",
                     "/v1/runs", "/v1/approvals", "/.well-known/jwks.json"]
            return (self.admin, self.audit(), [self.get(path) for path in paths],
                    self.post("/v1/receipts/lookup", commits=[commit]))
        before = everything()
        self.assertIn("already running", self.move(1).stderr)
        self.stop_server()
        moved = self.move().stdout

        with contextlib.closing(sqlite3.connect(self.writ_home / "writ.db.moved")) as old:
            tables = [name for name, in old.execute(
                "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'")]
            total = "SELECT " + " + ".join(f"(SELECT count(*) FROM {name})" for name in tables)
            self.assertEqual(self.sql(total), str(old.execute(total).fetchone()[0]))
        self.assertIn(f"Moved {self.sql(total)} rows", moved)
        self.assertIn("--store", self.execute("writd", status=1).stderr)

        self.serve("--store", self.url, "--max-lag", "60s", "--lease", "10m")
        self.assertEqual(everything(), before)
        other = self.node("other")
        self.assertEqual(other.lease(run)["version"], run["version"])
        self.assertEqual(other.token("a", lead, headers=key, own=["src"])["id"], live["id"])
        self.assert_problem(other.get("/v1/whoami", revoked, 401), "revoked", odd)
        other.token("c", lead, 409, own=["src"])
        self.assert_live(other.token("c", lead))
        other.token("d", lead, 403)

    def test_a_database_that_is_in_use_is_refused_and_both_go_on(self):
        self.assertIn("no " + str(self.writ_home / "writ.db"), self.move(1).stderr)
        a = self.node("a")
        self.serve()
        token, before = self.token(), a.audit()
        self.stop_server()
        self.assertIn("already holds an installation", self.move(1).stderr)
        self.assertEqual(a.audit(), before)
        self.serve()
        self.assert_live(token)

    def test_a_move_that_fails_leaves_nothing_behind(self):
        self.serve()
        self.stop_server()
        for change, status, word in [("CREATE TABLE notes AS SELECT 1", 1, "the table notes"),
                                     ("DROP TABLE notes", 0, "")]:
            with contextlib.closing(sqlite3.connect(self.writ_home / "writ.db")) as database:
                database.executescript(change)
            self.assertIn(word, self.move(status).stderr)
