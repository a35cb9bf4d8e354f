// What an admin does in the console. The argument names a scenario, and the status is 0 if it holds.
const assert = require("node:assert/strict");
const { inBrowser, link, mint, start, writ } = require("./console_browser.cjs");

const policy = () => JSON.parse(writ(["policy", "show", "--json"]));

async function supervise({ page, dialog, see, press, visit, row }) {
  await see("No agent has a token yet");
  const lead = mint("lead", ["--allow", "delegate:*", "--max-runs", "5"]);
  const worker = mint("worker", ["--ask", "exec:sleep *"], lead);
  assert.equal(await row("worker").getAttribute("aria-level"), "2");

  const run = start(worker, "echo ready; sleep 600");
  await see("waiting", row("worker"));
  await visit("Approvals");
  await see("echo ready; sleep 600");
  await press("Approve");
  await run.ready;
  await see("Nothing is waiting");

  await visit("Tokens");
  await see("echo ready; sleep 600", row("worker"));
  await see("1/5 runs", row("lead"));
  await row("lead").click();
  await press("Revoke…");
  await see("2 tokens will end", dialog);
  await see("echo ready; sleep 600", dialog);
  await dialog.getByLabel("Reason").fill("off the rails");
  await press("Revoke", dialog);
  assert.equal(await run.status, 124);
  await page.getByRole("button", { name: /^Running 0$/ }).waitFor();

  await page.getByRole("complementary").getByRole("link", { name: "Audit log" }).click();
  await see("1 run and 0 denials");
  await visit("Audit log");
  await see("console.link");
  await page.getByRole("searchbox").fill("off the rails");
  await page.getByText("run.admit").waitFor({ state: "detached" });
  await see("the token of lead: off the rails");
}

/** A run's report is the executor's word, and may have any shape. */
async function finishOddly(url, token) {
  async function call(path, bearer, body) {
    const request = {
      method: "POST",
      headers: { Authorization: `Bearer ${bearer}` },
      body: JSON.stringify(body),
    };
    const reply = await fetch(new URL(path, url), request);
    assert.ok(reply.ok);
    return reply.json();
  }
  const odd = { toString: 1, valueOf: 1 };
  const run = await call("/v1/runs", token, { command: ["echo", "a\n".repeat(1000)] });
  const report = { outcome: "<b>odd</b>", exit: odd, usage: { wall_ms: odd }, denials: [] };
  await call(`/v1/runs/${run.id}/finish`, run.lease, { report });
}

async function text({ page, url, dialog, see, press, visit, row }) {
  const markup = '<img src=x onerror="document.title=1"><b>bold</b>';
  const line = `echo '${markup}\x1b[2J\u202e\u200b'\nsleep 600`;
  const shown = `echo '${markup}\\x1b[2J\\u{202e}\\u{200b}'\\nsleep 600`;
  async function isText(within) {
    await see(shown, within);
    assert.equal(await page.locator("img[src=x], b").count(), 0);
    assert.doesNotMatch(await page.locator("body").textContent(), /[\x1b\u202e\u200b]/);
  }

  const worker = mint("worker", ["--ask", "exec:sleep *"]);
  const refused = start(worker, line);
  await visit("Approvals");
  await isText();
  await press("Deny");
  assert.equal(await refused.status, 126);
  await see("Nothing is waiting");

  const asking = start(worker, `writ ask net:example.com --reason '${markup}'`);
  await see("asks to be granted a right");
  await see(markup);
  assert.equal(await page.locator("img[src=x], b").count(), 0);
  await press("Deny");
  assert.equal(await asking.status, 1);
  await see("Nothing is waiting");

  const run = start(worker, line);
  await page.getByLabel("How long").selectOption("token");
  await press("Approve");
  await run.ready;
  await press("Withdraw");
  await page.getByText("Standing approvals").waitFor({ state: "hidden" });
  await visit("Audit log");
  await see("2 runs and 2 denials");
  await isText();
  await page.getByRole("button", { name: /run.admit.*sleep/s }).click();
  await see("\\u{202e}", dialog);
  await press("Close", dialog);
  await finishOddly(url, worker);
  await see("<b>odd</b>");

  await visit("Tokens");
  await isText(row("worker"));
  await row("worker").click();
  await press("Stop…");
  await isText(dialog);
  await press("Stop", dialog);
  assert.equal(await run.status, 124);
}

async function editPolicy({ page, dialog, see, press, visit }) {
  const original = policy().rules;
  writ(["check", "exec", "git push origin"], mint("web"));
  await visit("Tester");
  await page.getByLabel("Actor or token id").fill("web");
  await page.getByLabel("Resource").fill("make && git push");
  await press("Test");
  await page.getByRole("heading", { name: "Allowed", exact: true }).waitFor();
  const question = page.url();

  await visit("Policy");
  await visit("Edit");
  const editor = page.getByLabel("The policy, as JSON");
  const before = await editor.inputValue();
  const add = (effect) =>
    editor.fill(
      before.replace(
        '"rules": [',
        `$&\n{"effect": "${effect}", "actor": "web", "action": "exec", "resource": "git push *"},`,
      ),
    );
  await add("denny");
  await see('unknown effect "denny"');
  await see("Go to line 4");
  assert.ok(await page.getByRole("button", { name: "Review" }).isDisabled());

  await add("deny");
  await press("Review and apply…");
  await see("git push *", dialog);
  await see("exec:git push origin", dialog);
  writ(["policy", "add", "deny", "net:example.com"]);
  await press("Apply", dialog);
  await see("the policy has changed", dialog);
  await press("Cancel", dialog);
  await see("someone has since applied version 2");
  await press("Merge with version 2");
  await press("Review and apply…");
  await see("would change", dialog);
  await press("Apply", dialog);
  await see("What version 3 changed");

  await page.evaluate((address) => (location.href = address), question);
  await page.getByRole("heading", { name: "Denied" }).waitFor();
  await see("rule 1 of policy version 3");

  await visit("Policy");
  await visit("History");
  await page.getByRole("link", { name: "Version 1" }).click();
  await press("Restore version 1…");
  await see("would change", dialog);
  await press("Apply", dialog);
  await see("What version 4 changed");
  assert.deepEqual(policy().rules, original);
}

/** The test has minted lead, and worker-0 to worker-1099 below it. */
async function crowd({ page, dialog, see, press, row }) {
  const keys = async (...names) => {
    for (const name of names) await page.keyboard.press(name);
  };
  await page.getByRole("button", { name: /^Live tokens 1,103$/ }).waitFor();
  await see("1,100 below", row("lead"));
  await keys("/", "Tab", "ArrowRight", "End", "ArrowUp");
  await row("worker-1099").waitFor();
  assert.ok((await page.getByRole("treeitem").count()) < 50);
  await keys("Delete");
  await see("Revoke worker-1099?", dialog);
  await keys("Enter");
  await page.getByRole("button", { name: /^Live tokens 1,102$/ }).waitFor();

  await page.setViewportSize({ width: 360, height: 740 });
  await page.getByRole("searchbox").fill("worker-777");
  await row("worker-777").waitFor();
  await press("Revoke many…");
  await dialog.getByLabel("Name").fill("worker-777");
  await see("1 token will end", dialog);
  await dialog.getByLabel("Also block").check();
  await press("Revoke", dialog);
  await see("worker-777", page.getByLabel("Blocked actors"));
  assert.throws(() => mint("worker-777"), /blocked/);
  await press("Lift");
  await page.getByLabel("Blocked actors").waitFor({ state: "hidden" });
  mint("worker-777");

  for (const [key, content] of [
    ["1", "Live tokens"],
    ["3", "token.mint"],
    ["4", "a credential store"],
    ["5", "Ask before"],
  ]) {
    await page.getByRole("main").press(key);
    await see(content);
    assert.ok(await page.getByRole("main").evaluate((main) => main.scrollWidth <= innerWidth), key);
  }
}

async function sessions({ page, url, see, press, visit }) {
  await see("This session");
  assert.doesNotMatch(page.url(), /code/);
  assert.deepEqual(await page.context().cookies(), []);
  await page.reload();
  await see("This session");
  await press("Sign out");
  await see("You have signed out");
  await page.goto(url);
  await see("this sign-in link has been used");

  writ(["policy", "add", "allow", "admin:audit", "--actor", "ann"]);
  await page.goto(link(mint("ann", ["--preset", "none", "--allow", "admin:audit"])));
  await see("token.mint");
  await visit("Policy");
  await see("This needs admin:policy");
  writ(["token", "revoke", "--actor", "ann"]);
  await see("Your session was revoked");

  await page.goto(link());
  await see("a credential store");
  await visit("Tokens");
  await see("This session");
  writ(["server", "stop"]);
  await see("The server does not answer");
  writ(["console", "--port", new URL(url).port]);
  mint("latecomer");
  await see("latecomer");
}

inBrowser({ supervise, text, editPolicy, crowd, sessions }[process.argv[2]]);
