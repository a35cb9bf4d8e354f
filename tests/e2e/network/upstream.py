"""An API on loopback for the broker to call."""
import collections
import http.server
import threading

from net_harness import Server

KEY = "real-key-0123456789abcdef"
Request = collections.namedtuple("Request", "method path headers body")


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self.serve

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(Request(self.command, self.path, self.headers, self.body))
        self.server.answer(self)

    def log_message(self, *_):
        pass

    def reply(self, body=b"answer", status=200, headers=()):
        self.begin(status, [*headers, ("Content-Length", len(body))])
        if self.command != "HEAD":
            self.wfile.write(body)

    def begin(self, status=200, headers=(("Transfer-Encoding", "chunked"),)):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()

    def chunk(self, data):
        """An empty one ends the body."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


def start_upstream(test, answer=Handler.reply, address=("127.0.0.1", 0), tls=None):
    """`answer` gets the handler of each request, and may be replaced."""
    server = Server(address, Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.requests, server.answer = [], answer
    server.url = "http://%s:%d" % server.server_address
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    test.addCleanup(server.server_close)
    test.addCleanup(server.shutdown)
    return server
