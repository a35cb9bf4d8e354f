"""Several servers on one PostgreSQL database."""
import contextlib
import copy
import select
import socket
import subprocess
import threading

import postgres
from api_harness import ApiTest
from harness import accept_in_threads


class Link:
    """A way to the database that a test can stall or cut, now or when some SQL passes."""

    def __init__(self, test):
        self.target = str(test.postgres.socket_path)
        self.url = test.postgres.url(test.database, test.scratch)
        self.flowing = threading.Event()
        self.is_cut = False
        self.stall_after = self.cut_after = None
        self.sockets = []
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(test.scratch / test.postgres.socket_path.name))
        self.listener.listen()
        self.mend()
        accept_in_threads(self.listener, self.carry, self.sockets)
        test.addCleanup(self.listener.close)
        test.addCleanup(self.listener.shutdown, socket.SHUT_RDWR)

    def carry(self, client):
        with contextlib.suppress(OSError), client, socket.socket(socket.AF_UNIX) as server:
            server.connect(self.target)
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                self.flowing.wait()
                if self.is_cut:
                    return
                (client if source is server else server).sendall(data)
                if self.stall_after and self.stall_after in data:
                    self.stall()
                if self.cut_after and self.cut_after in data:
                    self.cut_after = None
                    server.recv(1)  # it has been done, and the reply is lost
                    return

    def stall(self):
        self.stall_after = None
        self.flowing.clear()

    def cut(self):
        self.is_cut = True
        for each in self.sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self.is_cut = False
        self.flowing.set()


class ClusterTest(ApiTest):
    """A node is this test over again with another home, so it has all the same helpers."""

    FLAGS = None

    def setUp(self):
        super().setUp()
        self.postgres = self.find_postgres()
        self.database = self.postgres.create()
        self.url = self.postgres.url(self.database)

    def find_postgres(self):
        return postgres.shared()

    def sql(self, statement):
        return self.postgres.sql(self.database, statement)

    def launch(self, name, *flags, url=None, max_lag="60s"):
        """The default lag is long, so that a busy machine is not taken for a lost database."""
        node = copy.copy(self)
        node.writ_home = self.scratch / name
        node.socket_path = node.writ_home / "writd.sock"
        node.env = {**self.env, "WRIT_HOME": str(node.writ_home)}
        node.FLAGS = ("--store", url or self.url, "--max-lag", max_lag, *flags)
        node.server = node.spawn("writd", *node.FLAGS, stdout=subprocess.DEVNULL)
        self.addCleanup(node.stop_server)
        return node

    def node(self, name, *flags, **options):
        return self.launch(name, *flags, **options).ready()

    def nodes(self, names, *flags):
        """They start at the same time."""
        return [node.ready() for node in [self.launch(name, *flags) for name in names]]

    def linked_node(self, name, *flags, **options):
        link = Link(self)
        node = self.node(name, *flags, url=link.url, **options)
        self.addCleanup(link.mend)
        return node, link

    # For a node

    def ready(self):
        self.address = self.await_ready(self.server).split()[-1]
        return self

    def is_well(self):
        return self.api("GET", "/healthz", status=None).get("status") == "ok"

    def verdict(self, token):
        """The decision on a harmless command, or else the code of the refusal."""
        reply = self.post("/v1/check", token, None, action="exec", resource="true")
        return reply.get("decision") or reply["code"]

    def settled_verdict(self, token):
        return self.wait_until(lambda: {self.verdict(token)} - {"unreachable"}, "it answers").pop()
