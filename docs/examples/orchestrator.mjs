#!/usr/bin/env node
// An orchestrator on Writ's HTTP API and `writ run`, for Node 18 or later, with no packages.
//
//     cd YOUR_REPOSITORY
//     WRIT_TOKEN=$(writ token mint lead --allow 'delegate:*') node orchestrator.mjs
//
// It mints a token for each task, runs the tasks at once, prints what came of them, and revokes
// the tokens. Put your agent's command line in `tasks`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { homedir } from "node:os";
import { json } from "node:stream/consumers";

const tasks = ["api", "web"].map((part) => ({
  actor: part,
  owns: `src/${part}/**`,
  command:
    `mkdir -p src/${part} && date >> src/${part}/NOTES && git add src && ` +
    `git commit -qm 'Add notes on the ${part}'`,
}));

const { env } = process;
const home = env.WRIT_HOME || `${env.XDG_STATE_HOME || `${homedir()}/.local/state`}/writ`;
const server = env.WRIT_URL || `unix:${home}/writd.sock`;

async function post(path, body) {
  const headers = { Authorization: `Bearer ${env.WRIT_TOKEN}`, "Content-Type": "application/json" };
  const options = { method: "POST", path, headers };
  const call = server.startsWith("unix:")
    ? request({ ...options, socketPath: server.slice("unix:".length) })
    : request(server, options);
  const [reply] = await once(call.end(JSON.stringify(body)), "response");
  const document = await json(reply);
  if (reply.statusCode >= 300) throw new Error(document.detail);
  return document;
}

// The child inherits the repository and the home of the orchestrator's token.
function mint({ actor, owns }) {
  return post("/v1/tokens", { actor, worktree: actor, own: [owns], ttl_seconds: 900 });
}

// The report arrives on a pipe of its own, which the command does not inherit.
async function run({ command }, { token }) {
  const child = spawn("writ", ["run", "--timeout", "10m", "--report", "/dev/fd/3", "-c", command], {
    env: { ...env, WRIT_TOKEN: token },
    stdio: ["ignore", "inherit", "inherit", "pipe"],
  });
  const [report] = await Promise.all([json(child.stdio[3]), once(child, "close")]);
  return report;
}

function describe({ outcome, exit, publish }) {
  return publish?.status === "published"
    ? `published ${publish.commits.length} on ${publish.branch}`
    : `${outcome} with status ${exit}, and published nothing`;
}

async function orchestrate() {
  if (!env.WRIT_TOKEN) throw new Error("set WRIT_TOKEN to a token that may delegate");
  const tokens = [];
  try {
    for (const task of tasks) tokens.push(await mint(task));
    const reports = await Promise.all(tasks.map((task, i) => run(task, tokens[i])));
    reports.forEach((report, i) => console.log(`${tasks[i].actor}: ${describe(report)}`));
    return reports.every((report) => report.exit === 0);
  } finally {
    for (const { id } of tokens) await post(`/v1/tokens/${id}/revoke`, { reason: "finished" });
  }
}

try {
  process.exitCode = (await orchestrate()) ? 0 : 1;
} catch (problem) {
  console.error(`orchestrator: ${problem.message}`);
  process.exitCode = 1;
}
