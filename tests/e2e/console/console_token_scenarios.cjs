// What the Tokens and Approvals screens say and do. The argument names a scenario.
const assert = require("node:assert/strict");
const { inBrowser, link, mint, start, writ } = require("./console_browser.cjs");

/** Calls the server as an agent would, with no sandbox behind it. */
const caller = (url) => async (path, bearer, body) => {
  const reply = await fetch(new URL(`/v1/${path}`, url), {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${bearer}` },
    body: JSON.stringify(body),
  });
  return { status: reply.status, ...(await reply.json()) };
};

const sessionOf = (page) => page.evaluate(() => sessionStorage.getItem("writ.session"));

/** Clicks twice on one spot, the second time once the next row has taken the first one's place. */
async function doubleClick(page, name) {
  const buttons = page.getByRole("button", { name, exact: true });
  const before = await buttons.count();
  await buttons.first().click();
  await buttons.nth(before - 1).waitFor({ state: "detached" });
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
}

async function panel({ page, dialog, see, press, visit, row }) {
  const aside = page.getByRole("complementary");
  const part = (name) => aside.getByRole("region", { name });
  const lead = mint("lead", ["--allow", "delegate:*", "--allow", "net:example.com"]);
  const rights = ["--own", "src/web", "--ask", "exec:date", "--deny", "write:src/api"];
  const web = mint("web", ["--worktree", "web", ...rights], lead);
  await row("web").click();
  await see("No commits.", part("Published"));

  const edit = "echo more >> src/web/web.js && git commit -qam More && git rev-parse HEAD";
  const commit = writ(["run", "--worktree", "web", "-c", edit], web).slice(0, 8);
  await see(commit, part("Published"));
  await see("writ/web", part("Published"));

  const asking = start(web, "writ ask net:example.com --reason 'for the docs'", [
    "--worktree",
    "web",
  ]);
  await see("for the docs", part("Waiting for"));
  await see("writ ask net:example.com", part("Running"));
  await aside.getByLabel("Reason").fill("just this host");
  mint("bystander");
  await row("bystander").waitFor();
  await row("lead").click();
  await see("net:example.com", part("Waiting for"));
  await see(commit, part("Published"));
  await part("Waiting for").getByRole("link", { name: "web" }).click();
  assert.equal(await aside.getByLabel("Reason").inputValue(), "just this host");
  await press("Grant");
  assert.equal(await asking.status, 0);
  await see("Nothing.", part("Waiting for"));
  await see("example.com", part("Rights"));

  const dated = start(web, "date", ["--worktree", "web"]);
  await aside.getByLabel("How long").selectOption("always");
  await press("Approve");
  assert.equal(await dated.status, 0);

  await see("Nothing on record.", part("Refused"));
  const stray = "touch src/api/new.c; echo x >> README.md; git commit -qanm Stray";
  await start(web, stray, ["--worktree", "web"]).status;
  await see("commit:README.md", part("Refused"));
  await see("web's token denies write:src/api", part("Refused"));
  await Promise.all([1, 2].map(() => start(web, "true", ["--worktree", "api"]).status));
  await see("2 times", part("Refused").getByRole("listitem").filter({ hasText: "worktree:api" }));
  await start(web, "writ ask admin:keys", ["--worktree", "web"]).status;
  await see("admin:keys", part("Refused"));
  const denied = start(web, "writ ask worktree:api", ["--worktree", "web"]);
  await aside.getByLabel("Reason").fill("keep to your own");
  await press("Deny");
  await see(/denied it: keep to your own/, part("Refused"));
  await denied.status;
  await row("lead").click();
  await part("Refused").getByRole("link", { name: "web" }).first().click();
  await part("Refused").scrollIntoViewIfNeeded();
  await see("commit:README.md", part("Refused"));

  writ(["token", "revoke", "--actor", "lead", "--reason", "off the rails"]);
  await see(/It ended when lead was revoked by \w+ \(off the rails\)/, aside);
  await press("Block…");
  await see("No live token matches.", dialog);
  await press("Block", dialog);
  await see("There was no live token to revoke. web is blocked.");
  assert.throws(() => mint("web"), /blocked/);
  await page.reload();
  await see(commit, part("Published"));
  await press("Lift", aside);
  await aside.getByRole("button", { name: "Block…" }).waitFor();
  mint("web");

  await visit("Approvals");
  await see(`Always, in ${process.cwd()}`);
}

async function aim({ page, url, dialog, see, press, visit, row }) {
  const call = caller(url);
  const lead = mint("lead", ["--allow", "delegate:*"]);
  const workers = [];
  for (let number = 0; number < 31; number++) {
    const body = { actor: `worker-${number}`, ask: ["exec:*"] };
    workers.push((await call("tokens", lead, body)).token);
  }
  for (const worker of workers.slice(0, 4))
    await call("approvals", worker, { action: "exec", resource: "make deploy" });
  const session = await sessionOf(page);
  const approvals = async (state) =>
    (await call(`approvals?state=${state}`, session)).approvals.map(({ actor }) => actor);

  await visit("Approvals");
  await see("4 requests waiting");
  await doubleClick(page, "Deny");
  const deny = page.getByRole("button", { name: "Deny" }).first();
  await deny.click({ trial: true });
  assert.deepEqual(await approvals("pending"), ["worker-1", "worker-2", "worker-3"]);

  // Someone else answers, and the next request slides under the pointer.
  const pending = (await call("approvals", session)).approvals;
  const clickedAsItMoved = page.evaluate(
    () =>
      new Promise((resolve) => {
        const first = () => document.querySelector(".request .danger");
        const aimedAt = first();
        new MutationObserver((_, observer) => {
          if (first() === aimedAt) return;
          observer.disconnect();
          setTimeout(() => resolve(first().click()));
        }).observe(document.body, { subtree: true, childList: true });
      }),
  );
  await call(`approvals/${pending[0].id}/approve`, session, { scope: "token" });
  await clickedAsItMoved;
  await deny.click({ trial: true });
  assert.deepEqual(await approvals("pending"), ["worker-2", "worker-3"]);

  for (const { id } of pending.slice(1))
    await call(`approvals/${id}/approve`, session, { scope: "token" });
  await see("Nothing is waiting");
  await page.getByRole("button", { name: "Withdraw" }).nth(2).waitFor();
  await see("While token");
  await doubleClick(page, "Withdraw");
  await page.getByRole("button", { name: "Withdraw" }).first().click({ trial: true });
  assert.deepEqual(await approvals("standing"), ["worker-2", "worker-3"]);

  for (const actor of ["ann", "bob"]) await call("tokens/revoke", session, { actor, block: true });
  await visit("Tokens");
  await see("bob", page.getByLabel("Blocked actors"));
  await doubleClick(page, "Lift");
  await page.getByRole("button", { name: "Lift" }).click({ trial: true });
  assert.equal((await call("blocks", session)).blocks.length, 1);

  await row("lead").click();
  await press("Revoke…");
  await see("32 tokens will end", dialog);
  await press("and 26 more", dialog);
  await see("worker-30", dialog);
  await call("tokens", lead, { actor: "latecomer" });
  await see("latecomer", dialog);
}

async function claims({ page, url, dialog, see, press, row, openTab }) {
  const call = caller(url);
  const other = await openTab(link());
  await other.see("This session");
  await page.bringToFront();
  await call("runs", mint("mute"), { command: ["sleep", "600"] });
  await row("mute").click();
  await press("Stop…");
  await press("Stop", dialog);
  await see("1 command did not answer, and may not have stopped yet.", dialog);
  await press("Close", dialog);
  await see(/told to stop|not answering/, page.getByRole("complementary"));

  await press("Revoke many…");
  await dialog.getByLabel("Name").fill("mutt");
  await see("No live token matches.", dialog);
  await press("Revoke", dialog);
  await see("Nothing was revoked.", dialog);

  await dialog.getByLabel("Tokens of").selectOption({ label: "Everyone but the admin" });
  await see("1 token will end", dialog);
  await press("Revoke", dialog);
  await see("1 command did not answer", dialog);
  assert.equal((await call("whoami", await sessionOf(other.page))).status, 200);
}

/** SERVER_PID is the test's own server. */
async function liveness({ page, dialog, see, press, row, openTab }) {
  const tabs = [];
  while (tabs.length < 6) tabs.push(await openTab(link()));
  mint("first");
  mint("second");
  for (const tab of tabs) await tab.row("second").waitFor();
  await page.bringToFront();
  await row("first").click();
  await press("Revoke…");
  await press("Revoke", dialog);
  await see("It was revoked by admin.");
  // A revoked token leaves the tree after a while, which a slow machine may take to get here.
  for (const tab of tabs)
    await tab.row("first").filter({ hasNotText: "revoked" }).waitFor({ state: "detached" });
  for (const tab of tabs) await tab.page.close();

  await row("second").click();
  await see("No commits.");
  const server = Number(process.env.SERVER_PID);
  process.kill(server, "SIGSTOP");
  try {
    await press("Revoke…");
    await dialog.getByLabel("Reason").fill("typed with care");
    await press("Revoke", dialog);
    await see("Offline", page.locator(".status"));
    assert.match(await page.title(), /Offline/);
    await see("If it got the request, it may still carry it out.", dialog);
    assert.equal(await dialog.getByLabel("Reason").inputValue(), "typed with care");
    await press("Cancel", dialog);
    await see("what you see is as of");
  } finally {
    process.kill(server, "SIGCONT");
  }
  mint("latecomer");
  await row("latecomer").waitFor();
  await see("Live", page.locator(".status"));
}

async function tree({ page, url, dialog, see, press, visit, row }) {
  const lead = mint("orchestrator", ["--allow", "delegate:*"]);
  const names = ["payments", "invoices"].map((end) => `migration-of-the-billing-service-${end}`);
  const barred = mint(names[0], ["--deny", "exec:*"], lead);
  mint(names[1], [], lead);
  mint("stranger");
  await row("stranger").waitFor();
  await see("deny exec:*", row(names[0]));
  assert.equal(await row(names[0]).getByText("exec:*", { exact: true }).count(), 0);
  await see(/^exec:\*$/, row(names[1]));

  const search = page.getByRole("searchbox");
  await search.fill("orchestrator");
  await row("stranger").waitFor({ state: "detached" });
  assert.equal(await page.getByRole("treeitem").count(), 3);

  const focused = (locator) => locator.and(page.locator(":focus")).waitFor();
  const aside = page.getByRole("complementary");
  for (const key of ["Tab", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await see(names[0], aside);
  await focused(aside);
  await page.keyboard.press("Escape");
  await focused(page.getByRole("tree"));
  await page.keyboard.press("Delete");
  await see(`Revoke ${names[0]}?`, dialog);
  await page.keyboard.press("Escape");
  await focused(page.getByRole("tree"));
  await page.keyboard.press("Delete");
  await dialog.waitFor();
  await page.evaluate(() => history.back());
  await dialog.waitFor({ state: "detached" });
  await see(names[0], aside);
  await visit("Approvals");
  await see("Nothing is waiting");
  await page.evaluate(() => history.back());
  await see(names[0], aside);
  assert.equal(await search.inputValue(), "orchestrator");

  const earlier = await sessionOf(page);
  await page.evaluate((address) => (location.href = address), link());
  await page.waitForFunction((old) => sessionStorage.getItem("writ.session") !== old, earlier);
  await see(names[0], aside);
  assert.equal(await search.inputValue(), "orchestrator");
  assert.equal((await caller(url)("whoami", earlier)).status, 401);
  await page.keyboard.press("Escape");
  await aside.waitFor({ state: "hidden" });

  await page.setViewportSize({ width: 360, height: 740 });
  for (const name of names) {
    await see(name, row(name));
    const tail = await row(name).getByText(name.slice(-12), { exact: true }).boundingBox();
    const column = await row(name).locator(".who").boundingBox();
    assert.ok(tail.x + tail.width <= column.x + column.width + 1, name);
  }
  await caller(url)("approvals", barred, { right: "net:example.com" });
  await row(names[0]).click();
  await see("net:example.com", aside.getByRole("region", { name: "Refused" }));
  for (const each of await aside.locator("> *").all())
    assert.ok(await each.evaluate((element) => element.scrollWidth <= element.clientWidth));
  await press("Close", aside);
  await row(names[1]).waitFor();
}

inBrowser({ panel, aim, claims, liveness, tree }[process.argv[2]]);
