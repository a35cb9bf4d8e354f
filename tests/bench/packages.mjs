// The Node side of packages.py. It prints the milliseconds of a check in each turn, for both sides.
import { equal } from "node:assert/strict";
import http from "node:http";

import { Token } from "writ-sdk";

const [socketPath, turns, checks] = process.argv.slice(2);
const token = new Token();
const options = {
  agent: new http.Agent({ keepAlive: true }),
  socketPath,
  method: "POST",
  path: "/v1/check",
  headers: { authorization: `Bearer ${token.text}`, "content-type": "application/json" },
};

function bare() {
  return new Promise((resolve) => {
    const request = http.request(options, (reply) => {
      let text = "";
      reply.on("data", (chunk) => (text += chunk)).on("end", () => resolve(JSON.parse(text)));
    });
    request.end(JSON.stringify({ action: "shop.read", resource: "orders" }));
  });
}

async function turnMs(check) {
  const started = performance.now();
  for (let i = 0; i < checks; i++) equal((await check()).decision, "allow");
  return (performance.now() - started) / checks;
}

const samples = [];
while (samples.length < turns) {
  samples.push([await turnMs(bare), await turnMs(() => token.check("shop.read", "orders"))]);
}
console.log(JSON.stringify(samples));
