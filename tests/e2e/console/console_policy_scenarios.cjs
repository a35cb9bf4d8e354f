// The Tester, the audit log and the policy. The argument names a scenario.
const assert = require("node:assert/strict");
const { inBrowser, link, writ } = require("./console_browser.cjs");

const json = (...words) => JSON.parse(writ([...words, "--json"]));
const denial = (resource) => ({ effect: "deny", actor: "*", action: "exec", resource });
const resources = () => json("policy", "show").rules.map(({ resource }) => resource);

/** In Firefox, `fill` presses a key for each character. */
const paste = (box, text) =>
  box.evaluate((element, value) => {
    element.focus();
    element.value = value;
    element.dispatchEvent(new Event("input", { bubbles: true }));
  }, text);

async function tester({ page, see, press, visit }) {
  const who = page.getByLabel(/Actor or token id|Token of/);
  const verdict = (name) => page.getByRole("heading", { name, exact: true });
  async function ask(subject, expected) {
    await paste(who, subject);
    assert.equal(await page.locator(".verdict").count(), 0, "an answer is under another question");
    await press("Test");
    await expected.waitFor();
  }
  const { id, token } = json("token", "mint", "web", "--deny", "exec:git push *");
  await see(id.slice(0, 8));
  await visit("Tester");
  await page.getByLabel("Resource").fill("git push origin");
  await ask("web", verdict("Its token gets less than the policy gives"));
  await see("That is the policy's answer for this actor");
  await ask(id.slice(0, 8), verdict("Denied"));
  await see(`For the token ${id.slice(0, 8)} of web`);
  await ask("0123abcd", page.getByText("No live token that you can see"));
  await ask("@0123abcd", verdict("Allowed"));

  const addresses = [];
  page.on("framenavigated", (frame) => addresses.push(frame.url()));
  page.on("request", (request) => addresses.push(request.url()));
  await ask(token.slice(0, -1), page.getByText("only a part of a token"));
  await paste(page.getByLabel("Resource"), `git push ${token}`);
  await ask(token, verdict("Denied"));
  assert.equal(await who.inputValue(), id);
  await visit("Audit log");
  await paste(page.getByRole("searchbox"), token);
  await page.getByText("console.link").first().waitFor({ state: "detached" });
  await see("a token for web");
  await visit("Policy");
  await paste(page.getByRole("searchbox"), token);
  await see("No rule has that text");
  assert.match(addresses.join(), RegExp(`who=${id}`));
  assert.doesNotMatch(addresses.join(), /eyJ/);

  await visit("Tester");
  await page.getByLabel("Resource").fill("make");
  await ask(id, verdict("Allowed"));
  writ(["policy", "add", "deny", "exec:make", "--repo", "."]);
  await verdict("Denied").waitFor();
  writ(["token", "revoke", id]);
  await see("there is no live token");
  assert.equal(await page.locator(".verdict").count(), 0);

  await page.getByLabel("Repository").fill("/elsewhere");
  await ask("web", verdict("Allowed"));
  await page.getByLabel("Repository").fill(process.env.REPO);
  await ask("web", verdict("Denied"));
}

/** worker-1 has published 3 commits and been refused 25 paths, and worker-2 a host and a push. */
async function audit({ page, dialog, see, press, visit }) {
  const log = page.locator(".log:not([aria-busy])");
  async function shows(...events) {
    await log.waitFor();
    assert.deepEqual(await log.locator(".event").allTextContents(), events);
  }
  await visit("Audit log");
  await see("3 runs and 27 denials");
  await page.getByRole("button", { name: /run.publish.*3 commits/ }).click();
  assert.equal(await dialog.getByRole("listitem").count(), 3);
  await press("Close", dialog);

  await page.getByLabel("Kind of event").selectOption("Refusals");
  await shows("run.refused", "run.finish", "run.finish");
  await see(/with 1 denial: net:a.example.com/);
  await page.getByRole("button", { name: /25 denials, and its commits were refused/ }).click();
  await press("and 19 more", dialog);
  await see("and 5 more, not listed", dialog);
  await press("Close", dialog);

  await page.getByLabel("Kind of event").selectOption("Runs");
  await page.getByRole("searchbox").fill("git push origin");
  await shows("run.refused");
  await page.getByRole("searchbox").fill("");
  await page.getByLabel("Actor", { exact: true }).fill("work*-2");
  await shows("run.refused", "run.finish", "run.admit");
  await page.reload();
  await shows("run.refused", "run.finish", "run.admit");

  await page.getByLabel("Period").selectOption("Last 15 minutes");
  await shows("run.refused", "run.finish", "run.admit");
  // The console takes the time from the server's replies.
  await page.route("**/v1/**", async (route) => {
    const response = await route.fetch();
    const date = new Date(Date.now() + 16 * 60 * 1000).toUTCString();
    await route.fulfill({ response, headers: { ...response.headers(), date } });
  });
  writ(["policy", "add", "deny", "net:example.org"]);
  await see("No record matches");
  await page.unrouteAll({ behavior: "ignoreErrors" });
}

function editorOf(page) {
  const area = page.getByLabel("The policy, as JSON");
  return {
    area,
    async add(rule) {
      const text = await area.inputValue();
      await paste(area, text.replace('"rules": [', `$&\n${JSON.stringify(rule)},`));
    },
  };
}

async function drafts({ page, dialog, see, press, visit }) {
  const { area, add } = editorOf(page);
  await visit("Policy");
  await visit("Edit");
  const original = await area.inputValue();
  await add(denial("mine"));
  const draft = await area.inputValue();
  await page.reload();
  assert.equal(await area.inputValue(), draft);

  await press("Discard changes");
  assert.equal(await area.inputValue(), original);
  await press("Undo the discard");
  assert.equal(await area.inputValue(), draft);

  await press("Review and apply…");
  await dialog.getByLabel("Note").fill("half a note");
  writ(["token", "revoke", json("token", "list").tokens.find((token) => token.console).id]);
  await see("Your session was revoked");
  await page.evaluate(() => sessionStorage.clear()); // as in the new tab that a link opens
  await page.goto(link());
  await visit("Policy");
  await visit("Edit draft");
  assert.equal(await area.inputValue(), draft);

  await area.press("Control+End");
  await page.keyboard.type("// be");
  writ(["policy", "add", "deny", "exec:theirs"]);
  await see("someone has since applied version 2");
  await page.keyboard.type("fore");
  assert.equal(await area.inputValue(), `${draft}// before`);
  assert.equal(await page.getByRole("button", { name: "Review" }).count(), 0);
  await press("Merge with version 2");
  await press("Review and apply…");
  assert.equal(await dialog.getByLabel("Note").inputValue(), "half a note");
  await press("Apply", dialog);
  await see("What version 3 changed");
  assert.deepEqual(
    resources()
      .flat()
      .filter((each) => /^(mine|theirs)$/.test(each)),
    ["mine", "theirs"],
  );

  await visit("Edit");
  await see("the same as version 3");
  const text = await area.inputValue();
  await paste(area, text.replace('"mine"', '"mine too"').replace('"master"', '"master", "trunk"'));
  writ(["policy", "remove", "deny", "exec:mine", "branch:main"]);
  await press("Merge with version 4");
  await see("both changed or removed these");
  const { rules } = JSON.parse(await area.inputValue());
  assert.equal(rules[0].resource, "mine too");
  assert.deepEqual(
    rules.filter(({ action }) => action === "branch").map(({ resource }) => resource),
    [["master", "trunk"]],
  );
  await press("Discard changes");
  await page.reload();
  await see("the same as version 4");
}

/** Versions 2 to 56 each deny one tool. Version 57 denies 2,000, and tool-0 twice. */
async function longPolicy({ page, dialog, see, press, visit }) {
  const { area } = editorOf(page);
  await visit("Policy");
  await page.getByRole("searchbox").fill("exec:tool-1999");
  await see("tool-1999 *");

  await visit("Edit");
  const text = await area.inputValue();
  assert.ok(text.split("\n").length < 2100);
  assert.ok((await page.locator(".numbers").textContent()).split("\n").length < 200);
  const deny = JSON.stringify(denial("make *"));
  await paste(area, text.replace(/\{.*"tool-0 \*".*\}/, deny));
  await see("with 2 differences from version 57");
  await press("Review and apply…");
  await see("tool-0 *", dialog.locator(".removed"));
  await press("and 24 more", dialog);
  assert.equal(await dialog.getByText(/exec:make job-/).count(), 30);
  await press("Apply", dialog);
  await see("What version 58 changed");
  assert.equal(resources().filter((each) => each === "tool-0 *").length, 1);

  await page.getByRole("button", { name: "Show older versions" }).dblclick();
  await page.getByRole("link", { name: /^Version 3\b/ }).click();
  assert.equal(await page.getByRole("link", { name: /^Version/ }).count(), 58);
  await page.getByLabel("Compare with version").fill("6");
  await page.reload();
  await see("From version 6 to 3");
  await see("tool-4 *");
  assert.deepEqual(await page.locator(".removed .chip").allTextContents(), [
    "tool-2 *",
    "tool-3 *",
    "tool-4 *",
  ]);
}

inBrowser({ tester, audit, drafts, longPolicy }[process.argv[2]]);
