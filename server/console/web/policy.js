// The Policy screen: its tabs, and the rules as they stand.
import { Problem, get } from "./api.js";
import { fill, h } from "./dom.js";
import { watch } from "./model.js";
import { paced } from "./pace.js";
import { policyEditor } from "./policy_editor.js";
import { policyHistory } from "./policy_history.js";
import { href } from "./router.js";
import { entriesOf, entryText, rulesTable } from "./rules.js";
import { count } from "./text.js";
import { empty, failure, heading, searchBox, searchInput } from "./widgets.js";

/** @returns {Promise<Policy | null>} */
async function fetchManaged() {
  /** @type {{ managed_policy: string | null }} */
  const server = await get("server");
  return server.managed_policy ? get("policy/managed") : null;
}

/** @param {LivePolicy} policy */
async function rulesTab(policy) {
  const managed = await fetchManaged();
  const results = h("div");
  const search = searchInput("Filter the rules", draw);
  const entries = entriesOf(policy);
  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const found = wanted
      ? entries.filter((entry) => entryText(entry).toLowerCase().includes(wanted))
      : entries;
    fill(
      results,
      found.length > 0
        ? rulesTable(found, wanted !== "")
        : empty("search", "No rule has that text", [
            "A pattern may still cover it. Ask ",
            h("a", { href: href("tester") }, "the tester"),
            ".",
          ]),
    );
  }
  draw();
  return [
    h("section", "card", h("div", "toolbar", searchBox(search)), results),
    managed && [
      h("h2", "", "Managed policy"),
      h("p", "", "A further ceiling, which only its file on the server can change."),
      h("section", "card", rulesTable(entriesOf(managed), false)),
    ],
  ];
}

/** @type {{ name: string, title: string, build: (policy: LivePolicy, route: Route) => Child | Promise<Child> }[]} */
const TABS = [
  { name: "rules", title: "Rules", build: rulesTab },
  { name: "edit", title: "Edit", build: policyEditor },
  { name: "history", title: "History", build: policyHistory },
];

/** @param {Route} route @param {AbortSignal} signal @returns {View} */
export function policyScreen(route, signal) {
  const tab = TABS.find(({ name }) => name === route.path[0]) ?? TABS[0];
  const summary = h("span", "", "Deny beats ask, ask beats allow, and no match is deny.");
  const body = h("div", "stack");
  let shownVersion = 0;

  async function load() {
    try {
      /** @type {LivePolicy} */
      const policy = await get("policy");
      if (policy.version === shownVersion) return;
      fill(
        summary,
        `Version ${policy.version}, with ${count(policy.rules.length, "rule")}. Deny beats ask, ask beats allow, and no match is deny.`,
      );
      fill(body, await tab.build(policy, route));
      shownVersion = policy.version;
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (!shownVersion) fill(body, failure(error));
    }
  }

  watch("policy", signal, paced(load, 300));
  const tabs = h(
    "nav",
    { class: "tabs", "aria-label": "Policy" },
    TABS.map((each) =>
      h(
        "a",
        { href: href(`policy/${each.name}`), "aria-current": each === tab ? "page" : null },
        each.title,
      ),
    ),
  );
  return { element: h("div", "screen", heading("Policy", summary), tabs, body) };
}
