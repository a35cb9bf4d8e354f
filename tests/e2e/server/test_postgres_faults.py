"""Servers that die or fall behind, and a database that hangs, crashes or goes back."""
import contextlib
import http.client
import json
import select
import socket
import ssl
import threading

import postgres
from cluster_harness import ClusterTest
from harness import accept_in_threads, write
from remote_harness import Certificate


class Crashes(ClusterTest):
    def find_postgres(self):
        server = self.enterContext(postgres.scratch())
        server.start()
        return server

    def keep_writing(self, node, witness):
        while not self.enough.is_set():
            with contextlib.suppress(OSError, http.client.HTTPException):
                token = node.token(status=None)
                if "id" in token:
                    self.minted.append(token)
                    if "revoked" in node.revoke(token, status=None):
                        self.revoked.append(token)
                        self.assertIn(witness.verdict(token), ("revoked", "unreachable"))
                    continue
                self.assert_problem(token, "unreachable")
            self.enough.wait(0.05)

    def test_nothing_acknowledged_is_lost_and_nothing_revoked_gets_through(self):
        a, b, c = nodes = self.nodes("abc")
        self.minted, self.revoked, self.enough = [], [], threading.Event()
        self.addCleanup(self.enough.set)
        writers = [self.background.submit(self.keep_writing, *pair)
                   for pair in [(a, b), (b, c), (c, a)] * 2]

        def progress():
            target = len(self.revoked) + 30
            self.wait_until(lambda: len(self.revoked) >= target, "some tokens are revoked")
        progress()
        a.restart()
        progress()
        self.postgres.crash()
        self.wait_until(lambda: not any(node.is_well() for node in nodes), "all have stopped")
        self.postgres.start()
        progress()
        self.enough.set()
        for writer in writers:
            writer.result()

        for node in nodes:
            self.assertEqual({node.settled_verdict(token) for token in self.revoked}, {"revoked"})
            self.assertLessEqual({node.verdict(token) for token in self.minted},
                                 {"allow", "revoked"})
        self.assertLessEqual({token["id"] for token in self.minted},
                             {record["subject"] for record in b.audit("token.mint")})


class Outages(ClusterTest):
    def setUp(self):
        super().setUp()
        self.a = self.node("a")

    def test_a_server_whose_connection_hangs_has_stopped_before_a_revocation_returns(self):
        b, link = self.linked_node("b", "--lease", "12s", max_lag="2s")
        doomed, spared = self.a.token(), self.a.token()
        run = self.a.admit(spared)
        self.assertEqual(b.settled_verdict(doomed), "allow")
        link.stall()
        waiting = self.background.submit(b.lease, run, wait=True, status=503)
        self.a.revoke(doomed)
        self.assertEqual([b.verdict(doomed), b.verdict(spared)], ["unreachable"] * 2)
        self.assertFalse(b.is_well())
        for problem in b.admit(spared, 503), b.lease(run, status=503), waiting.result():
            self.assert_problem(problem, "unreachable", "database")
        link.mend()
        self.assertEqual([b.settled_verdict(doomed), b.settled_verdict(spared)],
                         ["revoked", "allow"])

    def test_a_new_admin_token_reaches_the_file_only_when_every_server_knows_it(self):
        b, link = self.linked_node("b")
        old = self.a.admin_token()
        link.stall()
        rotated = self.background.submit(self.a.post, "/v1/keys/rotate", status=201)
        self.wait_until(lambda: int(self.sql("SELECT count(*) FROM tokens")) == 2, "one is minted")
        self.assertEqual(self.a.admin_token(), old)
        link.mend()
        rotated.result()
        self.assertNotEqual(self.a.admin_token(), old)
        b.get("/v1/server", self.a.admin)

    def test_a_server_that_hangs_with_the_lock_is_cut_off(self):
        b, link = self.linked_node("b", max_lag="1s")
        link.stall_after = b"SAVEPOINT"

        def mint():
            while link.flowing.is_set():
                reply = b.token("stuck", status=None)
            return reply
        stuck = self.background.submit(mint)
        self.wait_until(lambda: not link.flowing.is_set(), "it has the lock")
        token = self.a.token()
        self.assert_problem(stuck.result(), "unreachable", "nothing was changed")
        link.mend()
        self.assertEqual(b.settled_verdict(token), "allow")
        self.assertEqual(self.a.get("/v1/tokens?actor=stuck")["tokens"], [])

    def test_a_commit_whose_reply_is_lost_is_not_said_to_have_failed(self):
        b, link = self.linked_node("b")
        key = {"Idempotency-Key": "k"}
        link.cut_after = b"COMMIT"
        self.assert_problem(b.token(status=503, headers=key), "unreachable", "may or may not")
        token = self.a.token(headers=key)
        self.assertEqual(b.settled_verdict(token), "allow")
        self.assertEqual(len(b.get("/v1/tokens?actor=worker")["tokens"]), 1)

    def test_a_server_that_missed_a_trimmed_part_of_the_feed_loads_again(self):
        b, link = self.linked_node("b", max_lag="2s")
        doomed, spared = self.a.token(), self.a.token()
        run = self.a.admit(spared)
        link.cut()
        self.a.revoke(doomed)
        self.a.as_run(run, "finish")
        self.a.post("/v1/keys/rotate", status=201)
        newer = self.a.token()
        self.sql("DELETE FROM feed WHERE position < (SELECT max(position) FROM feed)")
        link.mend()
        self.assertEqual([b.settled_verdict(token) for token in (doomed, spared, newer)],
                         ["revoked", "allow", "allow"])
        for path in "/v1/runs", "/.well-known/jwks.json":
            self.wait_until(lambda: b.get(path, status=None) == self.a.get(path), "they agree")

    def test_memory_follows_a_database_that_went_back(self):
        self.a.stop_server()
        backup = self.postgres.create(template=self.database)
        b, link = self.linked_node("b")
        forgotten = b.token()
        link.cut()
        self.postgres.sql("postgres", f"DROP DATABASE {self.database} WITH (FORCE)")
        self.postgres.sql("postgres", f"ALTER DATABASE {backup} RENAME TO {self.database}")
        a = self.node("a")
        in_its_place = a.token()
        link.mend()
        self.assertEqual([b.settled_verdict(in_its_place), b.verdict(forgotten)],
                         ["allow", "expired"])

    def test_a_stopping_server_answers_what_it_holds_and_leaves(self):
        b, link = self.linked_node("b", max_lag="2s")
        link.stall()
        connection = self.a.connect()
        connection.request("POST", "/v1/tokens", json.dumps({"actor": "late"}),
                           {"Authorization": f"Bearer {self.a.admin_token()}"})
        self.wait_until(lambda: self.sql("SELECT 1 FROM tokens WHERE actor = 'late'"), "it is made")
        self.a.server.terminate()
        self.finish(self.a.server)
        self.assertEqual(connection.getresponse().status, 201)
        self.assertEqual(self.sql("SELECT count(*) FROM servers WHERE until_ms >"
                                  " extract(epoch FROM now() + '10s') * 1000"), "0")


class Proxies(ClusterTest):
    RECORD_BYTES = 16384  # the most that TLS allows, and twice what PostgreSQL 15 sends
    READY = b"Z\0\0\0\5"

    def carry(self, plain):
        """As a pool that ends TLS may do, it ends each long reply with a full record."""
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as database:
            plain.recv(8)
            plain.sendall(b"S")
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self.tls.wrap_socket(plain, server_side=True) as client:
                database.connect(str(self.postgres.socket_path))
                reply = b""
                while data := (source := select.select([client, database], [], [])[0][0]).recv(
                        self.RECORD_BYTES):
                    if source is client:
                        database.sendall(data)
                    elif (reply := reply + data)[-6:-1] == self.READY:
                        self.full_records += len(reply) > self.RECORD_BYTES
                        client.sendall(reply[:-self.RECORD_BYTES])
                        client.sendall(reply[-self.RECORD_BYTES:])
                        reply = b""

    def test_a_reply_that_ends_in_a_full_tls_record_is_read_to_its_end(self):
        own = Certificate(hosts=["db.example.com"])
        self.tls, self.full_records = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), 0
        self.tls.load_cert_chain(write(self.scratch / "both.pem", own.pem + own.key_pem))
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.addCleanup(listener.shutdown, socket.SHUT_RDWR)
        accept_in_threads(listener, self.carry, [])

        a = self.node("a")
        tokens = [a.token(deny=[f"exec:{letter * 500}" for letter in "abcd"]) for _ in range(10)]
        b = self.node("b", max_lag="5s", url=f"postgresql://writ@127.0.0.1:"
                      f"{listener.getsockname()[1]}/{self.database}?sslmode=require")
        self.assertEqual(b.settled_verdict(tokens[-1]), "allow")
        self.assertGreater(self.full_records, 0)
