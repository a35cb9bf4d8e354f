// What the console's scenarios share: a signed-in page in Chromium, and `writ` beside it.
const assert = require("node:assert/strict");
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const { chromium } = require("playwright-core");

const PATIENCE_MS = 45000;
const OFF_THE_NETWORK = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-gpu",
  "--disable-quic",
  "--disable-sync",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

const as = (token) => ({ env: { ...process.env, ...(token && { WRIT_TOKEN: token }) } });
const writ = (words, token) => execFileSync("writ", words, as(token)).toString().trim();
const link = (token) => JSON.parse(writ(["console", "--json"], token)).url;

/** Starts a shell line in the sandbox. `ready` is its first output, and `status` its end. */
function start(token, line) {
  const child = spawn("writ", ["run", "--no-prompt", "-c", line], as(token));
  process.on("exit", () => child.kill());
  return { ready: once(child.stdout, "data"), status: once(child, "close").then(([code]) => code) };
}

function helpers(page) {
  const dialog = page.getByRole("dialog");
  return {
    page,
    dialog,
    see: (text, within = page) => within.getByText(text).first().waitFor(),
    press: (name, within = page) => within.getByRole("button", { name, exact: true }).click(),
    visit: (name) => page.getByRole("navigation").getByRole("link", { name }).click(),
    row: (actor) =>
      page.getByRole("treeitem").filter({ has: page.getByText(actor, { exact: true }) }),
  };
}

/** Fails too if the page throws, breaks its content security policy or asks another origin. */
async function inBrowser(scenario) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: OFF_THE_NETWORK,
  });
  const page = await browser.newPage({ reducedMotion: "reduce" });
  const url = link();
  const faults = [];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (line) => /Content Security/.test(line.text()) && faults.push(line.text()));
  page.on(
    "request",
    (request) =>
      new URL(request.url()).origin === new URL(url).origin || faults.push(request.url()),
  );
  try {
    await page.goto(url);
    await scenario({ ...helpers(page), url });
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(error, faults, await page.locator("body").innerText());
    process.exitCode = 1;
  }
  await browser.close();
  process.exit();
}

module.exports = { inBrowser, link, start, writ };
