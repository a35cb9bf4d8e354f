"""HTTP and JSON as odd or careless clients send them."""
import base64
import http.client
import json
import resource
import socket

from api_harness import ApiTest, payload_of

CHECK = b'{"action":"admin","resource":"tokens"}'


def encode(value):
    return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")


class Requests(ApiTest):
    def send(self, *headers, body=CHECK):
        """A check with exactly these headers. Gives the status and the JSON."""
        client = self.raw_socket()
        lines = ["POST /v1/check HTTP/1.1", "Host: localhost", *headers, "", ""]
        client.sendall("\r\n".join(lines).encode() + body)
        with http.client.HTTPResponse(client) as response:
            response.begin()
            return response.status, json.load(response)

    def test_ambiguous_heads_are_refused(self):
        bearer = f"Authorization: Bearer {self.admin_token()}"
        length = f"Content-Length: {len(CHECK)}"
        chunks = b"%x\r\n%s\r\n0\r\n\r\n" % (len(CHECK), CHECK)
        self.assertEqual(self.send(bearer, length)[0], 200)
        self.assertEqual(self.send(bearer.replace("Bearer", "bearer "), length)[0], 200)
        self.assertEqual(self.send(bearer, "Transfer-Encoding: chunked", body=chunks)[0], 200)
        for headers in [(length, length.lower()), (length, bearer), (length, "Host: other"),
                        (length, "Transfer-Encoding: chunked"), ("Transfer-Encoding: gzip",)]:
            with self.subTest(headers):
                status, problem = self.send(bearer, *headers)
                self.assertEqual((status, problem["code"]), (400, "invalid_request"))

    def test_paths_are_not_decoded(self):
        self.get("/v1/whoami")
        for path in ["/v1/whoami%00/x", "/v1%2Fwhoami", "/v1/whoami/", "//v1/whoami",
                     "/v1/tokens/", "/v1/x/../whoami", "/v1/tokens/%27;--", "/" + "a" * 9000]:
            with self.subTest(path[:40]):
                self.assert_problem(self.get(path, status=404), "not_found")

    def test_queries_are_decoded_and_strict(self):
        token = self.token("a+b@example.com")
        listed = self.get("/v1/tokens?actor=a%2Bb%40example.com&state=&after=")["tokens"]
        self.assertEqual([found["id"] for found in listed], [token["id"]])
        for query in ["actor=a%00", "actor=%zz", "actor=%", "actors=a", "limit=1&limit=2",
                      "limit=0", "limit=-1", "limit=1e3", "state=dead"]:
            with self.subTest(query):
                self.assert_problem(self.get(f"/v1/tokens?{query}", status=400), "invalid_request")

    def test_problems_keep_the_connection_open(self):
        connection = self.connect()
        self.exchange(connection, "GET", "/healthz")
        first = connection.sock
        response, problem = self.exchange(connection, "POST", "/v1/check", body=CHECK)
        self.assertEqual(response.getheader("Content-Type"), "application/problem+json")
        self.assertEqual(response.getheader("WWW-Authenticate"), "Bearer")
        self.assertEqual(sorted(problem), ["code", "detail", "status", "title"])
        response, _ = self.exchange(connection, "DELETE", "/v1/policy")
        self.assertEqual((response.status, response.getheader("Allow")), (405, "GET, PUT"))
        self.exchange(connection, "POST", "/v1/tokens", self.admin_token(), {"actor": "a"})
        self.assertEqual(self.exchange(connection, "GET", "/healthz")[1], {"status": "ok"})
        self.assertIs(connection.sock, first)

    def test_pipelined_writes_are_answered_in_order(self):
        request = ("POST /v1/tokens HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\n"
                   'Content-Length: 14\r\n%s\r\n{"actor":"a%d"}')
        client = self.raw_socket()
        client.sendall("".join(request % (self.admin_token(), "Connection: close\r\n" * (n == 4), n)
                               for n in range(5)).encode())
        with client.makefile() as stream:
            self.assertRegex(stream.read(), "(?s)" + ".*".join(f'"a{n}"' for n in range(5)))

    def test_a_client_that_leaves_early_does_no_harm(self):
        for _ in range(20):
            connection = self.connect()
            connection.request("POST", "/v1/tokens", '{"actor":"a"}',
                               {"Authorization": f"Bearer {self.admin_token()}"})
            connection.close()
        self.assert_live(self.token())

    def test_json_is_strict(self):
        connection, admin = self.connect(), self.admin_token()
        for body in [b'{"actor":"a","actor":"b"}', b'{"actor":"a","ttl_seconds":5\0}', b"[]", b"{",
                     b'{"actor":"a","ttl_seconds":1.7e3}', b'{"actor":"a","ttl_seconds":"5"}',
                     b'{"actor":"a\\u0000"}', b'{"actor":"\xff"}', b'{"actor":"a"} x', b"",
                     b'{"actor":"a","ttl":5}', b'{"actor":"a","allow":[1]}', b"[" * 100000,
                     b'{"actor":"a","replace":"yes"}', b'{"actor":"a","max_runs":-1}']:
            with self.subTest(body[:40]):
                _, problem = self.exchange(connection, "POST", "/v1/tokens", admin, body)
                self.assert_problem(problem, "invalid_request")
        self.assertEqual(self.get("/v1/server")["live_tokens"], 1)

    def test_bodies_are_limited(self):
        connection, admin = self.connect(), self.admin_token()
        full = CHECK.ljust(1 << 20)
        self.assertEqual(self.exchange(connection, "POST", "/v1/check", admin, full)[0].status, 200)
        for body in (full + b" ", iter([full, b" "])):
            _, problem = self.exchange(connection, "POST", "/v1/check", admin, body)
            self.assert_problem(problem, "too_large", "1 MiB")
        self.assertEqual(self.send(f"Content-Length: {1 << 40}", body=b"")[0], 413)
        self.assertEqual(self.send("Content-Length: 2000000", "Expect: 100-continue")[0], 413)

    def test_fields_are_limited(self):
        worker = self.token()
        asked = self.post("/v1/approvals", self.token(ask=["tool:*"]), action="tool", resource="a")
        policy = self.get("/v1/policy")
        for method, path, bearer, body, limit in [
            ("POST", f"/v1/tokens/{worker['id']}/revoke", None, dict(reason="a" * 501), 500),
            ("POST", f"/v1/approvals/{asked['approval']['id']}/deny", None,
             dict(reason="a" * 1025), 1024),
            ("PUT", "/v1/policy", None, dict(policy, note="a" * 1025), 1024),
            ("POST", "/v1/runs", worker, dict(command=["true"], approvals=["a"] * 17), 16),
        ]:
            problem = self.api(method, path, (bearer or self.admin)["token"], body, None)
            self.assert_problem(problem, "too_large", str(limit))
        self.assert_live(worker)
        self.assertEqual(self.get("/v1/policy"), policy)

    def test_only_an_admin_may_send_a_large_policy(self):
        policy = json.dumps(self.get("/v1/policy")).encode().ljust(3 << 20)
        for bearer, status in [(None, 413), (self.token()["token"], 413),
                               (self.admin_token(), 200)]:
            response, _ = self.exchange(self.connect(), "PUT", "/v1/policy", bearer, policy)
            self.assertEqual(response.status, status)

    def test_more_connections_than_the_librarys_default(self):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        if hard < 2000:
            self.skipTest("this account may not open 2,000 files")
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        connections = [self.connect() for _ in range(1300)]
        for connection in connections:
            self.assertEqual(self.exchange(connection, "GET", "/healthz")[0].status, 200)
        self.revoke(self.token())


class Timeouts(ApiTest):
    FLAGS = ("--request-timeout", "1s", "--lease", "5s")

    def test_idle_and_dripping_clients_are_dropped_but_a_held_reply_is_not(self):
        held = self.background.submit(self.lease, self.admit(self.token()), wait=True)
        idle, dripping = self.raw_socket(), self.raw_socket()
        dripping.sendall(b"GET /healthz HTTP/1.1\r\nHost: x\r\nX-Slow: ")
        self.wait_until(lambda: not self.can_send(dripping), "the dripping client is dropped")
        self.assertEqual(idle.recv(1), b"")
        self.assertEqual(held.result()["state"], "live")

    @staticmethod
    def can_send(client):
        try:
            return client.send(b"x", socket.MSG_NOSIGNAL)
        except ConnectionError:
            return False


class Credentials(ApiTest):
    def test_every_route_but_two_needs_one(self):
        for method, path in [
            *(("GET", path) for path in "whoami server tokens tokens/x policy audit runs".split()),
            *(("POST", path) for path in """server/stop tokens tokens/revoke tokens/x/revoke check
                tokens/x/renew tokens/x/grant runs runs/x/kill runs/x/lease runs/x/publish receipts
                runs/x/finish runs/x/ports runs/x/confine receipts/lookup""".split()),
            ("PUT", "policy"),
        ]:
            with self.subTest(path):
                self.assert_problem(self.api(method, f"/v1/{path}", status=401), "no_token")
        self.api("GET", "/healthz")
        self.api("GET", "/.well-known/jwks.json")

    def test_admin_routes_need_their_right(self):
        worker = self.token()
        for path in ("policy", "audit"):
            self.assert_problem(self.get(f"/v1/{path}", worker, 403), "denied", "admin")
            self.get(f"/v1/{path}", self.token("admin", allow=[f"admin:{path}"]))
        self.api("PUT", "/v1/policy", worker["token"], self.get("/v1/policy"), 403)
        self.post("/v1/receipts", worker, 403)

    def test_a_changed_token_is_refused_even_after_the_real_one_was_seen(self):
        token = self.token()
        self.assert_live(token)
        head, body, signature = token["token"].split(".")
        altered = encode({**payload_of(token["token"]), "sub": "admin"})
        unsigned = encode({"alg": "none", "typ": "at+jwt"})
        for text, code in [(f"{head}.{altered}.{signature}", "bad_signature"),
                           (f"{unsigned}.{body}.", "bad_signature"),
                           (token["id"], "malformed_token"), ("a" * 9000, "malformed_token")]:
            with self.subTest(text[:40]):
                self.assert_dead({"token": text}, code)
        for suffix in ("=", "A", "\xe9"):
            self.get("/v1/whoami", {"token": token["token"] + suffix}, 401)

    def test_another_installations_token_is_refused(self):
        other = self.scratch / "other"
        self.serve(env={"WRIT_HOME": str(other)})
        self.assert_dead({"token": (other / "admin.token").read_text().strip()}, "unknown_key")
        self.server.terminate()
        self.finish(self.server)

    def test_an_independent_library_verifies_tokens(self):
        try:
            import jwt
        except ImportError:
            self.skipTest("PyJWT is not installed")
        token, keys = self.token("a"), self.api("GET", "/.well-known/jwks.json")
        claims = jwt.decode(token["token"], jwt.PyJWK(keys["keys"][0]).key, ["EdDSA"],
                            audience="writ", issuer=keys["issuer"])
        self.assertEqual((claims["sub"], claims["jti"], claims["exp"]),
                         ("a", token["id"], token["expires_at"]))
