// What a token and those below it are waiting for, are running and have published.
import { askCard } from "../approvals/ask_card.js";
import { get } from "../data/api.js";
import { model, watch } from "../data/model.js";
import { may } from "../data/session.js";
import { fillKeyed, fillParts, h } from "../kit/dom.js";
import { paced } from "../kit/pace.js";
import { count } from "../kit/text.js";
import { stopwatch } from "../kit/time.js";
import { button, failure, listing, section, sectionNote } from "../kit/widgets.js";
import { commitLine, confirmStop } from "./revoke.js";
import { commandOfRun, runBadge, runLabel } from "./runs.js";
import { tokenLink } from "./token_facts.js";

/**
 * The token's own items in full, and a line for each of its descendants'.
 * @template {Run | Approval} Item
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {{ title: string, none: string, all(): Item[], card(item: Item): Element, line(item: Item): Child }} kind
 */
function liveSection(id, signal, { title, none, all, card, line }) {
  const cards = h("div", "stack");
  const rest = h("div");
  const opened = {};
  const draw = (/** @type {Item} */ item) => [tokenLink(item.token, item.actor), line(item)];
  watch("model", signal, () => {
    const own = all().filter(({ token }) => token === id);
    const below = all().filter(({ ancestors }) => ancestors.includes(id));
    const words = model.loaded ? none : "Loading…";
    fillKeyed(cards, own, card);
    fillParts(rest, [
      below.length > 0 && [below, () => listing(below, draw, below.length, opened)],
      own.length + below.length === 0 && [words, () => sectionNote(words)],
    ]);
  });
  return section(title, cards, rest);
}

/** @param {string} id @param {AbortSignal} signal */
export const waiting = (id, signal) =>
  liveSection(id, signal, {
    title: "Waiting for",
    none: may("approvals") ? "Nothing." : "You need admin:approvals to see this.",
    all: () => model.pending,
    card: askCard,
    line: ({ right, action, resource }) => h("code", "clip", right ?? `${action}:${resource}`),
  });

/** @param {Run} run */
const runCard = (run) =>
  h(
    "div",
    "run",
    h("pre", "command", commandOfRun(run)),
    h(
      "div",
      "spread",
      h(
        "small",
        "",
        stopwatch(run.started_at),
        ` · ${run.backend} · `,
        run.worktree === "." ? "main checkout" : `worktree ${run.worktree}`,
      ),
      runBadge(run),
      button("Stop…", () => confirmStop(run), "quiet"),
    ),
  );

/** @param {string} id @param {AbortSignal} signal */
export const running = (id, signal) =>
  liveSection(id, signal, {
    title: "Running",
    none: "Nothing.",
    all: () => model.runs,
    card: runCard,
    line: (run) => [runBadge(run), runLabel(run)],
  });

/** @param {string} id @param {AbortSignal} signal */
export function published(id, signal) {
  const content = h("div");
  const opened = {};
  let failed = false;

  /** @param {Published} reply */
  function list({ commits, more_commits: more }) {
    if (commits.length === 0) return sectionNote("No commits.");
    const words = `${more ? "The first " : ""}${count(commits.length, "commit")}`;
    const lines = listing(commits.toReversed(), commitLine, commits.length, opened);
    return h("div", "", h("small", "", words, commits.length > 1 && ", newest first"), lines);
  }

  const load = paced(async () => {
    try {
      /** @type {Published} */
      const reply = await get(`tokens/${id}/commits`);
      fillKeyed(content, [reply], list);
      failed = false;
    } catch (error) {
      fillKeyed(content, [error], failure, String);
      failed = true;
    }
  }, 1000);
  fillParts(content, [["", () => sectionNote("Loading…")]]);
  watch("publish", signal, load);
  watch("model", signal, () => failed && load());
  return section("Published", content);
}
