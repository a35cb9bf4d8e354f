// A program on the Node package, which test_packages runs. packages_tour.py is its twin.
import { deepEqual, equal, match, ok, rejects } from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";

import { mint, Token } from "writ-sdk";

const UNCHECKED = "git -c core.hookspath=/dev/null";
const cli = (...words) => JSON.parse(execFileSync("writ", [...words, "--json"]));
const capture = true;

async function runs(worker) {
  const line = "cat; echo é >/dev/stderr; echo $GIVEN $WRIT_TOKEN";
  const report = await worker.run(line, { input: "in\n", capture, env: { GIVEN: "given" } });
  equal(report.output, "in\né\ngiven\n");
  equal(
    (await worker.run("cat", { input: Buffer.alloc(3 << 20), capture })).output.length,
    3 << 20,
  );
  deepEqual([report.outcome, report.publish.commits], ["exited", []]);
  equal((await worker.run(["echo", "$a; b"], { capture })).output, "$a; b\n");
  await rejects(worker.run("exit 123"), { name: "RunFailed", code: "exited" });
  equal((await worker.run("exit 3", { check: false, input: Buffer.alloc(1 << 20) })).exit, 3);
  await rejects(worker.run("rm x"), { name: "RunFailed", code: "refused" });
  await rejects(worker.run("true", { timeuot: "1m" }), { message: /--timeuot/ });
  await rejects(worker.run("true", { cwd: "/absent" }), { name: "WritError", code: "system" });

  const run = worker.start(["cat"], { stdin: "pipe", stdout: "pipe" });
  run.stdin.write("echoed\n");
  equal(String(await once(run.stdout, "data")), "echoed\n");
  equal((await run.wait()).exit, 0);
}

async function publishing(worker) {
  const { publish } = await worker.run("echo more >> src/api/api.c && git commit -qam More");
  deepEqual(
    [publish.status, publish.branch, publish.commits],
    ["published", "writ/api", [publish.new]],
  );
  for (const end of [
    "git commit -qam X",
    "git commit -qam X; true",
    `${UNCHECKED} commit -qam X`,
  ]) {
    const options = { check: false, capture };
    const refusal = await worker.run(`echo x >> README.md; ${end}`, options).catch((why) => why);
    equal(refusal.name, "PublishRefused");
    match(refusal.message, /README.md/);
    match(refusal.report.output, /README.md/);
  }
  const aside =
    "git reset -q --hard @~ && git checkout -qb aside && git commit --allow-empty -qm X";
  await rejects(worker.run(aside), { name: "PublishRefused", message: /aside/ });
  await worker.run("git checkout -q - && git branch -qD aside");
}

async function sessions(worker) {
  await worker.session("dev", { keepCd: true }, async (session) => {
    const say = async (line) => (await session.run(line, { capture })).output;
    equal(await say("cd src; echo kept > /tmp/note; sleep 600 & echo up"), "up\n");
    equal(await say("cat /tmp/note; ls"), "kept\napi\nweb\n");
    ok(cli("ps").runs.length);
  });
  ok(cli("ps").runs.every((run) => run.command.length));
}

async function guards(lead, worker) {
  const tables = ["orders", "salaries", "old-orders"]; // writ.json denies the last
  const decisions = await Promise.all(tables.map((table) => worker.check("shop.read", table)));
  equal(decisions.map((each) => each.allowed).join(), "true,false,false");
  equal((await worker.check("shop.refund", "1")).decision, "ask");
  await rejects(worker.check("raed", "x"), { code: "invalid_request" });

  const done = [];
  const read = worker.guard("shop.read", String, (table) => done.push(table));
  const refund = worker.guard("shop.refund", String, async (order) => done.push(order));
  const answers = { yes: true, truthy: "no", no: { allow: false, reason: "too dear" }, date: true };
  lead.onApproval(({ resource }) => answers[resource] ?? Promise.reject(new Error("unforeseen")));
  await read("orders");
  await rejects(read("salaries"), { name: "Denied" });
  await refund("yes");
  await rejects(refund("no"), { name: "Denied", message: /too dear/ });
  await rejects(refund("truthy"), { name: "Denied" });
  await rejects(refund("unforeseen"), { name: "Denied", message: /callback failed/ });
  deepEqual(done, ["orders", "yes"]);
  await worker.run(["date"], { capture });
}

async function tour() {
  const rights = ["shop.read:*orders", "env:GIVEN"];
  const allow = ["delegate:*", "shop.refund:*", ...rights];
  const child = await mint("lead", { allow, ttl: "20s" }, async (lead) => {
    await rejects(lead.delegate("x", { allow: ["net:*"] }), { code: "denied" });
    const ask = ["shop.refund:*", "exec:date"];
    const options = { worktree: "api", own: ["src/api/**"], deny: ["exec:rm *"], ask };
    let worker, left;
    const block = lead.delegate("api", { ...options, allow: rights }, async (token) => {
      worker = token;
      const first = worker.text;
      ok(!inspect(worker, { depth: 9 }).includes(first));
      const expiry = () => cli("token", "show", worker.id).expires_at;
      const firstExpiry = expiry();
      await runs(worker);
      await publishing(worker);
      await sessions(worker);
      await guards(lead, worker);
      while (worker.text === first || expiry() === firstExpiry) await sleep(500);
      left = worker.start("echo ready; sleep 600", { stdout: "pipe" });
      await once(left.stdout, "data");
      throw new RangeError("the program's own");
    });
    await block.catch((problem) => ok(problem instanceof RangeError, problem));
    await rejects(left.wait(), { name: "RunFailed", code: "revoked" });
    await rejects(worker.require("shop.read", "orders"), { code: "revoked" });
    return lead.delegate("late");
  });
  await child[Symbol.asyncDispose]();
  console.log("done");
}

/** Says a decision for each line of input. It never closes its token, and must end all the same. */
async function hold() {
  const token = await mint("holder", { allow: ["shop.read:orders"] });
  for await (const line of createInterface(process.stdin)) {
    const { decision, code } = await token.check("shop.read", line).catch((problem) => problem);
    console.log(decision ?? code);
  }
}

function nest() {
  return new Token().delegate("inner", { worktree: "inner" }, async (inner) => {
    const { output } = await inner.run("pwd", { capture });
    console.log((await inner.check("exec", "ls")).decision, output.trim());
  });
}

await { tour, hold, nest }[process.argv[2]]();
