// The Tokens screen: the figures, the tree, and the chosen token beside it.
import { blocksCard } from "./blocks.js";
import { fill, fillKeyed, h } from "./dom.js";
import { isOperator, liveTokens, model, watch } from "./model.js";
import { confirmRevoke, confirmRevokeMany } from "./revoke.js";
import { go, href } from "./router.js";
import { commandOfRun, figure } from "./text.js";
import { tokenPanel } from "./token_panel.js";
import { treeRows } from "./tree.js";
import { treeView } from "./tree_view.js";
import { button, empty, heading, searchBox, searchInput } from "./widgets.js";

/** With more tokens than this, the tree starts folded. */
const FOLD_ABOVE = 200;

/** @type {{ label: string, tone: Tone, total(): number, matches(token: Token): boolean }[]} */
const FILTERS = [
  { label: "Live tokens", tone: "accent", total: () => liveTokens().length, matches: () => true },
  {
    label: "Running",
    tone: "allow",
    total: () => model.runs.length,
    matches: (token) => model.runsByToken.has(token.id),
  },
  {
    label: "Waiting",
    tone: "ask",
    total: () => model.pending.length,
    matches: (token) => model.pending.some((approval) => approval.token === token.id),
  },
];

/** @type {WeakMap<Token, string>} */
const searched = new WeakMap();

/** @param {Token} token @param {string[]} words in lower case */
function mentions(token, words) {
  if (words.length === 0) return true;
  const own =
    searched.get(token) ??
    [token.actor, token.id, token.repo, ...token.allow].join("\n").toLowerCase();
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
  /** @type {Map<string, boolean>} what the user has folded or unfolded */
  const unfolded = new Map();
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
  const close = () => go(href("tokens"));
  const panel = tokenPanel(close, signal);
  const tree = treeView(
    { open: (token) => go(href(`tokens/${token.id}`)), toggle, revoke: confirmRevoke },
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
      fill(totals[index], figure(each.total()), !model.loaded && "…");
      tiles[index].ariaPressed = String(each === filter);
    });
    tree.show(rows);
    fillKeyed(hint, hintsFor(rows, filtered), (name) => HINTS[name]());
  }

  /** @param {Route} newer */
  function follow({ path: [id = ""] }) {
    const wasInPanel = panel.element.contains(document.activeElement);
    for (const ancestor of model.tokens.get(id)?.ancestors ?? []) unfolded.set(ancestor, true);
    draw();
    panel.show(id);
    tree.select(id);
    if (!id && wasInPanel) tree.element.focus();
  }

  const columns = h(
    "div",
    { class: "row columns", "aria-hidden": true },
    h("div", "who", "Actor"),
    h("div", "rights", "Rights"),
    h("div", "budget", "Budget"),
    h("div", "", "Time left"),
  );
  const element = h(
    "div",
    {
      class: "screen tokens",
      keydown: (/** @type {KeyboardEvent} */ event) => event.key === "Escape" && close(),
    },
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
  watch("model", signal, draw);
  follow(route);
  return { element, follow };
}
