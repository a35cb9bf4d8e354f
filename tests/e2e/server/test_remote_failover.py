"""Several URLs. Each is a relay to one writd, which can close, stall or lose replies."""
import contextlib
import select
import socket

from harness import PATIENCE_S, WritTest, accept_in_threads


class Relay:
    def __init__(self, test):
        self.target = str(test.writ_home / "writd.sock")
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = "http://127.0.0.1:%d" % self.listener.getsockname()[1]
        self.requests = []
        self.sockets = [self.listener]
        self.stalled = False
        self.loses = None  # the request line whose reply is lost
        self.unwell = False
        accept_in_threads(self.listener, self.carry, self.sockets)
        test.addCleanup(self.listener.close)
        test.addCleanup(self.stop)

    def carry(self, client):
        with contextlib.suppress(OSError), client, socket.socket(socket.AF_UNIX) as server:
            server.connect(self.target)
            line = ""
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                if self.stalled:
                    continue
                if source is server:
                    if self.loses and self.loses in line:
                        return
                    client.sendall(data)
                    continue
                self.requests.append(line := data.decode().split("\r\n")[0])
                if self.unwell:
                    body = b'{"code":"unreachable","detail":"no database"}'
                    client.sendall(b"HTTP/1.1 503 x\r\nContent-Length: %d\r\n\r\n%s"
                                   % (len(body), body))
                else:
                    server.sendall(data)

    def saw(self, text):
        return sum(text in line for line in self.requests)

    def stop(self):
        for each in self.sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


class Failover(WritTest):
    def setUp(self):
        super().setUp()
        self.spawn("writd", "--lease", "6s")
        self.wait_until(self.server_pid, "the server listens")
        self.admin = self.admin_token()
        self.first, self.second = Relay(self), Relay(self)
        self.env["WRIT_URL"] = f"{self.first.url}, {self.second.url}"

    def server(self):
        return self.writ_json("whoami", token=self.admin)["server"]

    def tokens(self, actor):
        return self.api("GET", f"/v1/tokens?actor={actor}", self.admin)["tokens"]

    def test_the_first_server_that_is_well_is_used(self):
        self.assertEqual(self.server(), self.first.url)
        self.first.unwell = True
        self.sh(self.mint("a", token=self.admin), "true")
        self.assertEqual(self.first.saw("POST"), 0)
        self.first.stalled = True
        self.assertEqual(self.server(), self.second.url)
        self.first.stop()
        self.assertEqual(self.server(), self.second.url)

        self.second.unwell = True
        message = self.writ("whoami", token=self.admin, status=3).stderr
        self.assertIn(f"no server is running at {self.first.url}", message)
        self.assertIn(f"{self.second.url}: no database", message)

    def test_a_mint_whose_reply_is_lost_makes_one_token(self):
        self.first.loses = "POST /v1/tokens "
        minted = self.writ_json("token", "mint", "a", "--own", "src", token=self.admin)
        self.assertEqual([self.first.saw("POST"), self.second.saw("POST")], [1, 1])
        self.assertEqual([token["id"] for token in self.tokens("a")], [minted["id"]])

    def test_reads_checks_and_revocations_are_repeated(self):
        minted = self.writ_json("token", "mint", "a", token=self.admin)
        for lost, words, token in [
            ("/v1/whoami", ["whoami"], minted["token"]),
            ("/v1/check", ["check", "exec", "ls"], minted["token"]),
            ("/revoke", ["token", "revoke", minted["id"]], self.admin),
        ]:
            self.first.loses = lost
            self.writ(*words, token=token)
            self.assertEqual(self.second.saw(lost), 1)

    def test_other_changes_are_never_repeated(self):
        minted = self.writ_json("token", "mint", "a", token=self.admin)
        for lost, words, token, status in [
            ("POST /v1/runs ", ["run", "true"], minted["token"], 125),
            ("PUT /v1/policy", ["policy", "add", "deny", "exec:x"], self.admin, 3),
            ("/renew", ["token", "renew", minted["id"]], self.admin, 3),
        ]:
            self.first.loses = lost
            result = self.writ(*words, token=token, status=status)
            self.assertIn("may have taken effect", result.stderr)
            self.assertEqual([self.first.saw(lost), self.second.saw(lost)], [1, 0])

    def run_and_move(self, fail, line):
        token = self.mint("a", "--worktree", "a", "--allow", "delegate:*", token=self.admin)
        front = self.start(token, f"echo ready; read x; {line}")
        self.wait_until(lambda: self.first.saw("/lease"), "the first server has the lease")
        fail()
        self.wait_until(lambda: self.second.saw("/lease"), "the lease moves")
        return front

    def test_a_run_outlives_its_server_and_publishes(self):
        line = "writ whoami && echo 2 >> README.md && git commit -qam Moved"
        self.finish(self.run_and_move(self.first.stop, line), input="\n")
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/a"), "Moved")

    def test_a_run_whose_server_hangs_is_revoked_through_another(self):
        front = self.run_and_move(lambda: setattr(self.first, "stalled", True), "true")
        self.api("POST", "/v1/tokens/revoke", self.admin, {"actor": "a"})
        self.assertEqual(front.wait(PATIENCE_S), 124)

    def test_lists_that_are_refused(self):
        for urls, cause in [(f"{self.first.url},http://example.com:80", "server 2: tokens are"),
                            (f"{self.first.url},", "port"),
                            (",".join([self.first.url] * 17), "1 to 16")]:
            self.assertIn(cause, self.writ("whoami", env={"WRIT_URL": urls}, status=2).stderr)
        self.assertIn("name the one", self.writ("server", "stop", status=2).stderr)

    def test_a_comma_in_a_path_parts_nothing(self):
        (self.scratch / "a,b").symlink_to(self.writ_home)
        self.env["WRIT_URL"] = f"unix:{self.scratch}/none,unix:{self.scratch}/a,b/writd.sock"
        self.assertEqual(self.server(), f"unix:{self.scratch}/a,b/writd.sock")
