"""Real clients, with no proxy variable, reach granted hosts."""
import hashlib
import io
import json
import os
import queue
import shutil
import socket
import tarfile
import time

from harness import PATIENCE_S, write
from net_harness import NAMESERVER, SITE, NetTest, echo, mount_over

HOST = "net:files.example.com"
URL = "https://files.example.com"


class ClientsTest(NetTest):
    def needs(self, program):
        if not shutil.which(program):
            self.skipTest(f"{program} is not installed")

    def test_curl_git_python_and_node(self):
        self.needs("curl")
        self.needs("node")
        self.serve_https()
        self.serve_http()
        self.git("clone", "-q", "--bare", self.repo, self.site / "project.git")
        self.git("update-server-info", cwd=self.site / "project.git")
        token = self.worker(HOST)
        for line, output in [
            (f"curl -sS {URL}/hello", "hello\n"),
            ("curl -sS4 http://FILES.example.com./hello", "hello\n"),
            (f"git clone -q {URL}/project.git /tmp/copy && cat /tmp/copy/README.md", "readme\n"),
            (
                "python3 -c 'import urllib.request as u; "
                f'print(u.urlopen("{URL}/hello").read().decode().strip())\'',
                "hello\n",
            ),
            (
                f"node -e 'fetch(\"{URL}/hello\").then(r => r.text()).then(console.log)'",
                "hello\n\n",
            ),
            (
                'node -e \'dns.resolve4("files.example.com", (e, [host]) => http.get('
                '{host, path: "/hello", headers: {host: "files.example.com"}}, '
                "r => r.pipe(process.stdout)))'",
                "hello\n",
            ),
        ]:
            with self.subTest(line):
                result = self.reported(token, line)
                self.assertEqual((result.stdout, result.stderr), (output, ""))
                self.assertEqual(self.report()["denials"], [])
                self.assertEqual(len(self.counts("connected")), 1)

    def test_npm_install(self):
        self.needs("npm")
        self.serve_https()
        package = {"name": "greeting", "version": "1.0.0"}
        with tarfile.open(self.site / "greeting.tgz", "w:gz") as archive:
            for name, text in ("package.json", json.dumps(package)), ("index.js", "// hello\n"):
                entry = tarfile.TarInfo(f"package/{name}")
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))
        release = {**package, "dist": {"tarball": f"{URL}/greeting.tgz"}}
        listing = {**package, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}
        write(self.site / "greeting", json.dumps(listing))
        write(self.repo / "package.json", "{}")
        # The machine's own settings may name other authorities.
        flags = f"--registry {URL} --globalconfig /dev/null --fetch-retries 0"
        flags += " --no-audit --no-update-notifier"
        self.sh(self.worker(f"{HOST}:443"), f"npm install {flags} greeting")
        self.assertEqual((self.repo / "node_modules/greeting/index.js").read_text(), "// hello\n")

    def test_an_authority_file_gives_its_certificates_and_nothing_else(self):
        certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
        key = certificate.replace("CERTIFICATE", "PRIVATE KEY")
        (self.repo / "ca.pem").symlink_to(
            write(self.scratch / "mixed", f"canary\n{certificate}{key}")
        )
        self.env.update(SSL_CERT_FILE="ca.pem", PIP_CERT=str(write(self.scratch / "key", key)))
        line = 'cat "$SSL_CERT_FILE"; echo "$PIP_CERT"'
        self.assertEqual(self.sh(self.worker(), line).stdout, certificate + "\n")
        self.sh(self.worker(flags=["--deny", "env:SSL_*"]), "printenv SSL_CERT_FILE", status=1)

    def test_a_resolver_file_that_is_a_link_out_of_the_system_directories(self):
        real = write(self.scratch / "run/stub.conf", f"nameserver {NAMESERVER}\n")
        etc = self.scratch / "linked"
        for name in "hosts", "nsswitch.conf":
            write(etc / name, open(f"/etc/{name}").read())
        (etc / "resolv.conf").symlink_to(f"..{real}")
        mount_over("/etc", etc)
        self.serve_http()
        self.assertEqual(
            self.sh(self.worker(HOST), "curl -sS files.example.com/hello").stdout, "hello\n"
        )

    def test_a_server_that_speaks_first_and_a_client_that_closes_its_half(self):
        def talk(connection):
            connection.sendall(b"SSH-2.0-test\r\n")
            heard = connection.makefile("rb").read()
            time.sleep(1.2)  # long enough for the relay to count as idle
            connection.sendall(heard.upper())

        self.serve(22, talk)
        line = self.python(
            """
s = socket.create_connection(("files.example.com", 22))
print(s.recv(100))
s.sendall(b"goodbye")
s.shutdown(socket.SHUT_WR)
print(s.makefile().read())"""
        )
        output = self.sh(self.worker(f"{HOST}:22"), line).stdout
        self.assertEqual(output, "b'SSH-2.0-test\\r\\n'\nGOODBYE\n")

    def test_large_transfers_stream_both_ways_on_many_connections(self):
        self.serve(7, echo)
        line = self.python(
            """
import concurrent.futures, os, threading
def exchange(size):
    data = b"." + os.urandom(size)
    with socket.create_connection(("files.example.com", 7)) as s:
        threading.Thread(target=lambda: (s.sendall(data), s.shutdown(socket.SHUT_WR))).start()
        return s.makefile("rb").read() == data
with concurrent.futures.ThreadPoolExecutor(20) as pool:
    print(sum(pool.map(exchange, [40 << 20] + [100000] * 59)))"""
        )
        self.assertEqual(self.reported(self.worker(HOST), line).stdout, "60\n")
        self.assertEqual(self.counts("connected"), {"files.example.com:7": 60})

    def test_what_a_command_sends_just_before_it_ends_arrives(self):
        heard = queue.Queue()
        self.serve(9, lambda c: heard.put(hashlib.sha256(c.makefile("rb").read()).digest()))
        data = b"." + os.urandom(1 << 20)
        (self.repo / "data").write_bytes(data)
        self.sh(self.worker(HOST), "bash -c 'cat data > /dev/tcp/files.example.com/9'")
        self.assertEqual(heard.get(timeout=PATIENCE_S), hashlib.sha256(data).digest())

    def test_literal_addresses_names_in_the_hosts_file_and_both_families(self):
        self.serve(7, echo)
        line = self.python(
            f"""
literals = [(socket.AF_INET, "{SITE}"), (socket.AF_INET6, "::ffff:{SITE}")]
for family, host in literals[: int(sys.argv[1])] + [(socket.AF_INET, "listed.example.com")]:
    s = socket.socket(family)
    s.connect((host, 7))
    s.sendall(b"x")
    print(s.recv(1), s.connect_ex((host, 7)))"""
        )
        families = 1 + socket.has_dualstack_ipv6()
        token = self.worker(f"net:{SITE}:7", "net:listed.example.com")
        self.assertEqual(
            self.reported(token, f"{line} {families}").stdout, "b'x' 106\n" * (families + 1)
        )
        self.assertEqual(
            self.counts("connected"), {f"{SITE}:7": families, "listed.example.com:7": 1}
        )

    def test_a_host_that_cannot_be_reached_is_a_reset_and_says_why(self):
        line = self.python("socket.create_connection((sys.argv[1], 7)).recv(1)")
        token = self.worker("net:*.example.com")
        for host, why in ("files", "Connection refused"), ("absent", "cannot resolve absent"):
            result = self.reported(token, f"{line} {host}.example.com", status=1)
            self.assertIn("ConnectionResetError", result.stderr)
            self.assertRegex(result.stderr, f"writ: .*{why}")
            self.assertEqual(self.report()["denials"], [])

    def test_an_upstream_proxy_is_the_supervisors_own(self):
        heads = []

        def proxy(connection):
            stream = connection.makefile("rb", 0)
            heads.append(b"".join(iter(stream.readline, b"\r\n")).decode())
            status = b"403 Not here" if "blocked" in heads[-1] else b"200 OK"
            connection.sendall(b"HTTP/1.1 " + status + b"\r\n\r\nproxy\n")

        self.serve(3128, proxy, "127.0.0.1")
        self.serve(7, lambda connection: connection.sendall(b"direct\n"))
        self.env.update(
            HTTPS_PROXY="http://me:p%40ss@127.0.0.1:3128/", no_proxy="a.test, .other.example.com"
        )
        token = self.worker("net:*.example.com", "delegate:*")

        def read(host):
            return f"bash -c 'cat < /dev/tcp/{host}.example.com/7'"

        self.assertEqual(
            self.sh(token, f"{read('remote')}; {read('other')}").stdout, "proxy\ndirect\n"
        )
        self.assertEqual(
            heads,
            [
                "CONNECT remote.example.com:7 HTTP/1.1\r\nHost: remote.example.com:7\r\n"
                "Proxy-Authorization: Basic bWU6cEBzcw==\r\n"
            ],
        )
        refusal = self.sh(token, read("blocked"), status=1).stderr
        self.assertIn("403 Not here", refusal)
        self.assertNotIn("p%40ss", refusal)

        secret = write(self.scratch / "secret", "canary")
        nested = f"no_proxy='*' SSL_CERT_FILE={secret} writ run --as child --allow {HOST} --"
        line = f"{nested} {read('files')}; {nested} test ! -e /run/writ/authorities"
        self.assertEqual(self.sh(token, line).stdout, "proxy\n")


class BubblewrapTest(NetTest):
    BACKEND = "bubblewrap"

    def test_granted_and_denied_hosts(self):
        if not shutil.which("bwrap"):
            self.skipTest("bubblewrap is not installed")
        self.serve_https()
        line = f"curl -sS {URL}/hello https://other.example.com/hello"
        self.assertEqual(self.reported(self.worker(HOST), line, status=6).stdout, "hello\n")
        self.assertEqual(self.counts("denied"), {"other.example.com": 1})
