"""The HTTP API, for the calls that must not cost a process each."""
import http.client
import json
import socket
import ssl
import urllib.parse
from typing import Callable

from . import program
from .errors import WritError
from .report import Json

TIMEOUT_S = 60  # longer than the server holds a request that waits


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str) -> None:
        super().__init__("localhost")
        self.path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(TIMEOUT_S)
        self.sock.connect(self.path)


def connect(server: str, authorities: str | None) -> http.client.HTTPConnection:
    if server.startswith("unix:"):
        return UnixConnection(server.removeprefix("unix:"))
    url = urllib.parse.urlsplit(server)
    if url.scheme == "http":
        return http.client.HTTPConnection(url.netloc, timeout=TIMEOUT_S)
    return http.client.HTTPSConnection(url.netloc, timeout=TIMEOUT_S,
                                       context=ssl.create_default_context(cadata=authorities))


class Client:
    """Keeps a connection for each thread that is in a request at the same time."""

    def __init__(self, token: Callable[[], str]) -> None:
        self.token = token
        self.idle: list[http.client.HTTPConnection] = []
        self.known: Json | None = None

    def settings(self) -> Json:
        self.known = known = self.known or program.call(self.token(), "whoami", "--connection")
        return known

    def request(self, method: str, path: str, body: Json | None = None) -> Json:
        """After a broken connection it asks `writ` for a server again, and tries once more."""
        try:
            return self.exchange(method, path, body)
        except (OSError, http.client.HTTPException):
            self.close()
        try:
            return self.exchange(method, path, body)
        except (OSError, http.client.HTTPException) as problem:
            raise WritError("unreachable", f"the server does not answer: {problem}") from problem

    def exchange(self, method: str, path: str, body: Json | None) -> Json:
        try:
            connection = self.idle.pop()
        except IndexError:
            settings = self.settings()
            connection = connect(settings["server"], settings["ca"])
        try:
            connection.request(method, path, None if body is None else json.dumps(body).encode(), {
                "Authorization": f"Bearer {self.token()}", "Content-Type": "application/json"})
            reply = connection.getresponse()
            text = reply.read()
            if not reply.getheader("Content-Type", "").endswith("json"):
                raise http.client.HTTPException(f"status {reply.status}, and no JSON")
        except BaseException:
            connection.close()
            raise
        self.idle.append(connection)
        document: Json = json.loads(text)
        if reply.status >= 300:
            raise WritError(document["code"], document["detail"])
        return document

    def close(self) -> None:
        self.known = None
        idle, self.idle = self.idle, []
        for connection in idle:
            connection.close()
