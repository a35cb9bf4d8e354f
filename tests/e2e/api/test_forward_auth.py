"""Debian's nginx, set up as in docs/examples/nginx.conf, in front of a service."""
import http.client
import http.server
import shutil
import socket
import threading
import unittest
from pathlib import Path

from harness import PATIENCE_S, write
from oauth_harness import Key, OAuthTest

NGINX = shutil.which("nginx", path="/usr/sbin:/usr/bin")
EXAMPLE = Path(__file__).resolve().parents[3] / "docs/examples/nginx.conf"


class Service(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.command, self.path, self.headers))
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(204)
        self.end_headers()

    do_HEAD = do_POST = do_DELETE = do_GET

    def log_message(self, *arguments):
        pass


@unittest.skipUnless(NGINX, "nginx is not installed")
class Nginx(OAuthTest):
    FLAGS = ("--listen", "127.0.0.1:0")

    def setUp(self):
        super().setUp()
        self.service = http.server.HTTPServer(("127.0.0.1", 0), Service)
        self.service.seen = []
        threading.Thread(target=self.service.serve_forever, args=(0.01,)).start()
        self.addCleanup(self.service.server_close)
        self.addCleanup(self.service.shutdown)
        self.start_nginx()
        self.add_rules(dict(effect="allow", actor="*", action=["http.get", "http.post"],
                            resource="wiki/*"))

    def start_nginx(self):
        """It inherits its socket, so that no other test can take the port first."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.address = "%s:%d" % listener.getsockname()
            site = (EXAMPLE.read_text().replace("127.0.0.1:8080", self.address)
                    .replace(":3000;", f":{self.service.server_port};")
                    .replace("http://127.0.0.1:8470", self.url()))
            temporary = "".join(f"{kind}_temp_path {kind};" for kind in
                                ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
            config = write(self.scratch / "nginx.conf",
                           "daemon off; pid pid; error_log stderr crit; events {}"
                           f"http {{ access_log off; {temporary}\n{site} }}")
            listener.setblocking(False)
            nginx = self.spawn(NGINX, "-p", self.scratch, "-e", "stderr", "-c", config,
                               env={"NGINX": f"{listener.fileno()};"},
                               pass_fds=[listener.fileno()])
        self.addCleanup(nginx.wait, PATIENCE_S)
        self.addCleanup(nginx.terminate)  # which, unlike a kill, also ends its worker

    def visit(self, token, path, method="GET", headers=None, body=None):
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE_S)
        self.addCleanup(connection.close)
        credential = {"Authorization": f"Bearer {token['token']}"} if token else {}
        connection.request(method, path, body, {**credential, **(headers or {})})
        self.response = connection.getresponse()
        return self.response.status

    def test_a_request_passes_only_with_a_live_token_that_allows_it(self):
        token = self.token("reader", allow=["http.get:wiki/docs/*", "http.post:wiki/search"],
                           ask=["http.get:wiki/docs/draft"])
        forged = {"X-Writ-Actor": "admin", "X-Writ-Token": "x", "X-Forwarded-Uri": "/docs/a",
                  "X-Forwarded-Method": "GET", "Origin": "https://wiki.example.com"}
        self.assertEqual(self.visit(token, "/docs/A%20b/?q=../..", headers=forged), 204)
        _, path, headers = self.service.seen.pop()
        self.assertEqual((path, headers.get_all("X-Writ-Actor"), headers["Authorization"]),
                         ("/docs/A%20b/?q=../..", ["reader"], None))
        self.assertNotIn("X-Writ-Token", headers)
        self.assertEqual(self.visit(token, "/docs/", "HEAD"), 204)
        self.assertEqual(self.visit(token, "/search", "POST", body="words"), 204)

        self.service.seen.clear()
        self.assertEqual(self.visit(token, "/other", headers=forged), 403)
        self.assertEqual(self.visit(token, "/docs/a", "DELETE", forged), 403)
        self.assertEqual(self.visit(token, "/docs/draft"), 403)
        self.assertEqual(self.visit(None, "/docs/a"), 401)
        self.assertEqual(self.response.getheader("WWW-Authenticate"), "Bearer")
        self.revoke(token)
        self.assertEqual(self.visit(token, "/docs/a"), 401)
        self.stop_server()
        self.assertEqual(self.visit(token, "/docs/a"), 500)
        self.assertEqual(self.service.seen, [])

    def test_a_deny_cannot_be_spelled_around(self):
        token = self.token(allow=["http.get:wiki/*"],
                           deny=["http.get:wiki/admin/*", "http.get:wiki/secret"])
        for path in (
            "/admin/x", "/admin", "/%61dmin/x", "/ADMIN/x", "//admin/x", "/./admin/x",
            "/docs/../admin/x", "/docs/%2e%2E/admin/x", "/docs/..;/admin/x", "/admin;a/x",
            "/admin%2Fx", "/admin%5cx", "/admin\\x", "/%2561dmin/x", "/docs/%c0%ae%c0%ae/admin/x",
            "/secret/", "/Secret/", "/secret?x", "/secret#x", "/secret%3Fx", "/secret%0a",
            "/secret/.", "/secret/x/..", "http://other.example/secret", "/" + "a" * 5000,
        ):
            self.assertEqual(self.visit(token, path), 403, path)
        for name in ("X-HTTP-Method-Override", "X-Original-URL"):
            self.assertEqual(self.visit(token, "/docs", headers={name: "x"}), 403)
        self.assertEqual(self.service.seen, [])
        for path in ("/", "/administer", "/caf%C3%A9", "/100%25", "/.well-known/a..b"):
            self.assertEqual(self.visit(token, path), 204, path)

    def test_a_bound_token_needs_a_proof_for_the_services_url(self):
        key = Key()
        token = self.token(allow=["http.post:wiki/*"], dpop_jkt=key.id)

        def post(headers):
            return self.visit(token, "/a?b", "POST", headers)

        url = f"http://{self.address}/a"
        self.assertEqual(post({}), 401)
        self.assertEqual(post({**key.headers("POST", "http://other.example/a", token),
                               "Host": "other.example"}), 401)
        self.assertEqual(post(key.headers("POST", url, token, nonce="old")), 401)
        headers = key.headers("POST", url, token, nonce=self.response.getheader("DPoP-Nonce"))
        self.assertEqual([post(headers), post(headers)], [204, 401])


class Route(OAuthTest):
    def test_the_proxy_must_describe_the_request(self):
        self.add_rules(dict(effect="allow", actor="*", action="http.get", resource="*"))
        token = self.token(allow=["http.get:wiki/a"])
        whole = {"Authorization": f"Bearer {token['token']}", "X-Forwarded-Method": "GET",
                 "X-Forwarded-Proto": "https", "X-Forwarded-Host": "wiki.example.com",
                 "X-Forwarded-Uri": "/a"}
        self.assertEqual(self.send("GET", "/v1/forward-auth/wiki", whole)["decision"], "allow")
        self.assertEqual(self.response.getheader("X-Writ-Token"), token["id"])
        self.send("GET", "/v1/forward-auth/shop", whole, status=403)
        self.send("GET", "/v1/forward-auth/wiki%2Fa", whole, status=400)
        for uri in ("a", "/a%00", "/a%"):
            self.send("GET", "/v1/forward-auth/wiki", {**whole, "X-Forwarded-Uri": uri}, status=403)
        for name in ("X-HTTP-Method-Override", "x_http_method_override", "X_Original-URL"):
            self.send("GET", "/v1/forward-auth/wiki", {**whole, name: "PUT"}, status=403)
        for name in list(whole)[1:]:
            partial = {key: value for key, value in whole.items() if key != name}
            self.assert_problem(self.send("GET", "/v1/forward-auth/wiki", partial, status=400),
                                "invalid_request", name)
