// An orchestrator that drives `writ mcp` through the official SDK. It exits 0 if all went well.
const assert = require("node:assert/strict");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function orchestrate(client) {
  async function call(name, input, fails = false) {
    const result = await client.callTool({ name, arguments: input });
    assert.equal(result.isError, fails, JSON.stringify(result));
    assert.doesNotMatch(result.content[0].text, /eyJ[\w-]+\.eyJ/);
    assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
    return result.structuredContent;
  }

  const names = (await client.listTools()).tools.map((tool) => tool.name);
  for (const name of ["delegate", "run", "check", "approve", "revoke"]) {
    assert.ok(names.includes(name), name);
  }
  await client.ping();

  const wish = { actor: "api", worktree: "api", own: ["src/api/**"], ask: ["exec:touch *"] };
  const token_id = (await call("delegate", wish)).id;
  const greedy = await call("delegate", { actor: "web", allow: ["net:example.com"] }, true);
  assert.equal(greedy.error, "denied");

  const question = { action: "commit", resource: "README.md" };
  assert.equal((await call("check", question)).decision, "allow");
  assert.equal((await call("check", { ...question, token_id })).decision, "deny");

  const command = "echo more | tee -a src/api/api.c && git commit -qam 'Add more'";
  const report = await call("run", { command, token_id });
  assert.equal(report.publish.status, "published");
  assert.match(report.output, /^more\n/);

  for (const verdict of ["deny", "approve"]) {
    const { job } = await call("run", { command: "touch x", token_id, wait_seconds: 0 });
    let approvals = [];
    while (approvals.length === 0) ({ approvals } = await call("list_approvals", {}));
    await call(verdict, { approval_id: approvals[0].id });
    const end = await call("wait", { job }, verdict === "deny");
    assert.equal(end.exit, verdict === "deny" ? 126 : 0);
  }

  const { job } = await call("run", { command: "echo up; sleep 600", token_id, wait_seconds: 0 });
  while ((await call("wait", { job, wait_seconds: 0 })).output === "");
  const revocation = await call("revoke", { token_id, reason: "done" });
  assert.equal(revocation.runs_ended.length, 2); // the command and its session
  assert.equal((await call("wait", { job }, true)).outcome, "revoked");
  assert.equal((await call("list_tokens", {})).tokens.length, 1);
}

async function main() {
  const client = new Client({ name: "orchestrator", version: "1" });
  await client.connect(new StdioClientTransport({ command: "writ", args: ["mcp"], env: process.env }));
  try {
    await orchestrate(client);
  } finally {
    await client.close();
  }
}

main();
