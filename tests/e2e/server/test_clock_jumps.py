"""A wall clock that is set forwards or back under the server and its runs."""
from api_harness import ApiTest
from clock import Clock
from harness import WritTest

HOUR_S = 3600
YEAR_S = 365 * 24 * HOUR_S


class Server(ApiTest):
    FLAGS = None

    def setUp(self):
        super().setUp()
        self.clock = Clock(self, stopped=True)
        self.env.update(self.clock.env)
        self.serve()

    def assert_expired(self, token):
        self.assert_dead(token, "expired")
        self.assertEqual(self.show(token)["state"], "expired")
        self.post(f"/v1/tokens/{token['id']}/renew", status=409)

    def test_an_expired_token_stays_dead_when_the_clock_goes_back(self):
        lead, lasting = self.lead(ttl_seconds=HOUR_S), self.token(ttl_seconds=3 * HOUR_S)
        child = self.token(by=lead)
        run = self.admit(child)
        self.clock.move(2 * HOUR_S)
        self.assert_dead(child, "expired")
        self.clock.move(-2 * HOUR_S)
        for _ in range(2):
            self.assertEqual(self.lease(run)["state"], "expired")
            self.assert_expired(child)
            self.assert_expired(lead)
            self.assert_live(lasting, self.token(ttl_seconds=1))
            self.restart()
            self.clock.move(-HOUR_S)
        self.assertEqual(self.audit("server.clock")[0]["detail"], {"back_seconds": 2 * HOUR_S})

    def test_so_it_does_when_that_happens_between_two_starts(self):
        early, late = self.token(ttl_seconds=HOUR_S), self.token(ttl_seconds=3 * HOUR_S)
        self.clock.move(2 * HOUR_S)
        self.assert_expired(early)
        self.stop_server(9)
        self.clock.move(-2 * HOUR_S)
        self.serve()
        self.assert_expired(early)
        self.assert_live(late)

        self.stop_server()
        self.clock.move(4 * HOUR_S)
        self.serve()
        self.stop_server(9)
        self.clock.move(-4 * HOUR_S)
        self.serve()
        self.assert_expired(late)

    def test_admin_token_follows_the_clock_both_ways(self):
        for jump_s in (YEAR_S, -YEAR_S, -YEAR_S):
            old = self.admin
            self.clock.move(jump_s)
            self.wait_until(lambda: self.admin != old, "admin.token is replaced")
            self.get("/v1/whoami", old, 401)
            self.assertEqual(self.get("/v1/whoami")["expires_at"],
                             int(self.clock.now()) + 7 * 24 * HOUR_S)
            self.assert_live(self.token())
        self.writ("audit", "verify")

    def test_no_jump_makes_a_run_silent(self):
        self.stop_server()
        self.serve("--lease", "1h")
        run = self.admit(self.token(ttl_seconds=YEAR_S, single_run=True))
        for jump_s in (24 * HOUR_S, -48 * HOUR_S):
            self.clock.move(jump_s)
            self.token()  # the server's upkeep comes before this reply
            self.assertEqual(self.run_states(), {run["id"]: "live"})


class Runs(WritTest):
    def test_a_run_lasts_as_long_as_its_token_by_the_servers_clock(self):
        clock = Clock(self)
        server = self.spawn("writd", "--lease", "3s", env=clock.env)
        self.await_ready(server)
        short = self.start(self.mint("a", "--worktree", "a"), "echo ready; exec sleep 600")
        long = self.start(self.mint("b", "--worktree", "b", "--ttl", "9h"),
                          "echo ready; read line; git commit -q --allow-empty -m $line",
                          "--timeout", "1h", env=clock.env)
        clock.move(2 * HOUR_S)
        self.assertIn("expired", self.finish(short, 124).stderr)
        clock.move(-4 * HOUR_S)
        self.finish(long, input="Later\n")
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/b"), "Later")
