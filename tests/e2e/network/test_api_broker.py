"""Secrets, and the broker that adds them to requests."""
import gzip
import http.client
import json
import queue

from api_harness import ApiTest
from harness import PATIENCE_S
from upstream import KEY, start_upstream


class BrokerTest(ApiTest):
    def setUp(self):
        super().setUp()
        self.upstream = start_upstream(self)
        self.put()
        self.worker = self.token(allow=["secret:api"])

    def put(self, name="api", status=200, by=None, **fields):
        body = {"key": KEY, "url": self.upstream.url + "/v1/", **fields}
        return self.api("PUT", f"/v1/secrets/{name}", (by or self.admin)["token"], body, status)

    def relay(self, path="/x", method="GET", body=None, headers=None, by=None):
        connection = self.connect()
        headers = headers or {"Authorization": f"Bearer {(by or self.worker)['token']}"}
        connection.request(method, "/v1/broker/api" + path, body, headers)
        response = connection.getresponse()
        response.connection = connection
        return response

    def refused(self, code, *words, **request):
        self.assert_problem(json.load(self.relay(**request)), code, *words)


class Secrets(BrokerTest):
    def test_the_key_is_in_no_reply_file_or_log(self):
        self.assertEqual(self.relay().read(), b"answer")
        (listed,) = self.get("/v1/secrets")["secrets"]
        self.assertEqual(
            {**listed, "set_at": 0},
            dict(name="api", url=self.upstream.url + "/v1", header="Authorization",
                 scheme="Bearer", set_at=0, set_by="admin"),
        )
        (use,) = self.audit("secret.use")
        self.assertEqual((use["actor"], use["detail"]), ("worker", {"method": "GET", "path": "/x"}))
        self.assertNotIn(KEY, json.dumps([self.put(), self.audit()]))
        self.stop_server()
        self.assertNotIn(KEY, self.server.stderr.read())
        for path in filter(lambda path: path.is_file(), self.writ_home.rglob("*")):
            self.assertNotIn(KEY.encode(), path.read_bytes(), path)

    def test_managing_them_needs_the_right(self):
        keeper = self.token("admin", allow=["admin:secrets"])
        for method, path in ("GET", ""), ("DELETE", "/api"):
            self.api(method, "/v1/secrets" + path, self.worker["token"], status=403)
            self.api(method, "/v1/secrets" + path, keeper["token"])
        self.put(by=self.worker, status=403)
        self.put(by=keeper)

    def test_bad_bindings_and_keys(self):
        for word, fields in [
            ("unencrypted", dict(url="http://api.example.com")),
            ("unencrypted", dict(url="http://localhost.example.com")),
            ("must be like", dict(url="file:///etc/passwd")),
            ("must be like", dict(url="https://api.example.com/\r\nX: y")),
            ("a user", dict(url=f"https://me:{KEY}@api.example.com")),
            ("a query", dict(url=f"https://api.example.com?key={KEY}")),
            ('needs a "url"', dict(url=None)),
            ("name alone", dict(header="X-Key: x")),
            ("name alone", dict(header="host")),
            ("one word", dict(scheme="a\r\nb")),
            ("printable", dict(key=KEY + "\r\nX: y")),
            ("printable", dict(key="short")),
        ]:
            problem = self.put(status=400, **fields)
            self.assertIn(word, problem["detail"], fields)
            self.assertNotIn(KEY, problem["detail"])
        self.assertIn("lower-case", self.put("My_Key", 400)["detail"])
        self.assertEqual(self.relay().status, 200)

    def test_the_providers_need_only_a_key(self):
        secret = self.put("anthropic", url=None)
        self.assertEqual((secret["header"], secret["scheme"]), ("x-api-key", ""))
        self.assertEqual(self.put("openai", url=None)["url"], "https://api.openai.com/v1")

    def test_it_outlasts_a_restart_and_needs_its_file(self):
        key = self.writ_home / "secrets.key"
        key.write_text(key.read_text().strip() + "\r\n", "utf-8-sig")
        self.restart()
        self.assertEqual(self.relay().status, 200)
        key.unlink()
        self.refused("system", "secrets.key", "writ secret rm api")
        self.assertIn("secrets.key", self.put("other", 500)["detail"])
        self.api("DELETE", "/v1/secrets/api", self.admin_token())
        self.put()
        self.assertEqual(self.relay().status, 200)


class Requests(BrokerTest):
    def test_the_token_is_exchanged_for_the_key(self):
        token, body = self.worker["token"], bytes(range(256)) * 20000
        headers = {"Authorization": f"Bearer {token}", "X-Copy": token, "X-Version": "7",
                   "Content-Type": "image/png", "Range": "bytes=0-3", "Host": "other.example.com"}
        self.assertEqual(self.relay("/a%2Fb?q=a+b%20c&q=&r", "PUT", body, headers).status, 200)
        (seen,) = self.upstream.requests
        self.assertEqual((seen.method, seen.path), ("PUT", "/v1/a%2Fb?q=a+b%20c&q=&r"))
        self.assertTrue(seen.body == body)
        self.assertCountEqual(
            seen.headers.items(),
            {"Host": self.upstream.url[7:], "Authorization": f"Bearer {KEY}", "X-Version": "7",
             "Content-Type": "image/png", "Content-Length": str(len(body)), "Accept": "*/*",
             "Accept-Encoding": "identity"}.items(),
        )

    def test_the_token_goes_where_the_key_would(self):
        for header, scheme in ("X-Goog-Api-Key", ""), ("Authorization", "token"):
            self.put(header=header, scheme=scheme)
            for given in header, "Authorization":
                value = f"{scheme if given == header else 'Bearer'} {self.worker['token']}"
                self.assertEqual(self.relay(headers={given: value.strip()}).status, 200)
                sent = self.upstream.requests.pop().headers
                self.assertEqual(sent.get_all(header), [f"{scheme} {KEY}".strip()])
                self.assertNotIn(self.worker["token"], str(sent))

    def test_methods_and_statuses(self):
        for method, status in ("HEAD", 200), ("DELETE", 204), ("POST", 429), ("GET", 304):
            self.upstream.answer = lambda it: it.reply(b"", status, [("Retry-After", "3")])
            reply = self.relay("", method)
            self.assertEqual((reply.status, reply.headers["Retry-After"]), (status, "3"))
            self.assertEqual(reply.read(), b"")
            self.assertEqual(self.upstream.requests.pop()[:2], (method, "/v1"))
        for method in "TRACE", "head":
            self.refused("invalid_request", method, method=method)

    def test_a_withheld_header_is_withheld_in_each_spelling(self):
        self.put(header="X-Api-Key", scheme="")
        token = self.worker["token"]
        names = "X_Api_Key", "X_Original_URL", "Transfer_Encoding", "X-HTTP-Method-Override"
        for unused_key in "", "7":
            headers = {"Authorization": f"Bearer {token}", "X-Api-Key": unused_key, "X-Copy": token,
                       "session_id": "7", **dict.fromkeys(names, "TRACE")}
            self.assertEqual(self.relay(headers=headers).status, 200)
            self.assertCountEqual(self.upstream.requests.pop().headers.keys(),
                                  ["Host", "X-Api-Key", "session_id", "Accept", "Accept-Encoding"])

    def test_a_body_that_the_upstream_may_leave_unread_shares_no_connection(self):
        """Such an upstream would take it for a request, whose body is the next one with its key."""
        self.upstream.answer = lambda it: it.reply(b"%d" % it.client_address[1])
        calls = ("POST", "body"), ("GET", None), ("GET", "body"), ("GET", None)
        ports = [self.relay("/x", *call).read() for call in calls]
        self.assertEqual([port == ports[0] for port in ports], [True, True, True, False])

    def test_only_a_token_with_the_right_gets_through(self):
        self.refused("denied", "secret:api", by=self.token("other", allow=["secret:other"]))
        self.refused("no_token", headers={"X-Other": "x"})
        self.assertEqual([r["actor"] for r in self.audit("secret.refused")], ["other"])
        self.assertEqual(self.upstream.requests, [])
        self.assertEqual(self.relay().status, 200)
        self.api("DELETE", "/v1/secrets/api", self.admin_token())
        self.refused("not_found", "writ secret set api")

    def test_no_path_leaves_the_url(self):
        for path in ("/..", "/../admin", "/a/%2e%2E/%2e./admin", "/..%2fadmin", "/%252e%252e/x",
                     "/..;/admin", "/a\\..\\..\\admin", "/a%00", "/%25252525252e"):
            self.refused("invalid_request", "stay below", path=path)
        self.assertEqual(self.upstream.requests, [])
        for path in "/a..b/...", "//other.example.com/", "/@other.example.com", "/x?path=../y":
            self.assertEqual(self.relay(path).status, 200)
            self.assertEqual(self.upstream.requests.pop().path, "/v1" + path)

    def test_a_redirect_is_not_followed(self):
        other = start_upstream(self)

        def redirect(it):
            """In chunks, so that its end reaches us only once the broker has finished."""
            it.begin(307, [("Location", other.url), ("Transfer-Encoding", "chunked")])
            it.chunk(b"moved")
            it.chunk(b"")

        self.upstream.answer = redirect
        reply = self.relay()
        self.assertEqual((reply.status, reply.headers["Location"], reply.read()),
                         (307, other.url, b"moved"))
        self.assertEqual(other.requests, [])

    def test_an_upstream_that_repeats_the_key(self):
        text, masked = f"a {KEY}{KEY} b {KEY[:9]}".encode(), "*" * len(KEY)

        def byte_by_byte(it):
            it.begin()
            for byte in text:
                it.chunk(bytes([byte]))
            it.chunk(b"")

        def whole(it):
            it.reply(text, 401, [("Content-Encoding", "identity"), ("X-Echo", KEY), (KEY, "name"),
                                 ("Set-Cookie", "session=1")])

        for self.upstream.answer in byte_by_byte, whole:
            reply = self.relay()
            self.assertEqual(reply.read().decode(), f"a {masked}{masked} b {KEY[:9]}")
        self.assertEqual(reply.headers["X-Echo"], masked)
        self.assertNotRegex(str(reply.headers), f"{KEY}|Set-Cookie")

    def test_a_key_with_unusual_characters_is_masked_across_pieces(self):
        key, go_on = "pass!word$with%signs", queue.Queue()
        self.put(key=key)

        def in_two_pieces(it):
            it.begin()
            it.chunk(b"key: " + key[:-1].encode())
            it.chunk(go_on.get(timeout=PATIENCE_S))
            it.chunk(b"")

        self.upstream.answer = in_two_pieces
        reply = self.relay()
        self.assertEqual(reply.read1(), b"key: ")
        go_on.put(key[-1:].encode())
        self.assertEqual(reply.read().decode(), "*" * len(key))

    def test_a_reply_in_an_encoding_is_refused(self):
        body = gzip.compress(KEY.encode())
        for header in (("Content-Encoding", "gzip"), ("content-encoding", "identity, odd"),
                       ("Transfer-Encoding", "gzip")):
            self.upstream.answer = lambda it: it.reply(body, 200, [header])
            self.refused("unreachable", "encoded its reply")

    def test_only_an_idempotent_request_is_repeated_when_a_reused_connection_dies(self):
        self.upstream.answer = lambda it: (
            it.connection.shutdown(2) if it.path == "/v1/die" else it.reply())
        for method, count in ("POST", 1), ("PATCH", 1), ("PUT", 2):
            self.assertEqual(self.relay("/x", method, "body").read(), b"answer")
            self.upstream.requests.clear()
            reply = self.relay("/die", method, "body")
            self.assertEqual((reply.status, len(self.upstream.requests)), (503, count), method)
            self.assertEqual("may have acted" in json.load(reply)["detail"], count == 1)

    def test_an_upstream_that_fails(self):
        self.upstream.answer = lambda it: it.connection.shutdown(2)
        self.refused("unreachable", 'upstream of the secret "api"')
        self.upstream.answer = lambda it: (it.begin(), it.chunk(b"half"), it.connection.shutdown(2))
        self.assertRaises(http.client.HTTPException, lambda: self.relay().read())


class Streams(BrokerTest):
    def open_stream(self, by=None):
        """Gives the reply, and a queue that learns when the upstream's connection closes."""
        closed = queue.Queue()

        def answer(it):
            it.begin()
            it.chunk(b"one\n")
            closed.put(it.rfile.read())

        self.upstream.answer = answer
        reply = self.relay(by=by)
        self.assertEqual(reply.readline(), b"one\n")
        return reply, closed

    def assert_cut(self, reply, closed):
        self.assertRaises(http.client.IncompleteRead, reply.read)
        closed.get(timeout=PATIENCE_S)

    def test_each_piece_arrives_before_the_next_is_sent(self):
        pieces = queue.Queue()

        def answer(it):
            it.begin()
            while piece := pieces.get(timeout=PATIENCE_S):
                it.chunk(piece)
            it.chunk(b"")

        self.upstream.answer = answer
        reply = self.relay()
        for piece in b"data: 1\n", b'{"a":2}':
            pieces.put(piece)
            self.token("unrelated")
            self.assertEqual(reply.read(len(piece)), piece)
        pieces.put(None)
        self.assertEqual(reply.read(), b"")

    def test_what_is_held_back_does_not_tell_a_good_guess_at_the_key_from_a_bad_one(self):
        go_on = queue.Queue()

        def echo(it):
            it.begin()
            it.chunk(b"guess: " + it.body)
            it.chunk(go_on.get(timeout=PATIENCE_S))
            it.chunk(b"")

        self.upstream.answer = echo
        for guess in KEY[:6], KEY[:5] + "x", "x":
            reply = self.relay("/x", "POST", guess)
            self.assertEqual(reply.read1(), b"guess: ")
            go_on.put(b"\n")
            self.assertEqual(reply.read().decode(), guess + "\n")

    def test_a_large_reply_arrives_whole(self):
        body = bytes(range(251)) * 100000
        self.upstream.answer = lambda it: it.reply(body)
        self.assertTrue(self.relay().read() == body)

    def test_revoking_an_ancestor_cuts_it_and_no_other(self):
        lead = self.lead(allow=["secret:api"])
        stream = self.open_stream(self.token("child", lead, allow=["secret:api"]))
        _, other_closed = self.open_stream()
        self.revoke(lead)
        self.assert_cut(*stream)
        self.assertTrue(other_closed.empty())

    def test_so_do_the_policy_expiry_removal_and_a_stop(self):
        self.assert_cut(*self.open_stream(self.token("brief", allow=["secret:api"], ttl_seconds=4)))
        stream = self.open_stream(self.token("banned", allow=["secret:api"]))
        self.add_rules(dict(effect="deny", actor="banned", action="secret", resource="*"))
        self.assert_cut(*stream)
        stream = self.open_stream()
        self.api("DELETE", "/v1/secrets/api", self.admin_token())
        self.assert_cut(*stream)
        self.put()
        stream = self.open_stream()
        self.stop_server()
        self.assert_cut(*stream)
        self.assertEqual(self.server.wait(PATIENCE_S), 0)

    def test_a_revocation_before_the_reply_is_named(self):
        self.upstream.answer = lambda it: (self.revoke(self.worker), it.rfile.read())
        self.refused("revoked")

    def test_a_client_that_leaves_ends_the_request(self):
        reply, closed = self.open_stream()
        reply.close()
        reply.connection.close()
        closed.get(timeout=PATIENCE_S)
