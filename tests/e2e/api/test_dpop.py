"""Tokens that are bound to a key."""
import json
import time
from pathlib import Path

import jwt

import postgres
from api_harness import in_parallel, payload_of
from harness import WritTest, write
from oauth_harness import Key, OAuthTest
from remote_harness import HOST, PORT, URL, RemoteTest

PLAN = Path(__file__).resolve().parents[3] / "docs/examples/plan.json"


class Proofs(OAuthTest):
    def setUp(self):
        super().setUp()
        self.key = Key()
        self.bound = self.lead(dpop_jkt=self.key.id)

    def whoami(self, status=200, **changes):
        headers = self.key.headers("GET", "/v1/whoami", self.bound, **changes)
        return self.send("GET", "/v1/whoami", headers, status=status)

    def proven(self, path, token, status=200, **body):
        return self.send("POST", path, self.key.headers("POST", path, token), body, status)

    def test_a_proof_must_be_by_the_key_for_the_request_and_of_now(self):
        self.assertEqual(payload_of(self.bound["token"])["cnf"], {"jkt": self.key.id})
        self.assertEqual(self.whoami()["dpop_jkt"], self.key.id)
        self.whoami(htu="HTTP://LocalHost:80/v1/whoami?a#b", iat=time.time())
        self.whoami(nbf=time.time(), exp=time.time() + 300)
        for changes in (
            dict(exp=time.time() - 5), dict(nbf=time.time() + 300),
            dict(htm="POST"), dict(htu="http://localhost/v1/grant"), dict(htu=None),
            dict(htu="http://example.com/v1/whoami"), dict(htu="https://localhost/v1/whoami"),
            dict(ath=None), dict(ath="x"), dict(jti=None), dict(iat=None), dict(iat=1e300),
            dict(iat=time.time() - 300), dict(iat=time.time() + 300), dict(pad="x" * 8192),
            dict(header={"typ": "JWT"}), dict(header={"crit": ["b"]}), dict(header={"jwk": None}),
            dict(header={"jwk": Key().jwk}), dict(header={"jwk": {**self.key.jwk, "d": "x"}}),
        ):
            self.assert_problem(self.whoami(401, **changes), "invalid_dpop_proof")
            self.assertRegex(self.response.getheader("WWW-Authenticate"), "^DPoP .*algs=")

        good = self.key.headers("GET", "/v1/whoami", self.bound)
        unsigned = jwt.encode(payload_of(good["DPoP"]), None, "none",
                              {"typ": "dpop+jwt", "jwk": self.key.jwk})
        for headers in (
            Key().headers("GET", "/v1/whoami", self.bound), {**good, "DPoP": unsigned},
            {**good, "Authorization": f"Bearer {self.bound['token']}"},
            {"Authorization": good["Authorization"]},
            self.key.headers("GET", "/v1/whoami", self.token()),
        ):
            self.send("GET", "/v1/whoami", headers, status=401)

    def test_no_header_can_move_a_proof_to_another_path(self):
        for url, host in (("/", "localhost?"), ("/", "localhost#"),
                          ("/v1/grant", "localhost/v1/grant?"), ("/a/v1/whoami", "localhost/a"),
                          ("http://localhost:1@example.com/v1/whoami", "localhost:1@example.com")):
            headers = {**self.key.headers("GET", url, self.bound), "Host": host}
            self.assert_problem(self.send("GET", "/v1/whoami", headers, status=401),
                                "invalid_dpop_proof", "Host")

        self.add_rules(dict(effect="allow", actor="*", action="http.get", resource="*"))
        reader = self.token(allow=["http.get:wiki/*"], dpop_jkt=self.key.id)
        for scheme, host, uri, status in (("https", "wiki", "/", 200),
                                          ("https", "wiki?", "/a", 401),
                                          ("https://wiki#", "wiki", "/a", 401)):
            self.send("GET", "/v1/forward-auth/wiki", {
                **self.key.headers("GET", "https://wiki/", reader), "X-Forwarded-Method": "GET",
                "X-Forwarded-Proto": scheme, "X-Forwarded-Host": host, "X-Forwarded-Uri": uri,
            }, status=status)

    def test_a_proof_counts_once(self):
        headers = self.key.headers("GET", "/v1/whoami", self.bound)
        replies = in_parallel(lambda _: self.api("GET", "/v1/whoami", None, None, None, headers),
                              range(8))
        self.assertEqual(sum("id" in reply for reply in replies), 1)
        connection = self.connect()
        for _ in range(600):  # enough for the server's table to grow
            others = self.key.headers("GET", "/v1/whoami", self.bound)
            connection.request("GET", "/v1/whoami", headers=others)
            self.assertIn(b'"live"', connection.getresponse().read())
        self.assert_problem(self.send("GET", "/v1/whoami", headers, status=401),
                            "invalid_dpop_proof", "has been used")

    def test_a_restart_revives_no_proof(self):
        used = [self.key.headers("GET", "/v1/whoami", self.bound, **changes) for changes in
                (dict(iat=time.time() + 50), dict(nonce=self.get("/v1/nonce")["nonce"]))]
        for headers in used:
            self.send("GET", "/v1/whoami", headers)
        self.restart()
        for headers in used:
            self.assert_problem(self.send("GET", "/v1/whoami", headers, status=401),
                                "use_dpop_nonce")
        self.whoami(nonce=self.response.getheader("DPoP-Nonce"))

    def test_a_large_body_needs_one_proof(self):
        admin = self.token("admin", allow=["admin:policy"], dpop_jkt=self.key.id)
        policy = json.dumps(self.get("/v1/policy")) + " " * (2 << 20)
        self.send("PUT", "/v1/policy", self.key.headers("PUT", "/v1/policy", admin), policy)

    def test_an_older_copy_and_a_child_are_bound_too(self):
        renewed = self.post(f"/v1/tokens/{self.bound['id']}/renew", ttl_seconds=99)
        child = self.proven("/v1/tokens", self.bound, 201, actor="child")
        for token in (self.bound, renewed, child):
            self.assert_dead(token, "invalid_dpop_proof")
            self.proven("/v1/check", token, action="exec", resource="ls")
        other = Key().id
        reply = self.proven("/v1/tokens", self.bound, 201, actor="child", dpop_jkt=other)
        self.assertEqual(reply["dpop_jkt"], other)
        self.assert_problem(self.token(status=400, dpop_jkt="x"), "invalid_request", "thumbprint")

    def test_oauth_binds_to_the_key_of_a_proof_and_demands_it_afterwards(self):
        def proof(endpoint, key=self.key):
            return {"DPoP": key.proof("POST", f"/oauth/{endpoint}")}

        child = self.trade(self.lead("plain"), headers=(used := proof("token")))
        self.assertEqual(child["token_type"], "DPoP")
        about = self.form("introspect", client_secret=self.admin_token(), token=child["token"])
        self.assertEqual((about["cnf"], about["token_type"]), ({"jkt": self.key.id}, "DPoP"))

        for headers in ({}, proof("token", Key()), used):
            self.assertEqual(self.trade(self.bound, 400, headers)["error"], "invalid_dpop_proof")
        self.trade(self.bound, headers=proof("token"))
        text = self.bound["token"]
        self.form("introspect", 400, client_secret=text, token=text)
        self.form("revoke", 400, token=text)
        self.whoami()
        self.form("revoke", headers=proof("revoke"), token=text)
        self.assert_problem(self.whoami(401), "revoked")

    def test_a_lease_without_the_key_cannot_stand_in_for_it(self):
        run = self.proven("/v1/runs", self.bound, 201, command=["true"])
        path, lease = f"/v1/runs/{run['id']}/confine", {"token": run["lease"]}
        connection = self.connect()
        for headers, status in (({"Authorization": f"Bearer {run['lease']}"}, 401),
                                (Key().headers("POST", path, lease), 401),
                                (self.key.headers("POST", path, lease), 200)):
            self.assertEqual(self.exchange(connection, "POST", path, None, {}, headers)[0].status,
                             status)
            response, _ = self.exchange(connection, "GET", "/v1/whoami", self.bound["token"])
            self.assertEqual(response.status, status)

        foreign = self.proven("/v1/tokens", self.bound, 201, actor="far", dpop_jkt=Key().id)
        for path, token, status in (("/v1/check", foreign, 401),
                                    (f"/v1/tokens/{foreign['id']}/renew", self.bound, 403)):
            response, _ = self.exchange(connection, "POST", path, token["token"], {})
            self.assertEqual(response.status, status)

        # A lease needs no key, so one that was got without the key would work outside.
        response, _ = self.exchange(connection, "POST", "/v1/runs", self.bound["token"],
                                    {"command": ["true"]})
        self.assertEqual(response.status, 403)


class SeveralServers(OAuthTest):
    FLAGS = None

    def test_a_proof_counts_at_one_server_alone(self):
        database = postgres.shared()
        flags = ("--store", database.url(database.create()), "--max-lag", "60s")
        self.serve(*flags)
        key = Key()
        bound = self.token(dpop_jkt=key.id)
        self.send("GET", "/v1/whoami", key.headers("GET", "/v1/whoami", bound), status=401)
        used = key.headers("GET", "/v1/whoami", bound, nonce=self.response.getheader("DPoP-Nonce"))
        self.send("GET", "/v1/whoami", used)

        self.serve(*flags, env={"WRIT_HOME": str(self.scratch / "second")})
        self.socket_path = self.scratch / "second/writd.sock"
        self.assert_problem(self.send("GET", "/v1/whoami", used, status=401), "use_dpop_nonce")
        nonce = self.response.getheader("DPoP-Nonce")
        self.send("GET", "/v1/whoami", key.headers("GET", "/v1/whoami", bound, nonce=nonce))


class CommandLine(WritTest):
    def elsewhere(self):
        return {"WRIT_HOME": str(self.scratch / "other"),
                "WRIT_URL": f"unix:{self.writ_home}/writd.sock"}

    def test_a_bound_token_runs_only_where_its_key_is(self):
        token = self.mint("worker", "--bind")
        self.assertEqual((self.writ_home / "dpop.key").stat().st_mode & 0o777, 0o600)
        self.assertIn(self.writ("token", "key").stdout, self.writ("whoami", token=token).stdout)
        self.assertEqual(self.sh(token, "echo ran").stdout, "ran\n")
        self.assertIn("is bound", self.sh(token, "true", env=self.elsewhere(), status=126).stderr)
        self.writ("run", "--as", "once", "--bind", "--", "true")

        theirs = self.writ("token", "key", env=self.elsewhere()).stdout.strip()
        token = self.mint("worker", f"--bind-to={theirs}")
        self.writ("check", "exec", "ls", token=token, status=1)
        self.writ("check", "exec", "ls", token=token, env=self.elsewhere())
        self.writ("token", "mint", "worker", "--bind", f"--bind-to={theirs}", status=2)

    def test_a_bound_token_waits_for_approval_and_leads_a_swarm(self):
        lead = self.mint("lead", "--bind", "--allow", "delegate:*", "--ask", "exec:id *")
        run = self.spawn("writ", "run", "--no-prompt", "--", "id", token=lead)
        [approval] = self.wait_until(lambda: self.writ_json("approvals", "list")["approvals"],
                                     "it asks")
        self.writ("approvals", "approve", approval["id"])
        self.assertIn("uid=", self.finish(run).stdout)
        self.assertIn("3 of 3 succeeded", self.writ("swarm", PLAN, token=lead).stdout)

    def test_one_key_is_made_however_many_ask_and_a_damaged_one_is_kept(self):
        keys = in_parallel(lambda _: self.writ("token", "key").stdout, range(6))
        self.assertEqual(len(set(keys)), 1)
        write(self.writ_home / "dpop.key", "short")
        self.assertIn("damaged", self.writ("token", "key", status=1).stderr)
        self.assertEqual((self.writ_home / "dpop.key").read_text(), "short")

    def test_a_sandbox_delegates_without_the_key_and_leaks_nothing_of_use(self):
        lead = self.mint("lead", "--bind", "--allow", "delegate:*", "--allow", "read:/**")
        nested = self.sh(lead, f"""
            ! cat {self.writ_home}/dpop.key &&
            ! writ token mint thief --bind-to={Key().id} &&
            writ run --as deep --allow 'delegate:*' -- writ run --as deeper -- echo nested &&
            writ token mint child""")
        self.assertIn("bound to its own key", nested.stderr)
        word, child = nested.stdout.split()
        self.assertEqual(word, "nested")
        self.writ("whoami", token=child, env=self.elsewhere(), status=1)
        self.writ("whoami", token=child)


class OverTls(RemoteTest):
    def test_proofs_name_a_host_of_the_certificate(self):
        token = self.mint("worker", "--bind", token=self.admin, env=self.remote)
        self.sh(token, "true", env=self.remote)

        key = Key()
        binding = f"--bind-to={key.id}"
        bound = {"token": self.mint("app", binding, token=self.admin, env=self.remote)}
        for host, expected in ((f"{HOST}:{PORT}", '"live"'), ("other.example", "certificate")):
            headers = {"Host": host, **key.headers("GET", f"https://{host}/v1/whoami", bound)}
            flags = [f"-H{name}: {value}" for name, value in headers.items()]
            self.assertIn(expected, self.execute("curl", "-s", "--cacert", self.ca_file, *flags,
                                                 f"{URL}/v1/whoami").stdout)
