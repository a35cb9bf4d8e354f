"""What is not granted stays out of reach, and a run follows changes of its rights."""
import os
import re
import select
import signal
import socket

from harness import PATIENCE_S
from net_harness import MACHINE, NAMESERVER, SITE, NetTest, echo
from processes import descendants

HOST = "net:files.example.com"
FETCH = "curl -sS http://files.example.com/hello"

# Each line of input is "HOST PORT" to connect, or empty to use the last connection again.
CALLER = """
print("ready")
for line in sys.stdin:
    try:
        if line.split():
            s = socket.create_connection(line.split())
        s.sendall(b"echo")
        print(s.recv(4).decode() or "closed")
    except OSError as error:
        print(type(error).__name__)"""


class CallerTest(NetTest):
    def caller(self, token, *flags):
        return self.start(token, self.python(CALLER), "--report", str(self.report_file), *flags)

    def call(self, process, line=""):
        self.tell(process, line)
        return self.read_line(process.stdout)


class GuardsTest(CallerTest):
    def test_a_denied_name_is_reported_with_its_remedy_and_never_looked_up(self):
        self.serve_http()
        token = self.worker()
        result = self.reported(token, f"{FETCH}; {FETCH}", status=6)
        remedy = f"writ token grant {self.token_id} {HOST}"
        self.assertEqual(result.stderr.count(remedy), 1, result.stderr)
        (denial,) = self.report()["denials"]
        self.assertEqual((denial["action"], denial["resource"]), ("net", "files.example.com"))
        self.assertEqual(list(self.counts("denied")), ["files.example.com"])
        self.assertEqual((self.queries, self.requests), ([], []))

        self.writ(*remedy.split()[1:])
        self.sh(token, "getent hosts files.example.com")
        self.assertEqual(self.queries, [])
        self.assertEqual(self.sh(token, FETCH).stdout, "hello\n")

    def test_a_right_covers_its_port_and_its_name_alone(self):
        self.serve(7, echo)
        self.serve(8, echo)
        run = self.caller(
            self.worker("net:*.example.com:7", flags=["--deny", "net:other.example.com"])
        )
        for target, result in [
            ("files.example.com 7", "echo"),
            ("files.example.com 8", "PermissionError"),
            ("other.example.com 7", "gaierror"),
            (f"{SITE} 7", "PermissionError"),
        ]:
            self.assertEqual(self.call(run, target), result, target)
        self.finish(run)
        denied = ["files.example.com:8", "other.example.com", f"{SITE}:7"]
        self.assertEqual([denial["resource"] for denial in self.report()["denials"]], denied)

    def test_no_datagram_leaves(self):
        inbox = socket.socket(type=socket.SOCK_DGRAM)
        inbox.bind((SITE, 7))
        line = self.python(
            f"""
for address in ("{SITE}", 7), ("{NAMESERVER}", 53):
    s = socket.socket(type=socket.SOCK_DGRAM)
    if s.connect_ex(address) == 0:
        s.send(bytes(12) + b"\\4leak\\0\\0\\1\\0\\1")"""
        )
        self.sh(self.worker("net:*", f"net:{NAMESERVER}"), line)
        self.assertEqual((select.select([inbox], [], [], 0)[0], self.queries), ([], []))
        self.execute("sh", "-c", line)
        self.assertIn(b"leak", inbox.recv(100))
        self.wait_until(lambda: self.queries == ["leak"], "the resolver has heard it")

    def test_the_server_name_and_the_host_header_must_be_the_granted_one(self):
        self.serve_https()
        self.serve_http()
        token = self.worker(HOST)
        for scheme, words in ("https", "TLS server name is"), ("http", "HTTP request is for"):
            line = f"curl -sS --connect-to ::files.example.com: {scheme}://%s.example.com/hello"
            result = self.reported(token, line % "other", status=None)
            self.assertEqual((result.stdout, self.requests), ("", []))
            self.assertIn(f"{words} other.example.com", result.stderr)
            self.assertEqual(len(self.report()["denials"]), 1)
            self.assertEqual(self.sh(token, line % "files").stdout, "hello\n")
            self.requests.clear()

    def test_so_must_they_in_the_odd_forms_that_servers_accept(self):
        self.serve_https()
        self.serve_http()
        line = self.python(
            """
import ssl
host = sys.argv[1] + ".example.com"
def answered(port, *pieces):
    with socket.create_connection(("files.example.com", port)) as s:
        try:
            for piece in pieces:
                s.sendall(piece)
            return s.recv(1) in (b"\\x16", b"H")
        except OSError:
            return False
hello = ssl.MemoryBIO()
try:
    ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), hello, False, host).do_handshake()
except ssl.SSLWantReadError:
    print(answered(443, b"\\x16\\3\\0\\0\\0", hello.read()))
for start in b"PROPFIND /hello", b"GET\\t/hello":
    print(answered(80, start, b" HTTP/1.1\\r\\nHost: %s\\r\\n\\r\\n" % host.encode()))"""
        )
        token = self.worker(HOST)
        self.assertEqual(self.sh(token, f"{line} files").stdout.split(), ["True"] * 3)
        self.assertEqual(self.sh(token, f"{line} other").stdout.split(), ["False"] * 3)

    def test_a_wildcard_does_not_reach_the_hosts_own_public_address(self):
        self.serve(7, echo, "0.0.0.0")
        self.cover("/etc/hosts", f"{MACHINE} own.example.com\n")
        for rights in ["net:*"], ["net:*", f"net:{MACHINE}:7"]:
            run = self.caller(self.worker(*rights))
            self.assertEqual(self.call(run, f"{SITE} 7"), "echo")
            for host in MACHINE, "own.example.com":
                self.assertEqual(self.call(run, f"{host} 7") == "echo", len(rights) > 1, host)
            self.assertEqual(f" net:{MACHINE}:7" in self.finish(run).stderr, len(rights) == 1)

    def test_a_network_socket_is_no_standard_stream(self):
        self.serve(7, lambda connection: connection.sendall(b"hello"))
        token, theirs = self.worker(), socket.create_connection((SITE, 7))
        self.assertIn("network socket", self.sh(token, "cat", stdin=theirs, status=125).stderr)
        piped = self.execute("sh", "-c", "cat | writ run -- cat", token=token, stdin=theirs)
        self.assertEqual(piped.stdout, "hello")
        self.sh(token, "true", stdin=socket.socketpair()[0])

    def test_localhost_reaches_one_port_of_the_host_unless_it_is_served_inside(self):
        self.serve(5432, echo, "127.0.0.1")
        self.serve(5433, echo, "127.0.0.1")
        run = self.caller(self.worker("net:localhost:5432", "net:localhost:5434"))
        for target, result in [
            ("localhost 5432", "echo"),
            ("127.0.0.1 5432", "echo"),
            ("localhost 5433", "ConnectionRefusedError"),
            ("localhost 5434", "ConnectionRefusedError"),
        ]:
            self.assertEqual(self.call(run, target), result, target)
        self.finish(run)
        line = self.python(
            """
server = socket.create_server(("127.0.0.1", 5432))
client = socket.create_connection(("localhost", 5432))
server.accept()[0].sendall(b"inside")
print(client.recv(6).decode())"""
        )
        self.assertEqual(self.sh(self.worker("net:localhost"), line).stdout, "inside\n")

    def test_a_port_that_only_the_host_serves_is_named_once_with_its_remedy(self):
        visits = []
        self.serve(5432, lambda *given: (visits.append(1), echo(*given)), "127.0.0.1")
        run = self.caller(self.worker())
        for host in "localhost", "127.0.0.1", "localhost":
            self.assertEqual(self.call(run, f"{host} 5432"), "ConnectionRefusedError")
        self.assertEqual(visits, [])
        remedy = f"writ token grant {self.token_id} net:localhost:5432"
        self.writ(*remedy.split()[1:])
        self.wait_until(lambda: self.call(run, "localhost 5432") == "echo", "the grant applies")
        self.assertEqual(self.finish(run).stderr.count(remedy), 1)
        (denial,) = self.report()["denials"]
        self.assertEqual((denial["action"], denial["resource"]), ("net", "localhost:5432"))

    def test_a_port_that_the_host_serves_on_every_address_is_named_too(self):
        self.listen(socket.AF_INET, ("0.0.0.0", 6379))
        self.listen(socket.AF_INET6, ("::", 6380))
        self.listen(socket.AF_INET, (MACHINE, 6381))
        run = self.caller(self.worker())
        for port in 6379, 6380, 6381:
            self.assertEqual(self.call(run, f"127.0.0.1 {port}"), "ConnectionRefusedError")
        self.finish(run)
        self.assertEqual(list(self.counts("denied")), ["localhost:6379", "localhost:6380"])

    def test_the_sandboxes_own_use_of_its_loopback_is_quiet(self):
        self.serve(5432, echo, "127.0.0.1")
        self.serve(5433, echo, "127.0.0.1")
        line = self.python(
            """
for _ in range(20):
    assert socket.socket().connect_ex(("127.0.0.1", 3000))
socket.socket(type=socket.SOCK_DGRAM).connect(("127.0.0.1", 5433))
server = socket.create_server(("127.0.0.1", 5432))
socket.create_connection(("localhost", 5432))"""
        )
        self.assertEqual(self.reported(self.worker(), line).stderr, "")
        self.assertEqual((self.report()["denials"], self.report()["hosts"]), ([], []))

    def test_runs_that_share_a_loopback_keep_their_own_rights(self):
        self.serve(7, echo)
        lead = self.worker("net:*.example.com", "delegate:*")
        first = self.caller(self.worker(HOST, token=lead))
        (listed,) = self.writ_json("ps")["runs"]
        second = self.caller(
            self.worker("net:other.example.com", token=lead), "--join", listed["id"]
        )
        for run, own, others in (first, "files", "other"), (second, "other", "files"):
            self.assertEqual(self.call(run, f"{own}.example.com 7"), "echo")
            self.assertEqual(self.call(run, f"{others}.example.com 7"), "gaierror")
        self.finish(first)
        self.assertEqual(self.call(second, "other.example.com 7"), "echo")
        self.finish(second)


class ChangesTest(CallerTest):
    def test_a_grant_takes_effect_in_a_live_run(self):
        self.serve(7, echo)
        run = self.caller(self.worker())
        self.assertEqual(self.call(run, "files.example.com 7"), "gaierror")
        self.writ("token", "grant", self.token_id, HOST)
        self.wait_until(lambda: self.call(run, "files.example.com 7") == "echo", "it connects")
        self.finish(run)

    def test_a_connection_that_loses_its_right_is_cut(self):
        self.serve(7, echo)
        self.serve(8, echo)
        run = self.caller(self.worker(HOST))
        for port, denied in (7, "files.example.com:7"), (8, SITE):
            self.assertEqual(self.call(run, f"files.example.com {port}"), "echo")
            self.add_rules({"effect": "deny", "actor": "*", "action": "net", "resource": "a.test"})
            self.assertEqual(self.call(run), "echo")
            self.add_rules({"effect": "deny", "actor": "*", "action": "net", "resource": denied})
            self.wait_until(lambda: self.call(run) != "echo", "the connection is cut")
            self.assertNotEqual(self.call(run, f"files.example.com {port}"), "echo")
        self.assertIn("cut a connection", self.finish(run).stderr)

    def test_nothing_passes_on_a_connection_that_lost_its_right_while_it_was_being_made(self):
        self.env["https_proxy"] = "http://127.0.0.1:3128"
        proxy = socket.create_server(("127.0.0.1", 3128))
        proxy.settimeout(PATIENCE_S)
        run = self.caller(self.worker("net:*"))
        self.tell(run, f"{SITE} 7")
        tunnel = proxy.accept()[0]
        self.assertIn(b"CONNECT", tunnel.recv(1000))
        self.add_rules({"effect": "deny", "actor": "*", "action": "net", "resource": SITE})
        self.writ("token", "grant", self.token_id, "listen:3000")
        port = int(self.read_line(run.stderr).rpartition(":")[2])
        with self.assertRaises(ConnectionResetError):  # so egress has heard of both changes
            socket.create_connection(("127.0.0.1", port), PATIENCE_S).recv(1)
        tunnel.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        self.assertEqual(tunnel.recv(4), b"")
        self.assertIn("cut a connection", self.finish(run).stderr)

    def test_a_flood_of_refusals_does_not_make_egress_wait_for_a_busy_supervisor(self):
        run = self.caller(self.worker(HOST))
        self.assertEqual(self.call(run, "other.example.com 7"), "gaierror")
        supervisor = descendants(run.pid)[0]
        os.kill(supervisor, signal.SIGSTOP)
        try:
            for _ in range(400):
                self.assertEqual(self.call(run, "other.example.com 7"), "gaierror")
        finally:
            os.kill(supervisor, signal.SIGCONT)
        self.finish(run)

    def test_nothing_outlives_a_revoked_run_or_a_killed_supervisor(self):
        self.serve(7, echo)
        for revoke in True, False:
            run = self.caller(self.worker(HOST))
            self.assertEqual(self.call(run, "files.example.com 7"), "echo")
            pids = descendants(run.pid)
            handles = [os.pidfd_open(pid) for pid in pids]
            if revoke:
                self.writ("token", "revoke", self.token_id)
            else:
                os.kill(pids[0], 9)
            self.finish(run, 124)
            for handle in handles:
                self.assertTrue(select.select([handle], [], [], PATIENCE_S)[0])

    def test_no_connection_is_made_once_egress_has_died(self):
        self.serve(7, echo)
        run = self.caller(self.worker(f"net:{SITE}:7"))
        self.assertEqual(self.call(run, f"{SITE} 7"), "echo")
        os.kill(next(pid for pid in descendants(run.pid)
                     if open(f"/proc/{pid}/comm").read() == "egress\n"), signal.SIGKILL)
        self.assertIn("can make no more connections", self.read_line(run.stderr))
        self.assertEqual(self.call(run, f"{SITE} 7"), "OSError")
        self.finish(run)

    def test_a_run_that_uses_no_network_has_no_process_for_it(self):
        run = self.start(self.worker(HOST), "id > /dev/null; echo ready; read x")
        names = [open(f"/proc/{pid}/comm").read() for pid in descendants(run.pid)]
        self.assertNotIn("egress\n", names)
        self.finish(run, input="\n")


class AsksTest(CallerTest):
    def asking(self, *flags):
        self.serve(7, echo)
        return self.caller(self.worker(flags=["--ask", HOST]), *flags)

    def pending(self, run):
        """Starts a call, and gives the id of the approval that holds it."""
        self.tell(run, "files.example.com 7")
        while not (found := re.search(r"approve (\w+)", self.read_line(run.stderr))):
            pass
        return found[1]

    def answer(self, approval, verb, **body):
        self.api("POST", f"/v1/approvals/{approval}/{verb}", self.admin_token(), body)

    def test_an_ask_holds_the_connection_until_it_is_answered(self):
        run = self.asking()
        approval = self.pending(run)
        self.assertEqual(self.queries, [])
        self.answer(approval, "approve", scope="once")
        self.assertEqual(self.read_line(run.stdout), "echo")
        self.add_rules({"effect": "deny", "actor": "*", "action": "net", "resource": "a.test"})
        self.assertEqual(self.call(run), "echo")

        self.answer(self.pending(run), "deny", reason="not now")
        self.assertEqual(self.read_line(run.stdout), "ConnectionResetError")

        self.answer(self.pending(run), "approve", scope="token")
        self.assertEqual(self.read_line(run.stdout), "echo")
        self.assertEqual(self.call(run, "files.example.com 7"), "echo")
        self.finish(run)
        counts = dict(connected=3, denied=1, asked=3, failed_to_connect=0)
        self.assertEqual(self.report()["hosts"], [{"host": "files.example.com:7", **counts}])
        self.assertIn("not now", self.report()["denials"][0]["reason"])

    def test_no_ask_refuses_at_once(self):
        run = self.asking("--no-ask")
        self.assertNotEqual(self.call(run, "files.example.com 7"), "echo")
        self.assertIn("needs approval", self.finish(run).stderr)

    def test_an_ask_ends_with_its_time_limit_or_its_run(self):
        run = self.asking("--ask-timeout", "1s")
        self.assertEqual(self.call(run, "files.example.com 7"), "ConnectionResetError")
        self.finish(run)
        line = self.python(
            's = socket.create_connection(("files.example.com", 7)); print("ready"); input()'
        )
        run = self.start(self.worker(flags=["--unlisted", "ask"]), line)
        self.assertIn("waits for approval", self.read_line(run.stderr))
        self.assertIn("gave up", self.finish(run, input="\n").stderr)
        self.assertEqual((self.writ_json("approvals", "list")["approvals"], self.queries), ([], []))


class PortsTest(NetTest):
    SERVER = """
server = socket.create_server(("127.0.0.1", 3000))
print("ready")
while True:
    with server.accept()[0] as s:
        s.sendall(sys.argv[1].encode() + s.makefile("rb").read())"""

    def published(self, run):
        line = self.read_line(run.stderr)
        return int(re.fullmatch(r"writ: port 3000 is published at 127\.0\.0\.1:(\d+)", line)[1])

    def visit(self, port):
        with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as connection:
            connection.sendall(b"!")
            connection.shutdown(socket.SHUT_WR)
            return connection.makefile().read()

    def is_closed(self, port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) != 0

    def test_ten_workers_each_serve_on_3000(self):
        token, line = self.worker("listen:3000"), self.python(self.SERVER)
        ports = [self.published(self.start(token, f"{line} {i}")) for i in range(10)]
        self.assertEqual([self.visit(port) for port in ports], [f"{i}!" for i in range(10)])
        self.assertTrue(self.is_closed(3000))
        with socket.socket() as probe:
            self.assertNotEqual(probe.connect_ex((SITE, ports[0])), 0)
        self.writ("token", "revoke", self.token_id)
        self.assertTrue(all(self.is_closed(port) for port in ports))

    def test_a_detached_run_reports_its_port(self):
        self.reported(self.worker("listen:3000"), self.python(self.SERVER) + " up", "--detach")
        (entry,) = self.report()["ports"]
        self.assertEqual(entry["port"], 3000)
        self.wait_until(lambda: "ready" in open(self.report()["log"]).read(), "it serves")
        self.assertEqual(self.visit(entry["host_port"]), "up!")
        self.assertEqual(self.writ_json("ps")["runs"][0]["ports"], [entry])
        self.stop_server()
        for flags in [], ["--tree"]:
            self.assertRegex(self.writ("ps", *flags).stdout,
                             f"PORTS +COMMAND\n.* 3000->127.0.0.1:{entry['host_port']} ")
        self.writ("token", "revoke", self.token_id)

    def test_a_port_follows_a_grant_and_the_policy(self):
        run = self.start(self.worker(), self.python(self.SERVER) + " up")
        self.writ("token", "grant", self.token_id, "listen:3000")
        port = self.published(run)
        self.assertEqual(self.visit(port), "up!")
        self.wait_until(lambda: f"3000->127.0.0.1:{port}" in self.writ("ps").stdout, "ps has it")
        self.add_rules({"effect": "deny", "actor": "*", "action": "listen", "resource": "*"})
        self.wait_until(lambda: self.is_closed(port), "the port is closed")
        self.wait_until(lambda: "PORTS" not in self.writ("ps").stdout, "ps has dropped it")
        self.assertIsNone(run.poll())
