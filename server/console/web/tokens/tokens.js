// The Tokens screen: the figures, the tree, and the chosen token beside it.
import { isOperator, liveTokens, model, watch } from "../data/model.js";
import { go, href, remember } from "../data/router.js";
import { may } from "../data/session.js";
import { fill, fillKeyed, h } from "../kit/dom.js";
import { figure } from "../kit/text.js";
import { button, empty, heading, searchBox, searchInput } from "../kit/widgets.js";
import { blocksCard } from "./blocks.js";
import { confirmRevoke, confirmRevokeMany } from "./revoke.js";
import { rightsOf } from "./rights.js";
import { commandOfRun, isCommand } from "./runs.js";
import { tokenPanel } from "./token_panel.js";
import { treeRows } from "./tree.js";
import { treeView } from "./tree_view.js";

/** With more tokens than this, the tree starts folded. */
const FOLD_ABOVE = 200;

/** @type {{ name: string, label: string, tone: Tone, total(): string, matches(token: Token): boolean }[]} */
const FILTERS = [
  {
    name: "",
    label: "Live tokens",
    tone: "accent",
    total: () => figure(liveTokens().length),
    matches: () => true,
  },
  {
    name: "running",
    label: "Running",
    tone: "allow",
    total: () => figure(model.runs.filter(isCommand).length),
    matches: (token) => model.runsByToken.get(token.id)?.some(isCommand) ?? false,
  },
  {
    name: "waiting",
    label: "Waiting",
    tone: "ask",
    total: () => (may("approvals") ? figure(model.pending.length) : "unknown"),
    matches: (token) => model.pending.some((approval) => approval.token === token.id),
  },
];

/** @type {Map<string, boolean>} what the user has folded or unfolded, which outlasts the screen */
const unfolded = new Map();

/** @type {WeakMap<Token, string>} */
const searched = new WeakMap();

/**
 * An ancestor's actor and id count too, so that an orchestrator is found with its workers.
 * @param {Token} token
 * @param {string[]} words in lower case
 */
function mentions(token, words) {
  if (words.length === 0) return true;
  const names = () => token.ancestors.flatMap((id) => [id, model.tokens.get(id)?.actor]);
  const own =
    searched.get(token) ??
    [token.actor, token.id, ...names(), token.repo, ...rightsOf(token).allow]
      .join("\n")
      .toLowerCase();
  searched.set(token, own);
  const commands = (model.runsByToken.get(token.id) ?? []).map((run) =>
    commandOfRun(run).toLowerCase(),
  );
  return words.every((word) => own.includes(word) || commands.some((line) => line.includes(word)));
}

const HINTS = {
  loading: () => h("p", "empty", "Loading…"),
  unmatched: () =>
    empty(
      "search",
      "No token matches",
      "The filter looks at actors, ids, repositories, rights and running commands.",
    ),
  unused: () =>
    empty(
      "tokens",
      "No agent has a token yet",
      "Run this in a git repository, and watch it appear here.",
      "writ run --as demo -- sleep 60",
    ),
};

/** @param {TreeRow[]} rows @param {boolean} filtered @returns {(keyof typeof HINTS)[]} */
function hintsFor(rows, filtered) {
  if (!model.loaded) return rows.length > 0 ? [] : ["loading"];
  if (filtered) return rows.length > 0 ? [] : ["unmatched"];
  return rows.every(({ token }) => isOperator(token)) ? ["unused"] : [];
}

const keyHelp = () =>
  h(
    "p",
    "keys",
    [
      ["↑ ↓", "move"],
      ["← →", "fold"],
      ["Enter", "open"],
      ["Del", "revoke"],
    ].map(([key, meaning]) => h("span", "", h("kbd", "", key), meaning)),
  );

/** @param {Route} route @param {AbortSignal} signal @returns {View} */
export function tokensScreen(route, signal) {
  let shownId = "";
  let filter = FILTERS[0];
  /** @type {boolean | undefined} */
  let startsUnfolded;

  const search = searchInput("Filter by actor, id, right or command", () => refilter(filter));
  const totals = FILTERS.map(() => h("strong"));
  const tiles = FILTERS.map((each, index) =>
    h(
      "button",
      { type: "button", class: "tile", click: () => refilter(each) },
      h("span", "", h("span", `dot ${each.tone}`), each.label),
      totals[index],
    ),
  );
  const hint = h("div", "hint");
  const address = (/** @type {string} */ id) =>
    href(id ? `tokens/${id}` : "tokens", { search: search.value, only: filter.name });
  const close = () => shownId && go(address(""));
  const panel = tokenPanel(close, signal);
  const tree = treeView(
    { open: (token) => go(address(token.id)), toggle, revoke: confirmRevoke },
    signal,
  );

  /** @param {TreeRow} row */
  function toggle(row) {
    unfolded.set(row.token.id, !row.expanded);
    draw();
  }

  /** @param {(typeof FILTERS)[number]} chosen */
  function refilter(chosen) {
    filter = chosen;
    unfolded.clear();
    tree.element.scrollTop = 0;
    remember(address(shownId));
    draw();
  }

  function draw() {
    const words = search.value.toLowerCase().split(" ").filter(Boolean);
    const filtered = words.length > 0 || filter !== FILTERS[0];
    if (model.loaded) startsUnfolded ??= model.tokens.size <= FOLD_ABOVE;
    const rows = treeRows(
      (token) => filter.matches(token) && mentions(token, words),
      (token) => unfolded.get(token.id) ?? (filtered || Boolean(startsUnfolded)),
    );
    FILTERS.forEach((each, index) => {
      fill(totals[index], each.total(), !model.loaded && "…");
      tiles[index].ariaPressed = String(each === filter);
    });
    tree.show(rows);
    fillKeyed(hint, hintsFor(rows, filtered), (name) => HINTS[name]());
  }

  /** @param {Route} newer */
  function follow({ path: [id = ""], query }) {
    const wasInPanel = panel.element.contains(document.activeElement);
    // A link to a token says nothing of the filter.
    if (!id || query.size > 0) {
      search.value = query.get("search") ?? "";
      filter = FILTERS.find(({ name }) => name === query.get("only")) ?? FILTERS[0];
    }
    shownId = id;
    remember(address(id));
    for (const ancestor of model.tokens.get(id)?.ancestors ?? []) unfolded.set(ancestor, true);
    draw();
    panel.show(id);
    tree.select(id);
    if (!id && wasInPanel) (tree.element.hidden ? search : tree.element).focus();
  }

  const columns = h(
    "div",
    { class: "row columns", "aria-hidden": true },
    h("div", "who", "Actor"),
    h("div", "rights", "Rights, which the policy may narrow"),
    h("div", "budget", "Budget"),
    h("div", "", "Time left"),
  );
  const element = h(
    "div",
    "screen tokens",
    heading(
      "Tokens",
      "Who holds which rights, and what they are running.",
      button("Revoke many…", confirmRevokeMany, "danger"),
    ),
    h("div", "tiles", tiles),
    blocksCard(signal),
    h(
      "div",
      "split",
      h(
        "section",
        "card forest",
        h("div", "toolbar", searchBox(search)),
        columns,
        tree.element,
        hint,
        keyHelp(),
      ),
      panel.element,
    ),
  );
  addEventListener(
    "keydown",
    ({ key }) => key === "Escape" && !document.querySelector("dialog[open]") && close(),
    { signal },
  );
  watch("model", signal, draw);
  follow(route);
  return { element, follow };
}
