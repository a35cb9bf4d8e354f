"""Token exchange, introspection, revocation and metadata, and other people's clients for them."""
import base64
import json
import unittest
from pathlib import Path

import jwt

from agents_harness import NODE_MODULES
from api_harness import payload_of
from oauth_harness import ACCESS_TOKEN, EXCHANGE, OAuthTest


def details(effect, action, *resources):
    return json.dumps([dict(type="writ", effect=effect, action=action, resource=resources)])


def bearer(token):
    return {"Authorization": f"Bearer {token['token']}"}


def basic(secret):
    return {"Authorization": "Basic " + base64.b64encode(f"app:{secret}".encode()).decode()}


class Exchange(OAuthTest):
    def test_the_subject_token_mints_a_child(self):
        lead = self.lead()
        child = self.trade(lead, ttl_seconds=60, audience="writ", client_id="any", scope="",
                           subject_token=lead["token"] + "\n")
        self.assertEqual(self.response.getheader("Cache-Control"), "no-store")
        self.assertEqual((child["issued_token_type"], child["token_type"], child["expires_in"]),
                         (ACCESS_TOKEN, "Bearer", 60))
        claims = payload_of(child["token"])
        self.assertEqual((claims["sub"], claims["ancestors"]), ("child", [lead["id"]]))
        self.assertEqual(child["authorization_details"], claims["authorization_details"])
        self.assertEqual(self.decision(child, "write", "a"), "allow")
        self.revoke(lead)
        self.assert_dead(child, "revoked")

    def test_details_narrow_it(self):
        lead = self.lead()
        for given, expected in ((details("allow", "read", "my docs/**"), ["allow", "deny", "deny"]),
                                (details("deny", "read", "src"), ["allow", "deny", "allow"]),
                                ("[]", ["deny"] * 3)):
            child = self.trade(lead, authorization_details=given)
            asked = (("read", "my docs/a"), ("read", "src/a"), ("exec", "make"))
            self.assertEqual([self.decision(child, *each) for each in asked], expected)

    def test_each_refusal_has_the_error_that_its_standard_names(self):
        lead, dead = self.lead(), self.lead("dead")
        self.revoke(dead, block=True)
        wrong_details = "invalid_authorization_details"
        for subject, fields, error in (
            (lead, dict(grant_type="password"), "unsupported_grant_type"),
            (lead, dict(grant_type=None), "invalid_request"),
            (lead, dict(grant_type=[EXCHANGE] * 2), "invalid_request"),
            (lead, dict(subject_token_type=None), "invalid_request"),
            (lead, dict(requested_token_type="urn:other"), "invalid_request"),
            (lead, dict(subject_token=None, headers=bearer(lead)), "invalid_request"),
            (lead, dict(headers={"Content-Type": "application/json"}), "invalid_request"),
            (lead, dict(actor=None), "invalid_request"),
            (lead, dict(actor="é\\\"\n"), "invalid_request"),
            (lead, dict(actor="a\0b"), "invalid_request"),
            (lead, dict(actor_token="x"), "invalid_request"),
            (lead, dict(ttl_seconds="1h"), "invalid_request"),
            (lead, dict(audience="other"), "invalid_target"),
            (lead, dict(resource="https://example.com"), "invalid_target"),
            (lead, dict(scope="read"), "invalid_scope"),
            (lead, dict(authorization_details="{"), wrong_details),
            (lead, dict(authorization_details='[{"type":"payment"}]'), wrong_details),
            (lead, dict(authorization_details=details("allow", "net", "*")), wrong_details),
            (self.token(), dict(authorization_details="[]"), "invalid_request"),
            (lead, dict(actor="dead", authorization_details="[]"), "invalid_request"),
            (dead, {}, "invalid_request"),
            ({"token": lead["token"][:-4]}, {}, "invalid_request"),
        ):
            reply = self.trade(subject, 400, **fields)
            self.assertEqual(reply["error"], error, fields)
            self.assertRegex(reply["error_description"], r"\A[ !#-\[\]-~]+\Z")
        self.assertEqual(self.show(lead)["children_used"], 0)

    def test_a_refusal_is_audited_without_the_token(self):
        plain = self.token()
        self.trade(plain, 400)
        [record] = self.audit("token.refused")
        self.assertEqual(record["token"], plain["id"])
        self.assertEqual(record["detail"]["request"], {"actor": "child"})


class Introspection(OAuthTest):
    def test_a_caller_learns_of_the_live_tokens_that_it_may_see(self):
        lead = self.lead()
        child = self.token("child", lead)
        checker = self.token("admin", allow=["admin:check"])
        for credential in (dict(headers=bearer(lead)), dict(headers=basic(checker["token"])),
                           dict(client_secret=child["token"])):
            self.assertEqual(self.form("introspect", token=child["token"], **credential),
                             {**payload_of(child["token"]), "active": True, "token_type": "Bearer"})
        self.assertEqual(self.form("introspect", headers=bearer(child), token=lead["token"]),
                         {"active": False})
        self.revoke(lead)
        for text in (child["token"], "nonsense"):
            self.assertEqual(self.form("introspect", headers=bearer(checker), token=text),
                             {"active": False})

    def test_the_record_outranks_the_copy(self):
        token = self.token()
        renewed = self.post(f"/v1/tokens/{token['id']}/renew", ttl_seconds=60)
        reply = self.form("introspect", headers=bearer(self.admin), token=token["token"])
        self.assertEqual(reply["exp"], renewed["expires_at"])

    def test_the_caller_must_authenticate(self):
        token = self.token()
        for headers, scheme in (({}, "Bearer"), (bearer({"token": "x"}), "Bearer"),
                                (basic("x"), "Basic"), ({"Authorization": "Basic !"}, "Basic")):
            reply = self.form("introspect", 401, headers, token=token["token"])
            self.assertEqual(reply["error"], "invalid_client")
            self.assertRegex(self.response.getheader("WWW-Authenticate"), f"^{scheme}")
        self.form("introspect", 400, bearer(token))
        self.form("introspect", 400, bearer(token), token="x", client_secret=token["token"])


class Revocation(OAuthTest):
    def test_a_token_revokes_itself_and_stops_its_subtree(self):
        lead = self.lead()
        ending = self.supervise(run := self.admit(self.token("child", lead)))
        reply = self.form("revoke", token=lead["token"], token_type_hint="refresh_token")
        self.assertEqual(ending.result()["state"], "revoked")
        self.assertIn(run["id"], reply["runs_ended"] + [r["id"] for r in reply["runs_unanswered"]])
        for text in (lead["token"], "nonsense"):
            self.form("revoke", token=text)
            self.form("revoke", headers=bearer(self.admin), token=text)
        self.form("revoke", 400)

    def test_a_client_revokes_only_within_its_scope(self):
        lead = self.lead()
        child = self.token("child", lead)
        reply = self.form("revoke", 400, bearer(child), token=lead["token"])
        self.assertEqual(reply["error"], "unauthorized_client")
        self.form("revoke", 401, basic("wrong"), token=child["token"])
        self.assert_live(lead, child)
        self.form("revoke", client_secret=lead["token"], token=child["token"])
        self.assert_dead(child, "revoked")


class OtherLibraries(OAuthTest):
    FLAGS = ("--listen", "127.0.0.1:0")

    def test_pyjwt_verifies_a_token_from_the_key_set(self):
        metadata = self.api("GET", "/.well-known/oauth-authorization-server")
        self.assertEqual(metadata["jwks_uri"], "http://localhost/.well-known/jwks.json")
        keys = jwt.PyJWKClient(f"{self.url()}/.well-known/jwks.json")

        def verify(text):
            return jwt.decode(text, keys.get_signing_key_from_jwt(text).key, ["EdDSA"],
                              audience="writ", issuer=metadata["token_issuer"])

        token = self.token()
        self.assertEqual(verify(token["token"])["jti"], token["id"])
        forged = token["token"].rsplit(".", 1)[0] + "." + self.token()["token"].split(".")[2]
        self.assertRaises(jwt.InvalidSignatureError, verify, forged)

    @unittest.skipUnless((NODE_MODULES / "openid-client").exists(),
                         "openid-client is not installed; `make test` installs it")
    def test_openid_client_and_jose(self):
        self.restart()  # so that the client must take up the server's nonce
        self.execute("node", Path(__file__).with_name("oauth_client.cjs"),
                     token=self.lead()["token"],
                     env={"NODE_PATH": str(NODE_MODULES), "SERVER": self.url()})
