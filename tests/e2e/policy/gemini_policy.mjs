// Asks Gemini CLI's own policy engine.
// usage: node gemini_policy.mjs BUNDLE_DIRECTORY CASES OUTPUT
// A case is {"settings", "policy": FILE, "calls": [{"name", "args"}]}, and gets a list of decisions.
import fs from "node:fs";
import path from "node:path";

const bundle = process.argv[2];
const entry = fs.readdirSync(bundle).find((name) => /^core-.*\.js$/.test(name));
const { PolicyEngine, createPolicyEngineConfig } = await import(path.join(bundle, entry));
console.debug = () => {};

const answers = [];
for (const { settings, policy, calls } of JSON.parse(fs.readFileSync(process.argv[3], "utf8"))) {
  const mode = (settings.general?.defaultApprovalMode ?? "default").replace("_edit", "Edit");
  const engine = new PolicyEngine(
    await createPolicyEngineConfig({ ...settings, policyPaths: [policy] }, mode),
  );
  const decisions = [];
  for (const call of calls) decisions.push((await engine.check(call)).decision);
  answers.push(decisions);
}
fs.writeFileSync(process.argv[4], JSON.stringify(answers));
