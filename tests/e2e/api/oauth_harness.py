"""Forms, and DPoP proofs made by PyJWT."""
import base64
import hashlib
import json
import time
import urllib.parse
import uuid

import jwt
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from api_harness import ApiTest

EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def sha256(text):
    return base64url(hashlib.sha256(text.encode()).digest())


class Key:
    def __init__(self):
        self.private = Ed25519PrivateKey.generate()
        point = self.private.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
        self.jwk = {"crv": "Ed25519", "kty": "OKP", "x": base64url(point)}
        self.id = sha256(json.dumps(self.jwk, separators=(",", ":")))

    def proof(self, method, url, token=None, header=None, **changes):
        claims = {"jti": str(uuid.uuid4()), "htm": method, "iat": int(time.time()),
                  "htu": urllib.parse.urljoin("http://localhost", url),
                  "ath": token and sha256(token["token"]), **changes}
        return jwt.encode({name: value for name, value in claims.items() if value is not None},
                          self.private, "EdDSA",
                          {"typ": "dpop+jwt", "jwk": self.jwk, **(header or {})})

    def headers(self, method, url, token, **changes):
        return {"Authorization": f"DPoP {token['token']}",
                "DPoP": self.proof(method, url, token, **changes)}


class OAuthTest(ApiTest):
    def send(self, method, path, headers, body=None, status=200):
        """Gives the reply's JSON, and keeps the response."""
        self.response, reply = self.exchange(self.connect(), method, path, None, body, headers)
        self.assertEqual(self.response.status, status, reply)
        return reply

    def form(self, endpoint, status=200, headers=None, **fields):
        body = urllib.parse.urlencode({k: v for k, v in fields.items() if v is not None}, True)
        headers = {"Content-Type": "application/x-www-form-urlencoded", **(headers or {})}
        return self.send("POST", f"/oauth/{endpoint}", headers, body, status)

    def trade(self, subject, status=200, headers=None, **fields):
        fields = {"grant_type": EXCHANGE, "subject_token": subject["token"],
                  "subject_token_type": ACCESS_TOKEN, "actor": "child", **fields}
        reply = self.form("token", status, headers, **fields)
        return {**reply, "token": reply["access_token"]} if status == 200 else reply

    def url(self):
        return self.get("/v1/server")["listen"][0]
