"""A revocation ends a run while other clients hold on to whatever they can."""
import http.client
import json
import os
import resource
import select
import signal
from pathlib import Path

from api_harness import ApiTest
from crowds import (MIB, MORE_THAN_A_SOCKET_HOLDS, SLOW_HEAD, Crowd, allow_all_files, request,
                    stalled)
from harness import PATIENCE_S, WritTest

CHECK = b'{"action":"exec","resource":"true"}'


def reply_to(client):
    client.settimeout(PATIENCE_S)
    with http.client.HTTPResponse(client) as response:
        response.begin()
        return response.status, json.load(response)


class CrowdTest(ApiTest):
    """No timeout comes to the server's aid."""

    FLAGS = None
    make_repo = WritTest.make_repo

    def serve_with(self, files=None, processors=None):
        def restrict():
            if files:
                resource.setrlimit(resource.RLIMIT_NOFILE, files)
            if processors:
                os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:processors])

        self.serve("--listen", "127.0.0.1:0", "--request-timeout", "1h", "--lease", "1h",
                   preexec_fn=restrict)
        port = int(self.get("/v1/server")["listen"][0].rpartition(":")[2])
        self.local = self.enterContext(Crowd(str(self.socket_path)))
        self.network = self.enterContext(Crowd(("127.0.0.1", port)))

    def need_files(self, count):
        if allow_all_files() < count:
            self.skipTest(f"this account may not open {count:,} files")

    def start_run(self):
        return self.start(self.mint("victim"), "echo ready; sleep 600")

    def assert_revocation_ends(self, run):
        """The reply waits only so long for the run, so on a busy machine its status may be 1."""
        reply = self.writ_json("token", "revoke", "--actor", "victim", status=None)
        self.assertEqual(len(reply["runs_ended"] + reply["runs_unanswered"]), 1)
        self.finish(run, 124)


class WithRoom(CrowdTest):
    def assert_harmless(self, *crowds, run=None):
        self.assert_revocation_ends(run or self.start_run())
        for crowd in crowds:
            self.assertEqual(crowd.held(), len(crowd.clients))

    def test_ten_thousand_connections_under_the_usual_soft_limit(self):
        self.need_files(12000)
        self.serve_with(files=(1024, 12000))
        run = self.start_run()
        self.local.add(5000)
        self.network.add(5000, SLOW_HEAD)
        self.assert_harmless(self.local, self.network, run=run)
        self.local.clients[0].sendall(request("GET", "/healthz"))
        self.network.clients[0].sendall(b"\r\n\r\n")
        for crowd in self.local, self.network:
            self.assertEqual(reply_to(crowd.clients[0])[0], 200)

    def test_slow_oversized_and_deaf_clients(self):
        self.serve_with()
        bearer = self.token()["token"]
        for crowd in self.local, self.network:
            crowd.add(16, stalled(bearer, 100, 10))
            crowd.add(16, stalled(bearer, MIB, MIB - 1))
            crowd.add(16, stalled(None, 16 * MIB, 2 * MIB))
            crowd.add(16, MORE_THAN_A_SOCKET_HOLDS)
        self.assert_harmless(self.local, self.network)

    def test_event_streams_that_are_never_read(self):
        self.serve_with()
        talker = self.token()
        for _ in range(100):
            self.as_run(self.admit(talker, shell="echo " + "x" * 4000), "finish",
                        report={"outcome": "y" * 4000})
        events = request("GET", "/v1/events?after=0", self.admin_token())
        self.local.add(128, events)
        self.wait_until(lambda: self.local.answered() == 128, "each stream has begun")
        self.assert_problem(self.get("/v1/events", status=503), "unreachable", "128")
        self.assert_harmless(self.local)

    def test_large_bodies_that_fill_their_memory(self):
        self.serve_with()
        token, large = self.token(allow=["secret:*"]), CHECK.ljust(MIB)
        run = self.admit(token)

        def status_of(method, path, bearer, body):
            return self.exchange(self.connect(), method, path, bearer, body)[0].status

        self.local.add(300, stalled(None, MIB, MIB - 1))
        self.assertEqual(status_of("POST", "/v1/check", token["token"], large), 200)

        self.local.add(8, stalled(token["token"], 32 * MIB, 32 * MIB - 1, path="/v1/broker/s/"))
        self.wait_until(lambda: status_of("POST", "/v1/check", token["token"], large) == 503,
                        "the stalled bodies have arrived")
        self.assertEqual(status_of("POST", "/v1/check", token["token"], CHECK), 200)
        policy = json.dumps(self.get("/v1/policy")).encode().ljust(MIB)
        self.assertEqual(status_of("PUT", "/v1/policy", self.admin_token(), policy), 200)
        self.assertEqual(
            status_of("POST", f"/v1/runs/{run['id']}/finish", run["lease"], b"{}".ljust(MIB)), 200)
        self.assert_harmless(self.local)

    def test_a_burst_as_large_as_the_librarys_batch_of_events(self):
        self.serve_with(processors=1)
        health = request("GET", "/healthz")
        for size in 127, 128, 256:
            clients = self.local.add(size, health)
            for client in clients:
                reply_to(client)
            self.server.send_signal(signal.SIGSTOP)
            os.waitpid(self.server.pid, os.WUNTRACED)
            for client in clients:
                client.sendall(health)
            self.server.send_signal(signal.SIGCONT)
            self.assertEqual({reply_to(client)[0] for client in clients}, {200})


class WithoutRoom(CrowdTest):
    """256 descriptors make room for 128 connections."""

    def setUp(self):
        super().setUp()
        self.serve_with(files=(256, 256), processors=2)

    def assert_full(self, crowd):
        self.wait_until(lambda: crowd.held() <= 128, "the server has turned some out")
        self.assertGreater(crowd.held(), 64)
        self.assertLess(len(list(Path(f"/proc/{self.server.pid}/fd").iterdir())), 256)

    def test_the_longest_idle_make_room(self):
        run = self.start_run()
        self.local.add(600)
        self.assert_full(self.local)
        self.assert_revocation_ends(run)
        self.assert_revocation_ends(self.start_run())
        self.assert_full(self.local)

    def test_the_network_does_not_crowd_out_the_socket(self):
        run = self.start_run()
        idle = self.local.add(20)
        self.network.add(600, SLOW_HEAD)
        self.assert_full(self.network)
        self.assert_revocation_ends(run)
        self.assert_full(self.network)
        for client in idle:
            client.sendall(request("GET", "/healthz"))
            self.assertEqual(reply_to(client)[0], 200)

    def test_long_polls_have_an_eighth_of_the_room(self):
        run = self.start_run()
        self.local.add(17, request("GET", "/v1/approvals?wait=true", self.token()["token"]))
        refused = select.select(self.local.clients, [], [], PATIENCE_S)[0][0]
        self.assert_problem(reply_to(refused)[1], "unreachable", "limit of 16")
        self.assert_revocation_ends(run)

    def test_waiting_leases_leave_room_for_a_revocation(self):
        run, other = self.start_run(), self.admit(self.token())
        wait = json.dumps({"version": other["version"], "wait": True}).encode()
        self.local.add(300, request("POST", f"/v1/runs/{other['id']}/lease", other["lease"], wait))
        self.wait_until(lambda: 300 - self.local.answered() <= 112, "the excess is refused")
        self.assert_revocation_ends(run)
        self.assertGreater(300 - self.local.answered(), 64)
