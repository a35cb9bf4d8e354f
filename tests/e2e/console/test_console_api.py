"""The console's side of the server: links, sessions, pages, origins, and trying things out."""
import contextlib
import http.client
import json
import socket
import sqlite3
from urllib.parse import urlsplit

from api_harness import ApiTest, commit_id, in_parallel
from harness import PATIENCE_S
from oauth_harness import Key
from remote_harness import URL, RemoteTest


class ConsoleTest(ApiTest):
    def link(self, by=None, status=201, **body):
        return self.post("/v1/console/links", by, status, **body)

    def sign_in(self, link, status=201):
        return self.api("POST", "/v1/console/sign-in", body={"code": link["code"]}, status=status)

    def auditor(self, **fields):
        self.add_rules({"effect": "allow", "actor": "ann", "action": "admin", "resource": "*"})
        return self.token("ann", allow=["admin:audit"], ttl_seconds=600, **fields)


class Sessions(ConsoleTest):
    def test_a_code_is_spent_once_even_by_racers(self):
        link = self.link()
        replies = in_parallel(lambda _: self.sign_in(link, None), range(8))
        (session,) = [reply for reply in replies if "token" in reply]
        self.assert_live(session)
        self.restart()
        self.assert_problem(self.sign_in(link, 401), "expired", "has been used")
        self.assert_problem(self.sign_in({"code": link["code"][1:]}, 401), "bad_signature")

    def test_a_link_expires_and_its_code_is_never_stored(self):
        old, new = self.link(ttl_seconds=11), self.link()
        self.stop_server()
        self.assertNotIn(new["code"].encode(), (self.writ_home / "writ.db").read_bytes())
        with contextlib.closing(sqlite3.connect(self.writ_home / "writ.db")) as database, database:
            database.execute(
                "UPDATE mint_keys SET body = json_set(body, '$.expires_at', unixepoch())"
                " WHERE body ->> 'ttl_seconds' = 11")
        self.serve()
        self.assert_problem(self.sign_in(old, 401), "expired", "has expired")
        self.assert_live(self.sign_in(new))

    def test_a_session_is_a_listed_token_whose_actions_are_audited(self):
        session = self.sign_in(self.link(ttl_seconds=90))
        self.assertEqual(session["expires_at"] - session["issued_at"], 90)
        listed = self.get("/v1/tokens")["tokens"]
        self.assertEqual([token["id"] for token in listed if token["console"]], [session["id"]])
        self.revoke(self.token(), by=session)
        self.assertEqual(self.audit("token.revoke")[0]["token"], session["id"])
        self.assertEqual(len(self.audit("console.link")), 1)
        self.revoke(session)
        self.assert_dead(session, "revoked")

    def test_a_session_of_the_admin_can_neither_mint_nor_prolong_itself(self):
        session = self.sign_in(self.link())
        self.assert_problem(self.token(by=session, status=403), "denied", "delegate")
        self.assert_problem(self.link(session, 403), "denied")
        self.post(f"/v1/tokens/{session['id']}/renew", session, 403)
        self.post("/v1/server/stop", session, 403)

    def test_a_session_has_no_more_than_its_asker_and_ends_with_it(self):
        ann = self.auditor()
        session, unspent = self.sign_in(self.link(ann)), self.link(ann)
        self.assertEqual((session["actor"], session["allow"]), ("ann", ["admin:audit"]))
        self.assertEqual(session["expires_at"], ann["expires_at"])
        self.get("/v1/audit", session)
        self.get("/v1/policy", session, 403)
        self.revoke(ann)
        self.assert_dead(session, "revoked")
        self.assert_problem(self.sign_in(unspent, 401), "revoked")

    def test_an_agent_gets_no_link(self):
        self.assert_problem(self.link(self.lead(), 403, listen=True), "denied", "admin:tokens")
        self.assertEqual(self.get("/v1/server")["listen"], [])

    def test_a_bound_token_is_not_traded_for_an_unbound_session(self):
        key, path = Key(), "/v1/console/links"
        headers = key.headers("POST", path, self.auditor(dpop_jkt=key.id),
                              nonce=self.get("/v1/nonce")["nonce"])
        self.assert_problem(self.api("POST", path, None, {}, 403, headers), "denied", "browser")

    def test_a_token_in_a_sandbox_gets_no_link(self):
        ann = self.auditor()
        run, inside = self.admit(ann), self.connect()
        self.exchange(inside, "POST", f"/v1/runs/{run['id']}/confine", run["lease"], {})
        _, problem = self.exchange(inside, "POST", "/v1/console/links", ann["token"], {})
        self.assert_problem(problem, "denied", "inside a sandbox")
        self.link(ann)

    def test_signing_out_ends_the_session_and_leaves_its_approvals(self):
        session, worker = self.sign_in(self.link()), self.token(ask=["exec:make *"])
        asked = self.post("/v1/approvals", worker, action="exec", resource="make")["approval"]
        self.post(f"/v1/approvals/{asked['id']}/approve", session, scope="token")
        self.assertEqual(self.post("/v1/console/sign-out", session), {})
        self.assert_dead(session, "expired")
        self.assertEqual(self.decision(worker, "exec", "make"), "allow")
        self.post("/v1/console/sign-out", worker, 400)

    def test_a_session_grants_an_asked_right_but_no_admin_right(self):
        self.add_rules({"effect": "allow", "actor": "web", "action": "admin", "resource": "keys"})
        session, web = self.sign_in(self.link()), self.token("web")
        host, keys = (self.post("/v1/approvals", web, right=right)["approval"]["id"]
                      for right in ("net:example.com", "admin:keys"))
        waiting = self.get("/v1/approvals", session)["approvals"]
        self.assertEqual([ask["may_approve"] for ask in waiting], [True, False])
        self.assertEqual(self.post(f"/v1/approvals/{host}/approve", session)["token"], web["id"])
        self.assertEqual(self.decision(web, "net", "example.com:443"), "allow")
        refusal = self.post(f"/v1/approvals/{keys}/approve", session, 403)
        self.assert_problem(refusal, "denied", "no admin right")
        self.post(f"/v1/approvals/{keys}/approve")

    def test_a_session_without_admin_tokens_grants_no_right(self):
        self.add_rules({"effect": "allow", "actor": "ann", "action": "admin", "resource": "*"})
        session = self.sign_in(self.link(self.token("ann", allow=["admin:approvals"])))
        asked = self.post("/v1/approvals", self.token(), right="net:example.com")["approval"]
        self.post(f"/v1/approvals/{asked['id']}/approve", session, 403)
        self.post(f"/v1/approvals/{asked['id']}/deny", session)

    def test_revoking_everyone_from_the_console_leaves_its_user_and_the_admin_signed_in(self):
        self.add_rules({"effect": "allow", "actor": ["ann", "bob"], "action": "admin",
                        "resource": "*"})
        ann, bob = (self.token(name, allow=["admin:tokens", "delegate:*"])
                    for name in ("ann", "bob"))
        hers, her_other, his, admins = (self.sign_in(self.link(by)) for by in (ann, ann, bob, None))
        worker = self.token("web", ann)
        self.post("/v1/tokens/revoke", hers, all=True)
        self.assert_live(ann, hers, her_other, admins)
        for token in bob, his, worker:
            self.assert_dead(token, "revoked")
        self.post("/v1/tokens/revoke", all=True)
        self.assert_dead(admins, "revoked")


class Panel(ConsoleTest):
    def test_a_token_says_which_revocation_ended_it(self):
        lead = self.lead()
        path = f"/v1/tokens/{self.token('web', lead)['id']}"
        self.assertNotIn("revocation", self.get(path))
        self.post(f"/v1/tokens/{lead['id']}/revoke", reason="done")
        self.assertEqual(self.get(path)["revocation"],
                         {"token": lead["id"], "actor": "lead", "how": "by admin (done)"})

    def test_commits_are_listed_for_a_subtree_and_to_nobody_outside_it(self):
        lead, stranger = self.lead(), self.token("stranger")
        web = self.token("web", lead, worktree="web")
        run, commit = self.admit(web, worktree="web"), commit_id(1)
        self.as_run(run, "publish", 201, version=run["version"], branch="writ/web", new=commit,
                    commits=[commit])
        for token in web, lead:
            (listed,) = self.get(f"/v1/tokens/{token['id']}/commits", lead)["commits"]
            self.assertEqual((listed["commit"], listed["actor"]), (commit, "web"))
        self.assertEqual(self.get(f"/v1/tokens/{stranger['id']}/commits"), {"commits": []})
        self.get(f"/v1/tokens/{web['id']}/commits", stranger, 404)


class Port(ConsoleTest):
    def setUp(self):
        super().setUp()
        self.url = urlsplit(self.writ("console").stdout.strip())

    def fetch(self, path, method="GET", body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection = http.client.HTTPConnection(self.url.netloc, timeout=PATIENCE_S)
        with contextlib.closing(connection):
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            response.body = response.read()
        return response

    def test_writ_console_opens_one_port_and_keeps_the_code_in_the_fragment(self):
        self.assertRegex(self.url.geturl(), r"^http://127\.0\.0\.1:\d+/console/#code=[0-9a-f]{48}$")
        for flags in ((), ("--port", str(self.url.port))):
            self.assertEqual(urlsplit(self.writ_json("console", *flags)["url"])[1], self.url.netloc)
        _, taken = self.listen(socket.AF_INET, ("127.0.0.1", 0))
        self.assertIn("in use", self.writ("console", "--port", str(taken), status=1).stderr)
        self.assertEqual(self.get("/v1/server")["listen"], [f"http://{self.url.netloc}"])

    def test_only_a_caller_on_the_socket_opens_a_port(self):
        bearer = f"Bearer {self.admin_token()}"
        reply = self.fetch("/v1/console/links", "POST", '{"listen":true}', Authorization=bearer)
        self.assertEqual(reply.status, 403)
        server = f"http://{self.url.netloc}"
        printed = self.writ("console", token=self.admin_token(), env={"WRIT_URL": server}).stdout
        self.assertTrue(printed.startswith(f"{server}/console/#code="), printed)

    def test_pages_come_with_a_strict_policy(self):
        page = self.fetch("/console/")
        self.assertIn(b"<title>Writ</title>", page.body)
        policy = page.headers["Content-Security-Policy"]
        for directive in ("default-src 'none'", "frame-ancestors 'none'", "trusted-types 'none'"):
            self.assertIn(directive, policy)
        self.assertNotIn("unsafe", policy)
        self.assertIn("text/javascript", self.fetch("/console/main.js").headers["Content-Type"])
        self.assertEqual(self.fetch("/").headers["Location"], "console/")
        for path in ("/console/absent.js", "/console/../pages.c"):
            self.assertEqual(self.fetch(path).status, 404)

    def test_a_foreign_host_is_refused(self):
        for path in ("/console/", "/healthz"):
            for host in ("localhost", "localhost:9", "127.0.0.1:9", "[::1]", "[::1]:9"):
                self.assertEqual(self.fetch(path, Host=host).status, 200, host)
            for host in ("example.com", "localhost.example.com:80", "0.0.0.0:80", "[::]", ":", ""):
                self.assertEqual(self.fetch(path, Host=host).status, 403, host)
        self.api("GET", "/healthz", headers={"Host": "example.com"})

    def test_another_origin_cannot_even_spend_a_code(self):
        def sign_in(**headers):
            return self.fetch("/v1/console/sign-in", "POST", body, **headers).status

        body = json.dumps({"code": self.url.fragment.removeprefix("code=")})
        for origin in ("https://example.com", "null", "http://127.0.0.1:9"):
            self.assertEqual(sign_in(Origin=origin), 403, origin)
        self.assertEqual(sign_in(Sec_Fetch_Site="same-site"), 403)
        self.assertEqual(sign_in(Origin=f"http://{self.url.netloc}"), 201)

    def test_another_site_may_only_link_to_the_console(self):
        for path, kind, status in (("/console/", "document", 200), ("/console/", "iframe", 403),
                                   ("/healthz", "document", 403)):
            reply = self.fetch(path, Sec_Fetch_Site="cross-site", Sec_Fetch_Dest=kind)
            self.assertEqual(reply.status, status, (path, kind))


class OverTls(RemoteTest):
    def test_the_link_is_on_the_servers_own_address(self):
        def curl(*words):
            return self.execute("curl", "-fsS", "--cacert", self.ca_file, *words).stdout

        link = self.writ("console", token=self.admin, env=self.remote).stdout.strip()
        page, code = link.split("#code=")
        self.assertEqual(page, f"{URL}/console/")
        self.assertIn("<title>Writ</title>", curl(page))
        body = json.dumps({"code": code})
        session = curl(f"{URL}/v1/console/sign-in", "-H", f"Origin: {URL}", "-d", body)
        self.assertTrue(json.loads(session)["console"])


class Trials(ConsoleTest):
    def decide(self, by=None, status=200, **body):
        question = {"action": "exec", "resource": "make deploy", **body}
        return self.post("/v1/policy/test", by, status, **question)

    def validate(self, text):
        return self.post("/v1/policy/validate", text=text)

    def test_a_decision_for_another_token_or_for_an_actor(self):
        web = self.token("web", ask=["exec:make *"])
        self.assertEqual(self.decide(token=web["id"])["decision"], "ask")
        self.assertEqual(self.decide(actor="web")["decision"], "allow")
        self.add_rules({"effect": "deny", "actor": "web", "action": "exec", "resource": "make *"})
        (part,) = self.decide(actor="web", explain=True)["parts"]
        self.assertEqual([(each["layer"], each["decision"]) for each in part["layers"]],
                         [("policy", "deny")])
        secret = self.decide(actor="api", action="read", resource="~/.ssh/id_ed25519")
        self.assertEqual(secret["decision"], "deny")

    def test_deciding_for_others_needs_the_right_and_one_live_subject(self):
        web = self.token("web")
        self.assert_problem(self.decide(web, 403, actor="web"), "denied", "admin")
        for body in ({}, {"actor": "web", "token": web["id"]}, {"actor": "system"}):
            self.decide(status=400, **body)
        self.revoke(web)
        self.assert_problem(self.decide(status=404, token=web["id"]), "not_found")

    def test_a_dry_run_names_what_a_revocation_would_take(self):
        web = self.token("web")
        for choice in ({"all": True}, {"actor": "web", "block": True}):
            reply = self.post("/v1/tokens/revoke", dry_run=True, **choice)
            self.assertEqual(reply["revoked"], [web["id"]])
        self.assert_live(web, self.token("web"))
        self.assertEqual(self.audit("token.revoke"), [])
        self.post("/v1/tokens/revoke", all=True, dry_run=False)
        self.assert_dead(web, "revoked")

    def test_validating_finds_the_place_and_saves_nothing(self):
        admin = '{"effect": "allow", "actor": "admin", "action": "admin", "resource": "*"}'
        for text, words in (
            (f'{{"rules": [\n{admin},\n{admin.replace("allow", "alow")}]}}', "line 3, column 2"),
            ('{"rules": [\n}', "line 2"),
            ('{"rules": []}', "admin"),
            ("", "empty"),
        ):
            reply = self.validate(text)
            self.assertFalse(reply["valid"])
            self.assertIn(words, reply["message"])
        reply = self.validate(f'\ufeff{{"rules": [ // twice\r\n{admin}, {admin},]}}')
        self.assertTrue(reply["valid"])
        self.assertEqual(reply["policy"]["rules"], [json.loads(admin)] * 2)
        self.assertEqual([finding["kind"] for finding in reply["findings"]], ["redundant"])
        self.assertEqual(self.get("/v1/policy")["version"], 1)
        self.post("/v1/policy/validate", self.token(), 403, text="{}")
