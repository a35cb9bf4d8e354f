"""Clients that take a server's room and never give it back. The benchmarks use them too."""
import contextlib
import resource
import select
import socket

MIB = 1 << 20


def allow_all_files():
    """Gives how many this process may now open."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    return hard


def head(method, path, bearer=None, length=0):
    credential = f"Authorization: Bearer {bearer}\r\n" if bearer else ""
    return (f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n{credential}"
            f"Content-Length: {length}\r\n\r\n").encode()


def request(method, path, bearer=None, body=b""):
    return head(method, path, bearer, len(body)) + body


def stalled(bearer, declared, sent, method="POST", path="/v1/check"):
    """A request whose body stops short."""
    return head(method, path, bearer, declared) + b" " * sent


SLOW_HEAD = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nX-Slow: "
MORE_THAN_A_SOCKET_HOLDS = request("GET", "/openapi.json") * 100


class Crowd(contextlib.AbstractContextManager):
    """`address` is the path of a socket, or a host and a port."""

    def __init__(self, address):
        self.address = address
        self.clients = []

    def __exit__(self, *_):
        while self.clients:
            self.clients.pop().close()

    def add(self, count, text=b""):
        """Each sends `text`, and reads nothing."""
        is_local = isinstance(self.address, str)
        for _ in range(count):
            client = socket.socket(socket.AF_UNIX if is_local else socket.AF_INET)
            self.clients.append(client)
            client.connect(self.address)
            with contextlib.suppress(ConnectionError):  # a full server may have dropped it
                client.sendall(text)
        return self.clients[-count:]

    def count(self, event):
        poller = select.poll()
        for client in self.clients:
            poller.register(client, event)
        return len(poller.poll(0))

    def held(self):
        """How many the server has not closed."""
        return len(self.clients) - self.count(select.POLLRDHUP)

    def answered(self):
        return self.count(select.POLLIN)
