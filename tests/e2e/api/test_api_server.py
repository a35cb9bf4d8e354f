"""Starting, stopping, and keeping what was acknowledged."""
import contextlib
import http.client
import json
import resource
import shutil
import signal
import sqlite3
import stat

from api_harness import ApiTest, in_parallel


class Start(ApiTest):
    FLAGS = None

    def test_help_version_and_usage_touch_nothing(self):
        self.assertIn("--listen", self.execute("writd", "--help").stdout)
        self.assertRegex(self.execute("writd", "--version").stdout, r"^writd \d+\.\d+")
        for arguments, word in [
            (["--frob"], "--frob"), (["extra"], "extra"), (["--listen"], "needs a value"),
            (["--listen", "8470"], "HOST:PORT"), (["--listen", "localhost:65536"], "HOST:PORT"),
            (["--listen", "192.0.2.1:0"], "loopback"), (["--listen", "example.com:0"], "loopback"),
            (["--lease", "0"], "--lease"), (["--lease", "9d"], "24h"),
        ]:
            with self.subTest(arguments):
                self.assertIn(word, self.execute("writd", *arguments, status=2).stderr)
        self.assertFalse(self.writ_home.exists())

    def test_first_start_is_private_ready_and_audited(self):
        self.serve()
        for path in [self.writ_home, *self.writ_home.iterdir()]:
            self.assertEqual(stat.S_IMODE(path.stat().st_mode) & 0o77, 0, path)
        about = self.get("/v1/server")
        self.assertEqual((about["pid"], about["listen"], about["policy_version"]),
                         (self.server.pid, [], 1))
        self.assertEqual([(record["actor"], record["event"]) for record in self.audit()],
                         [("system", "server.install"), ("system", "policy.put"),
                          ("system", "token.mint")])

    def test_a_second_server_refuses_and_touches_nothing(self):
        self.serve()

        def files():
            return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns)
                    for path in self.writ_home.iterdir()}
        before = files()
        self.assertIn("already running", self.execute("writd", status=1).stderr)
        self.assertEqual(files(), before)
        self.assert_live(self.admin)

    def test_a_race_to_start_leaves_one_server(self):
        servers = [self.spawn("writd") for _ in range(5)]
        lines = [self.read_line(server.stderr) for server in servers]
        self.assertEqual(sorted("is ready" in line for line in lines), [False] * 4 + [True])
        self.assert_live(self.admin)
        self.stop_server()

    def test_tcp_serves_the_same_api_and_its_port_is_not_shared(self):
        self.serve("--listen", "127.0.0.1:0")
        address = self.get("/v1/server")["listen"][0].removeprefix("http://")
        with contextlib.closing(http.client.HTTPConnection(address)) as tcp:
            self.assertEqual(self.exchange(tcp, "GET", "/v1/whoami")[0].status, 401)
            _, token = self.exchange(tcp, "POST", "/v1/tokens", self.admin_token(), {"actor": "a"})
        self.assert_live(token)
        second = self.execute("writd", "--listen", address, status=1,
                              env={"WRIT_HOME": str(self.scratch / "other")})
        self.assertIn("cannot listen", second.stderr)

    def test_a_long_home_path_works(self):
        home = self.scratch / ("deep" * 40)
        self.serve(env={"WRIT_HOME": str(home)})
        self.writ_home.parent.mkdir(parents=True)
        self.writ_home.symlink_to(home)
        self.assert_live(self.admin)

    def assert_database_refused(self, word):
        database = self.writ_home / "writ.db"
        before = database.read_bytes()
        self.assertIn(word, self.execute("writd", status=1).stderr)
        self.assertEqual(database.read_bytes(), before)
        self.assertFalse(self.socket_path.exists())

    def sql(self, statement):
        with contextlib.closing(sqlite3.connect(self.writ_home / "writ.db")) as database:
            database.executescript(statement)

    def test_a_newer_database_is_refused_untouched(self):
        self.serve()
        self.stop_server()
        self.sql("PRAGMA user_version = 99")
        self.assert_database_refused("newer writd")
        self.sql("PRAGMA user_version = 2")
        self.serve()

    def test_a_foreign_or_damaged_database_is_refused_untouched(self):
        self.writ_home.mkdir(parents=True)
        self.sql("CREATE TABLE notes (text)")
        self.assert_database_refused("another program")
        (self.writ_home / "writ.db").write_text("my notes\n" * 1000)
        self.assert_database_refused("not a database")


class Stop(ApiTest):
    def test_signals_stop_it_cleanly_with_replies_on_hold(self):
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            run = self.admit(self.token())
            connection = self.connect()
            connection.request("POST", f"/v1/runs/{run['id']}/lease",
                               json.dumps({"version": run["version"], "wait": True}),
                               {"Authorization": f"Bearer {run['lease']}"})
            doomed = self.token()
            self.admit(doomed)
            revoking = self.background.submit(self.revoke, doomed)
            self.wait_until(lambda: self.show(doomed)["state"] == "revoked", "it is revoked")
            self.raw_socket().sendall(b"POST /v1/check HTTP/1.1\r\nHost: x\r\nContent-Le")

            self.server.send_signal(signal_number)
            self.finish(self.server)
            self.assertEqual(json.load(connection.getresponse())["state"], "live")
            self.assertEqual(len(revoking.result()["runs_unanswered"]), 1)
            self.assertFalse(self.socket_path.exists())
            self.serve()

    def test_only_admin_token_may_stop_it(self):
        deputy = self.token("admin", allow=["admin:*"])
        self.assert_problem(self.post("/v1/server/stop", deputy, 403), "denied", "admin.token")
        self.assertEqual(self.post("/v1/server/stop"), {"pid": self.server.pid})
        self.finish(self.server)

    def test_it_stops_when_its_home_is_removed(self):
        shutil.move(self.writ_home, self.scratch / "moved")
        shutil.rmtree(self.scratch / "moved")
        self.assertIn("removed", self.finish(self.server, status=1).stderr)


class Durability(ApiTest):
    def test_everything_survives_a_kill(self):
        lead = self.lead()
        live, revoked = self.token("a", lead), self.token("b", lead)
        self.revoke(revoked)
        self.add_rules({"effect": "deny", "actor": "a", "action": "exec", "resource": "rm *"})
        run = self.admit(live)
        paths = ["/v1/tokens?state=all", "/v1/policy", "/v1/runs", "/.well-known/jwks.json"]

        def everything():
            return self.admin, self.audit(), [self.get(path) for path in paths]
        before = everything()
        self.restart()
        self.assertEqual(everything(), before)
        self.assert_dead(revoked, "revoked")
        self.assertEqual(self.decision(live, "exec", "rm x"), "deny")
        self.assertEqual(self.lease(run)["version"], run["version"])

    def limit_file_size(self, size):
        resource.prlimit(self.server.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def test_a_failed_commit_changes_nothing_and_the_server_recovers(self):
        lead = self.lead(max_children=1)
        before = self.audit()
        self.limit_file_size(1)
        failures = in_parallel(lambda name: self.token(name, lead, 500, own=["src"]), "abcd")
        for problem in [*failures, self.admit(lead, 500)]:
            self.assert_problem(problem, "system", "nothing was changed")
        self.assertEqual(self.decision(lead, "exec", "true"), "allow")
        self.assertEqual(self.audit(), before)
        self.assertEqual(self.run_states(), {})

        self.limit_file_size(resource.RLIM_INFINITY)
        child = self.token("e", lead, own=["src"])
        self.restart()
        self.assert_live(lead, child)
        self.assertEqual(self.show(lead)["children_used"], 1)

    def test_the_write_ahead_log_stays_small(self):
        connection, admin = self.connect(), self.admin_token()
        for _ in range(600):
            _, token = self.exchange(connection, "POST", "/v1/tokens", admin, {"actor": "a"})
            self.exchange(connection, "GET", f"/v1/tokens/{token['id']}", admin)
        self.get("/v1/audit?limit=1")
        self.assertLess((self.writ_home / "writ.db-wal").stat().st_size, 8 << 20)
        self.restart()
        self.assertEqual(self.get("/v1/server")["live_tokens"], 601)

    def test_no_second_connection_can_open_the_database(self):
        with contextlib.closing(sqlite3.connect(self.writ_home / "writ.db", timeout=0)) as other:
            with self.assertRaisesRegex(sqlite3.OperationalError, "locked"):
                other.execute("SELECT count(*) FROM tokens")


class AdminToken(ApiTest):
    def test_revoking_it_replaces_it_and_spares_what_it_minted(self):
        old, worker = self.admin, self.token()
        self.assertEqual((worker["parent"], worker["ancestors"]), (None, []))
        self.post("/v1/tokens/revoke", actor="admin")
        self.assert_dead(old, "revoked")
        self.assert_live(self.admin, worker, self.token())

    def test_the_file_is_restored(self):
        path, token = self.writ_home / "admin.token", self.admin_token()
        path.write_text("spoiled")
        self.wait_until(lambda: self.admin_token() == token, "admin.token is rewritten")
        path.unlink()
        self.restart()
        self.assertEqual(self.admin_token(), token)

    def test_an_ageing_one_gets_a_successor(self):
        old = self.admin
        self.stop_server()
        with contextlib.closing(sqlite3.connect(self.writ_home / "writ.db")) as database:
            database.executescript("UPDATE tokens SET expires_at = expires_at - 6 * 86400")
        self.serve()
        self.assertNotEqual(self.admin, old)
        self.assert_live(self.admin, old)

    def test_it_alone_mints_roots(self):
        deputy = self.token("admin", allow=["admin:*"])
        self.assert_problem(self.token("a", deputy, 403), "denied", "delegate")
        deputy = self.lead("admin", allow=["admin:*"], replace=True)
        self.assertEqual(self.token("a", deputy)["parent"], deputy["id"])
        self.assertEqual(len(deputy["revoked"]), 1)
