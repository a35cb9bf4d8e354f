// The Policy screen: its tabs, and the rules as they stand. A tab outlasts a new version, and so
// does what is being typed in it.
import { Problem, get } from "../data/api.js";
import { watch } from "../data/model.js";
import { href, remember } from "../data/router.js";
import { fill, h } from "../kit/dom.js";
import { paced } from "../kit/pace.js";
import { count } from "../kit/text.js";
import { badge, empty, failure, heading, searchBox, searchInput } from "../kit/widgets.js";
import { entriesOf } from "./policy_compare.js";
import { loadDraft } from "./policy_draft.js";
import { policyEditor } from "./policy_editor.js";
import { policyHistory } from "./policy_history.js";
import { entryWords, rulesTable } from "./rules.js";

const PRECEDENCE = "Deny beats ask, ask beats allow, and no match is deny.";

async function managedRules() {
  /** @type {{ managed_policy: string | null }} */
  const server = await get("server");
  if (!server.managed_policy) return null;
  /** @type {Policy} */
  const managed = await get("policy/managed");
  return [
    h("h2", "", "Managed policy"),
    h("p", "", "A further ceiling, which only its file on the server can change."),
    h("section", "card", rulesTable(entriesOf(managed), false)),
  ];
}

/** @param {LivePolicy} policy @param {Route} route @returns {PolicyTab} */
function rulesTab(policy, route) {
  const results = h("div");
  const managed = h("div", "stack");
  const search = searchInput("Filter the rules", () => {
    remember(href("policy/rules", { filter: search.value }));
    draw();
  });
  /** @type {{ entry: import("./policy_compare.js").Entry, words: string }[]} */
  let entries = [];

  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const found = entries.filter(({ words }) => words.includes(wanted)).map(({ entry }) => entry);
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

  /** @param {LivePolicy} latest */
  function update(latest) {
    entries = entriesOf(latest).map((entry) => ({ entry, words: entryWords(entry) }));
    draw();
  }

  search.value = route.query.get("filter") ?? "";
  update(policy);
  managedRules()
    .catch(failure)
    .then((drawn) => fill(managed, drawn));
  const rules = h("section", "card", h("div", "toolbar", searchBox(search)), results);
  return { element: h("div", "stack", rules, managed), update };
}

/** @type {{ name: string, title: string, build: (policy: LivePolicy, route: Route, signal: AbortSignal) => PolicyTab }[]} */
const TABS = [
  { name: "rules", title: "Rules", build: rulesTab },
  { name: "edit", title: "Edit", build: policyEditor },
  { name: "history", title: "History", build: policyHistory },
];

/** @param {Route} route @param {AbortSignal} signal @returns {View} */
export function policyScreen(route, signal) {
  const summary = h("span", "", PRECEDENCE);
  const problem = h("div");
  const body = h("div");
  const drafted = badge("ask", "draft");
  const links = TABS.map(({ name, title }) =>
    h("a", { href: href(`policy/${name}`) }, title, name === "edit" && [" ", drafted]),
  );
  /** @type {LivePolicy | undefined} */
  let policy;
  /** @type {{ name: string, tab: PolicyTab, life: AbortController } | undefined} */
  let shown;

  /** @param {Route} next */
  function follow(next) {
    route = next;
    const chosen = TABS.find(({ name }) => name === route.path[0]) ?? TABS[0];
    links.forEach((link, index) => (link.ariaCurrent = TABS[index] === chosen ? "page" : null));
    drafted.hidden = chosen.name === "edit" || !loadDraft();
    if (shown?.name === chosen.name && shown.tab.follow) shown.tab.follow(route);
    else if (policy) {
      shown?.life.abort();
      const life = new AbortController();
      const tab = chosen.build(policy, route, AbortSignal.any([signal, life.signal]));
      shown = { name: chosen.name, tab, life };
      fill(body, tab.element);
      if (document.activeElement === document.body) links[TABS.indexOf(chosen)].focus();
    }
  }

  async function load() {
    try {
      /** @type {LivePolicy} */
      const latest = await get("policy");
      fill(problem);
      if (signal.aborted || latest.version === policy?.version) return;
      policy = latest;
      const rules = count(policy.rules.length, "rule");
      fill(summary, `Version ${policy.version}, with ${rules}. ${PRECEDENCE}`);
      if (shown) shown.tab.update(policy);
      else follow(route);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      fill(problem, failure(error));
    }
  }

  const reload = paced(load, 300);
  follow(route);
  watch("policy", signal, reload);
  watch("model", signal, () => problem.hasChildNodes() && reload());
  const tabs = h("nav", { class: "tabs", "aria-label": "Policy" }, links);
  return { element: h("div", "screen", heading("Policy", summary), tabs, problem, body), follow };
}
