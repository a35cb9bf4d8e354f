"""A small internet for each test: a network namespace with its own hosts, resolver and servers.

The test, `writd` and `writ` all run in it, so nothing that they send can leave the machine.
"""
import ctypes
import datetime
import fcntl
import functools
import http.server
import json
import os
import pickle
import socket
import socketserver
import ssl
import struct
import threading
import unittest

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness import WritTest, write

SITE = "203.0.113.10"  # every name has this address, as on a shared front end
MACHINE = "203.0.113.1"  # the host's own; on loopback, that makes its whole /24 local
NAMES = ["files.example.com", "other.example.com"]
NAMESERVER = "127.0.0.53"

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
MS_BIND = 0x1000
SIOCSIFFLAGS, SIOCSIFADDR, IFF_UP = 0x8914, 0x8916, 1

libc = ctypes.CDLL(None, use_errno=True)


def checked(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def mount_over(path, source):
    checked(libc.mount(bytes(source), path.encode(), None, MS_BIND, None))


def enter_own_network():
    uid, gid = os.geteuid(), os.getegid()
    checked(libc.unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET))
    for name, text in dict(
        setgroups="deny", uid_map=f"{uid} {uid} 1", gid_map=f"{gid} {gid} 1"
    ).items():
        with open(f"/proc/self/{name}", "w") as setting:
            setting.write(text)
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        address = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(MACHINE))
        fcntl.ioctl(control, SIOCSIFADDR, address)
    if os.path.isdir("/run/nscd"):  # it would resolve for us, outside
        checked(libc.mount(b"none", b"/run/nscd", b"tmpfs", 0, None))


def make_certificate(path):
    """One that is its own authority. Gives a server's context for it."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Test authority")])
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.BasicConstraints(True, None), True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(n) for n in NAMES]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    write(path, certificate.public_bytes(pem).decode())
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path, write(path.with_suffix(".key"), private.decode()))
    return context


class Files(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        self.server.requests.append(self.headers["Host"] + self.path)


def echo(connection):
    while data := connection.recv(1 << 16):
        connection.sendall(data)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def handle_error(self, *_):
        """Connections are cut on purpose."""


class NetTest(WritTest):
    def run(self, result):
        """Runs the test in a child process, since no process can leave a namespace."""
        reader, writer = os.pipe()
        if (pid := os.fork()) == 0:
            try:
                enter_own_network()
                own = super().run(unittest.TestResult())
                problems = [f"{test}\n{text}" for test, text in own.failures + own.errors]
                with open(writer, "wb") as stream:
                    pickle.dump((problems, [why for _, why in own.skipped]), stream)
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader, "rb") as stream:
            verdict = stream.read()
        os.waitpid(pid, 0)
        problems, skips = (
            pickle.loads(verdict) if verdict else (["it has no network namespace"], [])
        )
        result.startTest(self)
        for problem in problems:
            result.addFailure(self, (AssertionError, AssertionError(problem), None))
        for why in skips:
            result.addSkip(self, why)
        if not problems and not skips:
            result.addSuccess(self)
        result.stopTest(self)

    def setUp(self):
        super().setUp()
        self.cover("/etc/resolv.conf", f"nameserver {NAMESERVER}\n")
        self.cover("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")
        self.cover("/etc/hosts", f"127.0.0.1 localhost\n::1 localhost\n{SITE} listed.example.com\n")
        self.queries = []
        self.requests = []
        self.site = write(self.scratch / "site/hello", "hello\n").parent
        self.report_file = self.scratch / "report.json"
        nameserver = socket.socket(type=socket.SOCK_DGRAM)
        nameserver.bind((NAMESERVER, 53))
        threading.Thread(target=self.resolve, args=[nameserver], daemon=True).start()

    def cover(self, path, text):
        """Once a file is covered, this changes the cover."""
        source = write(self.scratch / path.lstrip("/"), text)
        if not source.samefile(path):
            mount_over(path, source)

    def resolve(self, nameserver):
        while True:
            query, client = nameserver.recvfrom(512)
            labels, at = [], 12
            while length := query[at]:
                labels.append(query[at + 1 :][:length].decode())
                at += 1 + length
            self.queries.append(name := ".".join(labels))
            question = query[12:][: at - 7]
            answers = name in NAMES and question.endswith(b"\0\1\0\1")
            reply = query[:2] + struct.pack(
                ">5H", 0x8180 | 3 * (name not in NAMES), 1, answers, 0, 0
            )
            record = struct.pack(">3HIH", 0xC00C, 1, 1, 60, 4) + socket.inet_aton(SITE)
            nameserver.sendto(reply + question + record * answers, client)

    def start_server(self, address, handler):
        server = Server(address, handler)
        server.requests = self.requests
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server

    def serve(self, port, talk, host=SITE):
        """Calls `talk` with each connection."""
        self.start_server((host, port), lambda connection, *_: talk(connection))

    def serve_http(self, port=80, host=SITE):
        self.start_server((host, port), functools.partial(Files, directory=self.site))

    def serve_https(self):
        """The caller's variables name its authority, in a file that no token may read."""
        authority = self.scratch / "authority.pem"
        context = make_certificate(authority)
        for name in "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS":
            self.env[name] = str(authority)

        def handler(connection, *rest):
            with context.wrap_socket(connection, server_side=True) as secure:
                Files(secure, *rest, directory=self.site)

        self.start_server((SITE, 443), handler)

    def worker(self, *rights, flags=(), **options):
        """Gives a token, and leaves its id in `token_id`."""
        allows = [word for right in rights for word in ("--allow", right)]
        minted = self.writ_json("token", "mint", "worker", *allows, *flags, **options)
        self.token_id = minted["id"]
        return minted["token"]

    def reported(self, token, line, *flags, **options):
        return self.sh(token, line, "--report", str(self.report_file), *flags, **options)

    def report(self):
        return json.loads(self.report_file.read_text())

    def counts(self, counter):
        return {entry["host"]: entry[counter] for entry in self.report()["hosts"] if entry[counter]}

    def python(self, script):
        """A shell line that runs it."""
        write(self.repo / "client.py", "import socket, sys\n" + script)
        return "python3 -u client.py"

    def tell(self, process, line=""):
        process.stdin.write(line + "\n")
        process.stdin.flush()
