"""Tests that start writd themselves and speak HTTP to it."""
import base64
import concurrent.futures
import hashlib
import json
import socket
import subprocess

import openapi
from harness import PATIENCE_S, UnixConnection, WritTest


def payload_of(jwt):
    return json.loads(base64.urlsafe_b64decode(jwt.split(".")[1] + "=="))


def commit_id(name):
    return hashlib.sha1(str(name).encode()).hexdigest()


def in_parallel(function, items):
    with concurrent.futures.ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))


class ApiTest(WritTest):
    """A token here is the reply to its mint, and a run the reply to its admission."""

    FLAGS = ()  # for the server that setUp starts; None starts none

    def setUp(self):
        super().setUp()
        self.socket_path = self.writ_home / "writd.sock"
        self.background = concurrent.futures.ThreadPoolExecutor(32)
        self.addCleanup(self.background.shutdown)
        if self.FLAGS is not None:
            self.serve(*self.FLAGS)

    def make_repo(self, path):
        return self.home  # only a directory to start in: the server never opens a repository

    # The server

    def serve(self, *flags, **options):
        self.server = self.spawn("writd", *flags, stdout=subprocess.DEVNULL, **options)
        self.addCleanup(self.stop_server)
        self.await_ready(self.server)

    def restart(self, signal_number=9):
        self.server.send_signal(signal_number)
        self.server.wait(PATIENCE_S)
        self.serve(*self.FLAGS or ())

    @property
    def admin(self):
        return {"token": self.admin_token()}

    def connect(self):
        connection = UnixConnection(self.socket_path)
        self.addCleanup(connection.close)
        return connection

    def raw_socket(self):
        client = socket.socket(socket.AF_UNIX)
        self.addCleanup(client.close)
        client.settimeout(PATIENCE_S)
        client.connect(str(self.socket_path))
        return client

    def exchange(self, connection, method, path, bearer=None, body=None, headers=None):
        """One request on a connection that stays open. Gives the response and its JSON."""
        headers = {**({"Authorization": f"Bearer {bearer}"} if bearer else {}), **(headers or {})}
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path, data, headers)
        response = connection.getresponse()
        reply = json.loads(response.read())
        openapi.check(method, path, body, response, reply)
        return response, reply

    def get(self, path, by=None, status=200):
        return self.api("GET", path, (by or self.admin)["token"], status=status)

    def post(self, path, by=None, status=200, headers=None, **body):
        return self.api("POST", path, (by or self.admin)["token"], body, status, headers)

    def assert_problem(self, problem, code, *words):
        self.assertEqual(problem.get("code"), code, problem)
        for word in words:
            self.assertIn(word, problem["detail"])

    # Tokens

    def token(self, actor="worker", by=None, status=201, **fields):
        if by is None:
            fields = {"repo": "/srv/project", **fields}
        return self.post("/v1/tokens", by, status, actor=actor, **fields)

    def lead(self, actor="lead", by=None, allow=(), **fields):
        return self.token(actor, by, allow=["delegate:*", *allow], **fields)

    def revoke(self, token, by=None, status=200, **body):
        return self.post(f"/v1/tokens/{token['id']}/revoke", by, status, **body)

    def show(self, token):
        return self.get(f"/v1/tokens/{token['id']}")

    def decision(self, token, action, resource):
        return self.post("/v1/check", token, action=action, resource=resource)["decision"]

    def assert_live(self, *tokens):
        for token in tokens:
            self.assertEqual(self.get("/v1/whoami", token)["state"], "live")

    def assert_dead(self, token, code):
        self.assert_problem(self.get("/v1/whoami", token, 401), code)

    def wait_for_expiry(self, token):
        self.wait_until(lambda: self.show(token)["state"] == "expired", "the token expires")

    def audit(self, event=None):
        records, after = [], 0
        while after is not None:
            page = self.get(f"/v1/audit?limit=1000&after={after}")
            records, after = records + page["records"], page["next"]
        return [record for record in records if event in (None, record["event"])]

    # Runs

    def admit(self, token, status=201, **fields):
        command = {} if "shell" in fields else {"command": ["true"]}
        fields = {**command, "worktree": "api", "backend": "native", **fields}
        return self.post("/v1/runs", token, status, **fields)

    def as_run(self, run, verb, status=200, **body):
        return self.api("POST", f"/v1/runs/{run['id']}/{verb}", run["lease"], body, status)

    def lease(self, run, **body):
        return self.as_run(run, "lease", **{"version": run["version"], **body})

    def supervise(self, run):
        """Acts as the run's executor. The future gives the reply that ended it."""
        def follow():
            reply = {"state": "live", "version": run["version"]}
            while reply["state"] == "live":
                reply = self.lease(run, version=reply["version"], wait=True)
            self.as_run(run, "finish", report={"outcome": reply["state"]})
            return reply
        return self.background.submit(follow)

    def run_states(self, by=None):
        return {run["id"]: run["state"] for run in self.get("/v1/runs", by)["runs"]}
