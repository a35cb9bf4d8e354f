"""The API's description. The harness checks every other test's exchanges against it."""
import json
import re

import jsonschema

import openapi
from harness import write
from oauth_harness import Key, OAuthTest


class Description(OAuthTest):
    def test_it_is_served_as_it_is_written_and_its_schemas_are_valid(self):
        self.assertEqual(self.api("GET", "/openapi.json"), openapi.DOCUMENT)
        self.assertEqual(openapi.DOCUMENT["info"]["version"], self.get("/v1/server")["version"])
        names = [operation["operationId"] for _, _, operation in openapi.operations()]
        self.assertEqual(len(names), len(set(names)))
        for _, _, operation in openapi.operations():
            for message in (operation.get("requestBody", {}), *operation["responses"].values()):
                for content in openapi.follow(message).get("content", {}).values():
                    schema = openapi.closed(content.get("schema", {}))
                    jsonschema.Draft202012Validator.check_schema(schema)

    def test_the_replies_that_otherwise_only_writ_reads(self):
        rules = self.get("/v1/policy/versions/1")["rules"]
        self.stop_server()
        managed = write(self.scratch / "managed.json", json.dumps({"rules": rules}))
        self.serve("--managed-policy", managed)
        self.assertEqual(self.get("/v1/policy/managed")["rules"], rules)
        self.assertEqual(len(self.get("/v1/policy/versions")["versions"]), 1)
        token = self.token()
        self.assertEqual(len(self.get("/v1/grant", token)["grant"]["layers"]), 3)
        self.revoke(token, block=True)
        self.assertEqual(self.get("/v1/blocks")["blocks"][0]["actor"], "worker")

    def test_the_harness_notices_a_reply_that_differs(self):
        def mismatch(reply, status=200, path="/v1/whoami", media_type="application/json"):
            return openapi.mismatch("GET", path, None, status, media_type, reply)

        real = self.get("/v1/whoami")
        self.assertIsNone(mismatch(real))
        self.assertIn("extra", mismatch({**real, "extra": 1}))
        self.assertIn("state", mismatch({**real, "state": "well"}))
        self.assertIn("actor", mismatch({k: v for k, v in real.items() if k != "actor"}))
        self.assertIn("201", mismatch(real, 201))
        self.assertIn("200", mismatch(real, path="/v1/unknown"))
        self.assertIn("text/plain", mismatch(real, media_type="text/plain"))

    def test_no_route_takes_a_bound_token_without_its_key(self):
        bound = self.lead("admin", allow=["admin:*"], dpop_jkt=Key().id)
        headers = {"Authorization": f"Bearer {bound['token']}",
                   **{f"X-Forwarded-{name}": "/" for name in ("Method", "Proto", "Host", "Uri")}}
        for method, path, operation in openapi.operations():
            if operation["x-writ-access"] in ("public", "lease"):
                continue
            if path == "/oauth/token":
                reply = self.trade(bound, 400)
            elif path.startswith("/oauth/"):
                reply = self.form(path.split("/")[-1], 401, headers, token=bound["token"])
            else:
                reply = self.send(method, re.sub(r"{\w+}", bound["id"], path), headers, status=401)
            self.assertEqual(reply["code"], "invalid_dpop_proof", path)
