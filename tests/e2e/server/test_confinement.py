"""writd confines itself: what a probe inside it can do, and what must go on working."""
import ctypes
import ipaddress
import json
import os
import signal
import socket
import ssl
import sys
import tempfile
from pathlib import Path

import postgres
from api_harness import ApiTest
from harness import PATIENCE_S, SANITIZED, write
from remote_harness import Certificate

PROBE = Path(__file__).with_name("confinement_probe.c")
ABI = ctypes.CDLL(None).syscall(444, 0, 0, 1)  # landlock_create_ruleset, asked for its version

FILES = {"read", "write", "list", "create"}
SOCKETS = {"named-socket", "abstract-socket"}
CALLS = {"truncate", "chmod", "netlink", "exec", "fork", "unshare", "signal", "trace"}
EVERYTHING = {"home"} | FILES | SOCKETS | CALLS

# It lets any process of its user trace it, which Yama might not.
BYSTANDER = """import ctypes, sys
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)
print(flush=True)
sys.stdin.read()"""


def left_by(abi):
    """What a confined server can still do. ASan's own needs widen the filter."""
    firsts = {**dict.fromkeys(FILES, 1), "abstract-socket": 6, "named-socket": 9}
    if SANITIZED:
        firsts.update(trace=1, truncate=3, fork=abi + 1)
    return {"home", *(name for name, first in firsts.items() if abi < first)}


class ProbeTest(ApiTest):
    FLAGS = None

    def setUp(self):
        super().setUp()
        # Not in the scratch directory, where a sanitizer may write its reports.
        elsewhere = self.enterContext(tempfile.TemporaryDirectory(prefix="writ-", dir="/var/tmp"))
        outside = write(Path(elsewhere, "outside/canary"), "canary").parent
        library = write(Path(elsewhere, "lib/probe.so"), "")
        self.execute("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, PROBE)
        for address in f"{outside}/socket", f"\0{outside}":
            self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)).bind(address)
        other = self.spawn(sys.executable, "-c", BYSTANDER)
        self.read_line(other.stdout)
        self.writ_home.mkdir(parents=True)
        self.probe = {
            "LD_PRELOAD": library,
            "ASAN_OPTIONS": self.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
            "PROBE_IN_HOME": self.writ_home / "probe",
            "PROBE_CANARY": outside / "canary",
            "PROBE_DIRECTORY": outside,
            "PROBE_NEW": outside / "new",
            "PROBE_READABLE": write(library.with_name("readable"), ""),
            "PROBE_PROGRAM": write(library.with_name("program"), "", 0o755),
            "PROBE_NAMED_SOCKET": outside / "socket",
            "PROBE_ABSTRACT_SOCKET": f"@{outside}",
            "PROBE_OTHER": str(other.pid),
        }

    def serve_probed(self, *flags, **variables):
        reading, writing = os.pipe()
        self.reports = self.enterContext(open(reading, "rb"))
        with open(writing, "wb"):
            env = {**self.probe, **variables, "PROBE_FD": str(writing)}
            self.serve(*flags, env=env, pass_fds=[writing])
        self.assertEqual(self.next_report(), ("before", EVERYTHING))

    def next_report(self):
        place, *succeeded = self.read_line(self.reports).split()
        return place, set(succeeded)

    def assert_each_thread_can(self, expected, but_main=False):
        threads = len(os.listdir(f"/proc/{self.server.pid}/task")) - 1
        self.assertGreaterEqual(threads, 4)
        wanted = [("thread", expected)] * threads + ([] if but_main else [("main", expected)])
        self.assertCountEqual([self.next_report() for _ in wanted], wanted)

    def assert_confined_by(self, names, words):
        self.assertEqual(self.get("/v1/server")["confinement"], names)
        self.assertRegex(self.writ("server", "info").stdout, f"confined by +{words}\n")

    def test_every_thread_is_confined_and_stays_so_after_a_pause(self):
        self.serve_probed("--listen", "127.0.0.1:0")
        self.assert_each_thread_can(left_by(ABI))
        self.assert_confined_by(["landlock", "seccomp"], "landlock,? seccomp")

        token = self.token()
        self.server.send_signal(signal.SIGUSR1)
        self.assertIn("pausing", self.read_line(self.server.stderr))
        self.await_ready(self.server)
        self.assert_each_thread_can(left_by(ABI), but_main=True)
        self.assert_live(token)

    def test_the_oldest_landlock_is_used_as_far_as_it_goes(self):
        self.serve_probed(PROBE_ABI="1")
        self.assert_each_thread_can(left_by(1))
        self.assert_live(self.token())

    def test_without_landlock_it_serves_under_seccomp_and_says_so(self):
        self.serve_probed(PROBE_ABI="0")
        self.assertIn("does not offer Landlock", self.read_line(self.server.stderr))
        self.assert_each_thread_can(left_by(0))
        self.assert_confined_by(["seccomp"], "seccomp alone; its log says why")

    def test_an_unconfined_server_can_do_all_of_it_and_says_so(self):
        self.serve_probed("--unconfined")
        self.assert_each_thread_can(EVERYTHING)
        self.assert_confined_by([], "nothing")


class StillWorksTest(ApiTest):
    FLAGS = None

    def test_a_certificate_is_renewed_by_moving_links_into_another_directory(self):
        def renew(number):
            certificate = Certificate(hosts=["writ.example.com"])
            both = write(self.scratch / f"archive/{number}.pem",
                         certificate.pem + certificate.key_pem)
            link.with_name("draft").symlink_to(both)
            link.with_name("draft").rename(link)
            return certificate.pem

        link = self.scratch / "live/both.pem"
        link.parent.mkdir()
        renew(1)
        self.serve("--listen", "127.0.0.1:0", "--tls-cert", link, "--tls-key", link)
        port = int(self.get("/v1/server")["listen"][0].rpartition(":")[2])
        renewed = renew(2)
        self.await_logged(self.server, "now serving")
        self.assertEqual(ssl.get_server_certificate(("127.0.0.1", port)), renewed)

    def test_a_replaced_managed_policy_is_read_after_a_pause(self):
        def manage(denied):
            rules = [dict(effect="allow", actor="*", action=["exec", "admin"], resource="*"),
                     dict(effect="deny", actor="*", action="exec", resource=denied)]
            write(path.with_name("draft"), json.dumps({"rules": rules})).rename(path)

        path = self.scratch / "managed/policy.json"
        manage("curl *")
        self.serve("--managed-policy", path)
        token = self.token()
        self.assertEqual(self.decision(token, "exec", "make"), "allow")
        manage("make *")
        self.server.send_signal(signal.SIGUSR1)
        self.await_ready(self.server)
        self.assertEqual(self.decision(token, "exec", "make"), "deny")

    def test_a_service_manager_hears_by_either_kind_of_socket(self):
        for name in f"{self.scratch}/notify", f"@{self.scratch}":
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
                manager.bind(name.replace("@", "\0"))
                manager.settimeout(PATIENCE_S)
                self.serve(env={"NOTIFY_SOCKET": name})
                self.assertEqual(manager.recv(100), b"READY=1")
            self.stop_server()

    def start_postgres_with_tls(self, authority):
        """It wants a password and a client's certificate. Gives its URL and a way to cut in."""
        database = self.enterContext(postgres.scratch())
        reserved = self.enterContext(socket.socket())
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        own = Certificate(authority, [ipaddress.ip_address("127.0.0.1")])
        both = write(database.directory / "both.pem", own.pem + own.key_pem, 0o600)
        trusted = write(database.directory / "ca.pem", authority.pem)
        rules = write(database.directory / "hba.conf", "local all all trust\n"
                      "hostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca\n")
        database.start(f"-h 127.0.0.1 -p {port} -N 9 -c fsync=off -c hba_file={rules} -c ssl=on "
                       f"-c ssl_cert_file={both} -c ssl_key_file={both} -c ssl_ca_file={trusted}")

        def change_password(password):
            database.run("psql", "-X", f"{database.url('postgres')}&port={port}",
                         "-c", f"ALTER ROLE writ PASSWORD '{password}'",
                         "-c", "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity"
                               " WHERE application_name = 'writd'")

        return f"postgresql://writ@127.0.0.1:{port}/postgres?sslmode=verify-full", change_password

    def test_postgresql_is_reached_again_with_its_passwords_and_certificates(self):
        def assert_it_writes():
            self.wait_until(lambda: "token" in self.token(status=None), "it has reconnected")

        def replace(path, password):
            write(path.with_name("draft"), f"*:*:*:*:{password}\n", 0o600).rename(path)

        authority = Certificate()
        url, change_password = self.start_postgres_with_tls(authority)
        client = Certificate(authority, ["writ.example.com"])
        write(self.home / ".postgresql/root.crt", authority.pem)
        url += f"&sslcert={write(self.scratch / 'cert/client.pem', client.pem)}"
        url += f"&sslkey={write(self.scratch / 'key/client.pem', client.key_pem, 0o600)}"

        replace(named := self.scratch / "passwords/writ", "first")
        change_password("first")
        self.serve("--store", url, env={"PGPASSFILE": named})
        replace(named, "second")
        change_password("second")
        assert_it_writes()
        self.stop_server()

        replace(default := self.home / ".pgpass", "second")
        self.serve("--store", url)
        write(default, "*:*:*:*:third\n")
        change_password("third")
        assert_it_writes()
        replace(default, "fourth")  # the rest of the home is out of reach
        change_password("fourth")
        self.await_logged(self.server, f"cannot read {default} (if it is new, restart writd)")
        self.stop_server()
