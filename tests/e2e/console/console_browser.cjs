// What the console's scenarios share: a signed-in page in a browser, and `writ` beside it.
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const { chromium, firefox } = require("playwright-core");

const { BROWSER_PATH, PATIENCE_S, SCREENSHOTS } = process.env;

const as = (token) => ({ env: { ...process.env, ...(token && { WRIT_TOKEN: token }) } });
const writ = (words, token) => execFileSync("writ", words, as(token)).toString().trim();
const link = (token) => JSON.parse(writ(["console", "--json"], token)).url;
const mint = (actor, flags = [], parent = undefined) =>
  writ(["token", "mint", actor, ...flags], parent);

/** Starts a shell line in the sandbox. `ready` is its first output, and `status` its end. */
function start(token, line, flags = []) {
  const child = spawn("writ", ["run", "--no-prompt", ...flags, "-c", line], as(token));
  process.on("exit", () => child.kill());
  return { ready: once(child.stdout, "data"), status: once(child, "close").then(([code]) => code) };
}

/** Firefox has no such switches as Chromium, so its tests have a network namespace. */
const launch = (host) =>
  BROWSER_PATH.includes("firefox")
    ? firefox.launch({ executablePath: BROWSER_PATH, channel: "moz-firefox" })
    : chromium.launch({
        executablePath: BROWSER_PATH,
        args: [
          "--disable-background-networking",
          "--disable-component-update",
          "--disable-gpu",
          "--disable-quic",
          "--disable-sync",
          `--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE ${host}`,
        ],
      });

let pictures = 0;

function helpers(page) {
  const dialog = page.getByRole("dialog");
  async function see(text, within = page) {
    await within.getByText(text).first().waitFor();
    const name = `${process.argv[2]}-${String(++pictures).padStart(2, "0")}.png`;
    if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}` });
  }
  return {
    page,
    dialog,
    see,
    press: (name, within = page) => within.getByRole("button", { name, exact: true }).click(),
    visit: (name) => page.getByRole("navigation").getByRole("link", { name }).click(),
    row: (actor) =>
      page.getByRole("treeitem").filter({ has: page.getByText(actor, { exact: true }) }),
  };
}

/** Fails too if a page throws, lacks a file, breaks its content security policy or asks another origin. */
async function inBrowser(scenario) {
  const url = link();
  const { hostname, origin, protocol } = new URL(url);
  const browser = await launch(hostname);
  // The tests' authority is in no browser's store.
  const context = await browser.newContext({ ignoreHTTPSErrors: protocol === "https:" });
  context.setDefaultTimeout(750 * PATIENCE_S);
  let fault;
  const faulty = new Promise((_, reject) => (fault = (what) => reject(new Error(what))));

  async function openTab(address) {
    const page = await context.newPage();
    // To take a picture in Firefox, Playwright adds a style that the policy forbids.
    const isForPicture = (error) => SCREENSHOTS && /blocked an inline style/.test(error.stack);
    page.on("pageerror", (error) => isForPicture(error) || fault(error.stack));
    page.on("console", (line) => /Content.Security/.test(line.text()) && fault(line.text()));
    page.on("request", (asked) => new URL(asked.url()).origin === origin || fault(asked.url()));
    page.on("response", (reply) => reply.ok() || /\/v1\//.test(reply.url()) || fault(reply.url()));
    await page.goto(address);
    return helpers(page);
  }

  try {
    await Promise.race([faulty, openTab(url).then((tab) => scenario({ ...tab, url, openTab }))]);
  } catch (error) {
    console.error(error, await context.pages()[0].locator("body").innerText());
    process.exitCode = 1;
  }
  await browser.close();
  process.exit();
}

module.exports = { inBrowser, link, mint, start, writ };
