// npm's openid-client and jose against the server at $SERVER, with a delegating $WRIT_TOKEN.
const assert = require("node:assert/strict");

async function main() {
  const client = await import(require.resolve("openid-client"));
  const jose = await import(require.resolve("jose"));
  const server = new URL(process.env.SERVER);
  const lead = process.env.WRIT_TOKEN;
  const discover = (authentication) =>
    client.discovery(server, "orchestrator", undefined, authentication, {
      algorithm: "oauth2",
      execute: [client.allowInsecureRequests],
    });
  const anonymous = await discover(client.None());
  const metadata = anonymous.serverMetadata();

  const rights = (resource) => [{ type: "writ", effect: "allow", action: "read", resource }];
  const exchange = (resource, options) =>
    client.genericGrantRequest(anonymous, "urn:ietf:params:oauth:grant-type:token-exchange", {
      subject_token: lead,
      subject_token_type: "urn:ietf:params:oauth:token-type:access_token",
      actor: "child",
      authorization_details: JSON.stringify(rights(resource)),
    }, options);
  await assert.rejects(exchange(["/srv/**"]), { error: "invalid_authorization_details" });

  const keys = jose.createRemoteJWKSet(new URL(metadata.jwks_uri));
  const expected = { issuer: metadata.token_issuer, audience: "writ", typ: "at+jwt" };
  for (const [secret, revokes] of [[client.ClientSecretBasic, true], [client.ClientSecretPost, false]]) {
    const known = await discover(secret(lead));
    const { access_token: token } = await exchange(["src/**"]);
    const { payload } = await jose.jwtVerify(token, keys, expected);
    assert.equal(payload.sub, "child");
    assert.deepEqual(payload.authorization_details.at(-1), rights(["src/**"])[0]);
    const [header, , signature] = token.split(".");
    await assert.rejects(jose.jwtVerify([header, lead.split(".")[1], signature].join("."), keys));

    assert.equal((await client.tokenIntrospection(known, token)).jti, payload.jti);
    await client.tokenRevocation(revokes ? known : anonymous, token);
    assert.deepEqual(await client.tokenIntrospection(known, token), { active: false });
  }

  const pair = await client.randomDPoPKeyPair("EdDSA");
  const DPoP = client.getDPoPHandle(anonymous, pair);
  const bound = await exchange(["src/**"], { DPoP });
  assert.equal(bound.token_type, "dpop");
  assert.equal(jose.decodeJwt(bound.access_token).cnf.jkt, await DPoP.calculateThumbprint());
  const whoami = (options) =>
    client.fetchProtectedResource(anonymous, bound.access_token, new URL("/v1/whoami", server),
                                  "GET", undefined, undefined, options);
  assert.equal((await (await whoami({ DPoP })).json()).actor, "child");
  await assert.rejects(whoami(), { status: 401 });
}

main().catch((error) => {
  console.error(error);
  process.exitCode = 1;
});
