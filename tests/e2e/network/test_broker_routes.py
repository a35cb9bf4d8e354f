"""Rights on a secret's routes: what reaches the upstream, asks that hold it, and its budget."""
import gzip
import json
import posixpath
import random
import re
import urllib.parse

from api_harness import ApiTest, in_parallel
from harness import PATIENCE_S
from upstream import KEY, start_upstream

FORM, JSON = "application/x-www-form-urlencoded", "application/json"
MULTIPART = "multipart/form-data; boundary=b"


def readings(path):
    """What upstreams of many kinds make of a path: each does some of these steps, in any order."""
    steps = (urllib.parse.unquote, str.lower, lambda it: it.replace("\\", "/"),
             lambda it: re.sub(";[^/]*", "", it), lambda it: re.sub("/+", "/", it),
             lambda it: re.split("[?#]", it)[0], lambda it: re.sub(r"(?<=\w)[. ]+(?=/|$)", "", it),
             lambda it: it.removesuffix(".json"), posixpath.normpath)
    found, fresh = set(), {path}
    while fresh:
        found |= fresh
        fresh = {step(each) for each in fresh for step in steps} - found
    return found


class RouteTest(ApiTest):
    def setUp(self):
        super().setUp()
        self.upstream = start_upstream(self)
        self.api("PUT", "/v1/secrets/api", self.admin_token(),
                 {"key": KEY, "url": self.upstream.url})

    def holder(self, by=None, status=201, **fields):
        for effect in {"allow", "ask", "deny"} & {*fields}:
            fields[effect] = [f"secret:api {route}".strip() for route in fields[effect]]
        return self.token("worker", by, status, **fields)

    def begin(self, token, request, body=None, headers=(), connection=None):
        method, path = request.split(" ")
        connection = connection or self.connect()
        connection.request(method, "/v1/broker/api" + path, body,
                           {"Authorization": f"Bearer {token['token']}", **dict(headers)})
        return connection

    def outcome(self, connection):
        """Gives "sent", or the code of the refusal, whose words are then in `self.detail`."""
        response = connection.getresponse()
        reply = response.read()
        if response.status == 200:
            return "sent"
        problem = json.loads(reply or '{"code": "denied", "detail": ""}')  # HEAD has no body
        self.detail = problem["detail"]
        return problem["code"]

    def send(self, *request, **options):
        return self.outcome(self.begin(*request, **options))

    def expect(self, token, **outcomes):
        for outcome, requests in outcomes.items():
            for request in requests:
                self.assertEqual(self.send(token, request), outcome, request)
                seen = [f"{each.method} {each.path}" for each in self.upstream.requests]
                self.assertEqual(seen, [request] * (outcome == "sent"))
                self.upstream.requests.clear()


class Routes(RouteTest):
    def test_an_allow_is_for_its_method_and_path_alone(self):
        token = self.holder(allow=["GET /repos/shop/**", "POST /repos/*/issues", "* /ping",
                                   "GET /projects/team%2fshop"])
        self.expect(
            token,
            sent=["GET /repos/shop", "GET /repos/%73hop/a/b?q=/admin", "GET /repos/shop/a%2Fb;c//d",
                  "POST /repos/web/issues/", "DELETE /ping", "GET /projects/team%2Fshop"],
            denied=["GET /repos/shopping", "GET /repos/Shop", "HEAD /repos/shop", "GET /",
                    "POST /repos/web/issues/1", "POST /repos/a%2Fb/issues", "GET /repos/shop;x",
                    "POST /repos/a%5Cb/issues", "POST /repos/a%252Fb/issues", "POST /repos//issues",
                    "POST /repos/./issues", "POST /repos/%3F/issues", "GET /projects/team/shop",
                    "POST /repos/web/issues/1;a", "GET /ping//admin", "PUT /repos/shop/a"])
        self.assertIn("'secret:api PUT /repos/shop/a'", self.detail)
        self.expect(token, invalid_request=[
            f"GET /repos/shop/{dots}/admin" for dots in (
                "..", "%2e.", "..;", ".%09.", "%c0%ae%c0%ae", "%u002e%u002e", "%EF%BC%8E.",
                "a%EF%BC%8F..", "..%20")])

    def test_a_deny_holds_in_each_spelling(self):
        token = self.holder(allow=[""], deny=["GET /admin/keys/**", "{PUT,DELETE} /repos/*"])
        self.add_rules(dict(effect="deny", actor="*", action="secret", resource="api * /Billing"))
        self.expect(
            token,
            sent=["GET /admin", "POST /admin/keys", "DELETE /repos/a/b", "GET /docs//a;b"],
            denied=["GET /admin/keys", "HEAD /admin/keys", "GET /ADMIN/%4beys/1",
                    "GET /admin/keys.json", "GET /admin%2Fkeys", "DELETE /repos/a%2Fb",
                    "PUT /repos/a", "POST /billing", "GET /admin/./keys", "GET //admin/keys",
                    "GET /admin/keys/", "GET /admin\\keys", "GET /admin./keys",
                    "DELETE /repos/a/.json", "GET /admin;v=1/keys"])
        self.assertIn("servers differ", self.detail)

    def test_no_reading_of_what_was_sent_is_outside_the_grant(self):
        token = self.holder(allow=["GET /shop/*/items", "GET /docs/**"], deny=["* /docs/keys/**"])
        granted = r"(?i)/shop/[^/]+/items(\.json)?/?|/docs(?!/keys(/|$))(/.*)?"
        noise = ["/", "/.", "/..", ";", ";a", "\\", "%2f", "%2F", "%5c", "%252f", "%2e", "%3b",
                 "%3f", "%23", "%20", ".", ".json", "%00", "%25", "A", "/keys", "/a"]
        dice, connection = random.Random(1), self.connect()
        for _ in range(250):
            path = dice.choice(["/shop/a/items", "/docs/keys/a", "/docs/a/keys", "/docs/keys"])
            for _ in range(dice.randint(1, 2)):
                at = dice.choice([n for n, byte in enumerate(path + "/") if byte == "/" and n])
                path = path[:at] + dice.choice(noise) + path[at + dice.randrange(2):]
            self.send(token, f"GET {path}", connection=connection)
        self.assertGreater(len(self.upstream.requests), 25)
        for seen in self.upstream.requests:
            for reading in readings(seen.path):
                self.assertTrue(re.fullmatch(granted, reading), (seen.path, reading))

    def test_no_header_or_absolute_target_changes_the_route(self):
        token = self.holder(allow=["POST /a"])
        names = ("X-HTTP-Method-Override", "x_http_method", "X-Method-Override", "X-Original-URL",
                 "X-Original-Method", "X-Forwarded-Prefix", "X-Forwarded-Uri", "X-Rewrite-URL",
                 "SCRIPT_NAME", "PATH_INFO", "X-Script-Name")
        self.assertEqual(self.send(token, "POST /a", headers=dict.fromkeys(names, "/b")), "sent")
        self.assertNotIn("/b", self.upstream.requests.pop().headers.values())
        for target in f"{self.upstream.url}/b", "http://localhost/v1/broker/api/b":
            connection = self.connect()
            connection.request("POST", target, None, {"Authorization": f"Bearer {token['token']}",
                                                      "Host": "localhost"})
            self.assertEqual(self.outcome(connection), "not_found")
        self.expect(token, invalid_request=["POST /a#/b", "post /a", "CONNECT /a"])

    def test_a_parameter_that_overrides_the_method_counts_as_every_method(self):
        def part(name):
            return f"--b\r\nContent-Disposition: form-data; {name}\r\n\r\nDELETE\r\n--b--"

        narrow, wide = self.holder(allow=["POST /a"]), self.holder(allow=["* /a"])
        barred = self.holder(allow=[""], deny=["DELETE /a"])
        for query, kind, body in [
            ("?_method=DELETE", None, None), ("?a=1;%5FMethod=DELETE", None, None),
            ("?.method=DELETE", None, None), ("?%24httpHeaders=x", None, None),
            ("", FORM, "a=1&_method=DELETE"), ("", None, "_method=DELETE"),
            ("", JSON, r'{"a": ["\\", {}], "\u005fmethod" : "DELETE"}'),
            ("", MULTIPART, part('name="_method"')), ("", MULTIPART, part("NAME=_method")),
            ("", MULTIPART, part("name*=utf-8''%5Fmethod")),
            ("", FORM, "[_method]=DELETE"), ("", FORM, "%5D_method%5D=DELETE"),
            ("", MULTIPART, "--b\r\nContent-ID: _method\r\n\r\nDELETE\r\n--b--"),
            ("", "multipart/form-data", "_method=DELETE"),
        ]:
            request = f"POST /a{query}", body, {"Content-Type": kind} if kind else {}
            self.assertEqual([self.send(each, *request) for each in (wide, barred, narrow)],
                             ["sent", "denied", "denied"], request)
            self.assertIn("override its method", self.detail)
        for kind, body in [(JSON, r'{"a": {"_method": 1}, "b": "\"_method\": 1", "c": "_method"}'),
                           (FORM, "payment_method=card&a=_method&a[_method]=1"),
                           ("text/plain", "_method=PUT"),
                           (MULTIPART, part('name="payment_method"'))]:
            self.assertEqual(self.send(narrow, "POST /a", body, {"Content-Type": kind}), "sent")

    def test_a_body_is_judged_by_the_headers_that_are_sent_with_it(self):
        narrow, wide = self.holder(allow=["POST /a"]), self.holder(allow=["* /a"])
        form = b"_method=DELETE"
        for token, outcome in (narrow, "denied"), (wide, "sent"):
            withheld = {"Content-Type": f"text/plain; a={token['token']}"}
            self.assertEqual(self.send(token, "POST /a", form, withheld), outcome)
            self.assertEqual(self.send(token, "POST /a", gzip.compress(form),
                                       {"Content-Type": FORM, "Content-Encoding": "gzip"}), outcome)
        self.assertEqual([each.headers["Content-Type"] for each in self.upstream.requests],
                         [None, FORM])
        self.assertEqual(self.send(narrow, "POST /a", gzip.compress(b"{}"),
                                   {"Content-Type": JSON, "Content-Encoding": "gzip"}), "sent")

    def test_a_child_gets_no_more_than_its_parent(self):
        lead = self.lead(allow=["secret:api GET /a", "secret:api GET /a/*", "secret:api * /b/**"])
        for wider, example in ("", '"api"'), ("* /a", "api * /a"), ("GET /a/**", "api GET /a/x/x"):
            self.assert_problem(self.holder(lead, 403, allow=[wider]), "denied", example)
        self.expect(self.holder(lead, allow=["GET /a/x*", "PUT /b"]),
                    sent=["GET /a/xy", "PUT /b"], denied=["GET /a/y", "GET /b"])

    def test_a_route_that_could_never_match_is_refused(self):
        for route, words in [("GET", "NAME METHOD PATH"), ("/a", "NAME METHOD PATH"),
                             ("get /a", "the method must be"), ("GET /a?b=c", "no query"),
                             ("GET /a/../b", "servers differ"), ("GET /a**", "whole segment")]:
            self.assert_problem(self.holder(status=400, deny=[route]), "invalid_request", words)

    def test_an_agents_preset_reaches_its_model_and_not_its_account(self):
        for preset, needed, other in [
            ("claude", "anthropic POST /v1/messages", "anthropic POST /v1/messages/batches"),
            ("opencode", "anthropic POST /v1/messages", "anthropic GET /v1/files"),
            ("codex", "openai POST /responses", "openai POST /organization/admin_api_keys"),
            ("gemini", "gemini POST /v1beta/models/m:countTokens", "gemini GET /v1beta/files"),
        ]:
            token = self.token(preset=preset)
            self.assertEqual([self.decision(token, "secret", each) for each in (needed, other)],
                             ["allow", "deny"])
            self.assertEqual(len(token["warnings"]), 1, "that the key is not stored")


class Asks(RouteTest):
    def setUp(self):
        super().setUp()
        self.asker = self.holder(allow=[""], ask=["DELETE /**"])

    def pending(self):
        return self.get("/v1/approvals?state=pending")["approvals"]

    def hold(self, request="DELETE /a", token=None):
        connection = self.begin(token or self.asker, request, "body")
        self.wait_until(self.pending, "the request is held")
        (approval,) = self.pending()
        self.assertEqual(self.upstream.requests, [])
        return connection, approval

    def answer(self, approval, verb="approve", **body):
        self.post(f"/v1/approvals/{approval['id']}/{verb}", **body)

    def test_a_request_waits_for_its_answer(self):
        self.expect(self.asker, sent=["GET /a"])
        connection, approval = self.hold("DELETE /%61")
        self.assertEqual((approval["action"], approval["resource"]), ("secret", "api DELETE /a"))
        self.answer(approval)
        self.assertEqual(self.outcome(connection), "sent")
        self.assertEqual(self.upstream.requests.pop().body, b"body")
        self.assertEqual(self.audit("secret.use")[-1]["detail"]["approval"], approval["id"])

        connection, approval = self.hold()
        self.answer(approval, "deny", reason="not today")
        self.assertEqual((self.outcome(connection), self.upstream.requests), ("denied", []))
        self.assertIn("not today", self.detail)

        connection, approval = self.hold()
        self.answer(approval, scope="token")
        self.assertEqual(self.outcome(connection), "sent")
        self.upstream.requests.clear()
        self.expect(self.asker, sent=["DELETE /a"])
        self.hold("DELETE /b")

    def test_an_approved_request_outlasts_other_changes(self):
        connection, approval = self.hold()
        self.upstream.answer = lambda it: (self.revoke(self.holder()), it.reply())
        self.answer(approval)
        self.assertEqual(self.outcome(connection), "sent")

    def test_an_approval_of_the_name_is_for_every_route(self):
        token = self.holder(ask=[""])
        asked = self.post("/v1/approvals", token, action="secret", resource="api")
        self.answer(asked["approval"], scope="token")
        self.expect(token, sent=["GET /a", "PUT /b"])

    def test_the_wait_ends_with_the_client_the_token_or_the_server(self):
        connection, approval = self.hold()
        connection.close()
        self.wait_until(lambda: not self.pending(), "the ask is withdrawn")

        doomed = self.holder(ask=[""])
        connection, _ = self.hold(token=doomed)
        self.revoke(doomed)
        self.assertEqual(self.outcome(connection), "revoked")
        self.wait_until(lambda: not self.pending(), "the ask is withdrawn")

        connection, _ = self.hold()
        self.stop_server()
        self.assertEqual((self.outcome(connection), self.upstream.requests), ("unreachable", []))
        self.assertEqual(self.server.wait(PATIENCE_S), 0)


class Budget(RouteTest):
    def test_it_counts_the_subtree_exactly_and_across_a_restart(self):
        lead = self.lead(allow=["secret:api"], max_requests=7)
        small = self.holder(lead, allow=["GET /a"], max_requests=1)
        large = self.holder(lead, allow=["GET /a"], ask=["PUT /a"])
        self.expect(small, denied=["GET /b"], sent=["GET /a"], over_budget=["GET /a"])
        self.assertIn("--max-requests 1", self.detail)
        self.restart()
        outcomes = in_parallel(lambda _: self.send(large, "GET /a"), range(12))
        self.assertEqual(sorted(outcomes), ["over_budget"] * 6 + ["sent"] * 6)
        self.assertEqual(len(self.upstream.requests), 6)
        self.assertEqual(self.send(large, "PUT /a"), "over_budget", "and nobody is asked")
        self.assertEqual([self.show(each)["requests_used"] for each in (lead, small, large)],
                         [7, 1, None])
        self.assertIn("7 of 7 used", self.writ("token", "show", lead["id"]).stdout)
