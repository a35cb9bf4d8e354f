// The Audit log screen: the filters, the timeline and the records, newest first.

import { auditFeed } from "../data/feed.js";
import { model, watch } from "../data/model.js";
import { href, remember } from "../data/router.js";
import { fill, fillKeyed, h } from "../kit/dom.js";
import { paced } from "../kit/pace.js";
import { holdsToken, replaceTokensWithIds } from "../kit/pasted.js";
import { shortId } from "../kit/text.js";
import { now } from "../kit/time.js";
import {
  button,
  empty,
  failure,
  heading,
  input,
  searchBox,
  searchInput,
  select,
} from "../kit/widgets.js";
import { recordRow } from "./record_view.js";
import { TIMELINE_KINDS, timeline } from "./timeline.js";

const PAGE = 100;
const TIMELINE_RECORDS = 1000;

const KINDS = [
  ["", "All events"],
  ["run", "Runs"],
  ["refused", "Refusals"],
  ["token", "Tokens"],
  ["approval", "Approvals"],
  ["policy", "Policy"],
];
const PERIODS = [
  ["", "All time"],
  ["900", "Last 15 minutes"],
  ["3600", "Last hour"],
  ["86400", "Last 24 hours"],
  ["604800", "Last 7 days"],
];

/** @param {() => Query} filter @param {AbortSignal} signal */
function recordList(filter, signal) {
  const rows = h("ol", "records");
  const news = h("div");
  const older = button("Look further back", lookBack, "quiet");
  const element = h("section", { class: "card log", "aria-busy": true }, news, rows, older);
  older.hidden = true;
  let shownBefore = -1;

  function lookBack() {
    shownBefore = rows.childElementCount;
    feed.older();
  }

  /** @param {import("../data/feed.js").Page} page */
  function show({ records, next }) {
    const advice = next
      ? "That is, among the recent ones."
      : "Try fewer words, or a longer period.";
    element.ariaBusy = null;
    fillKeyed(rows, records, recordRow, (record) => String(record.sequence));
    // The focus goes on to the records that were asked for, since the button may go.
    if (shownBefore >= 0 && (records.length > shownBefore || !next)) {
      const first = rows.children[shownBefore] ?? rows.lastElementChild;
      if (document.activeElement === older) first?.querySelector("button")?.focus();
      shownBefore = -1;
    }
    older.hidden = !next;
    fill(news, records.length === 0 && empty("search", "No record matches", advice));
  }

  /** @param {unknown} error */
  function fail(error) {
    if (element.ariaBusy) show({ records: [], next: null, last: 0 });
    fill(news, failure(error));
  }

  const feed = auditFeed({ filter, size: PAGE, show, fail }, signal);
  return {
    element,
    /** Until the answer comes, the records are those of the earlier filter, and are dimmed. */
    restart() {
      element.ariaBusy = "true";
      feed.restart();
    },
  };
}

/** @param {() => Query} listed @param {AbortSignal} signal */
function liveTimeline(listed, signal) {
  const element = h("div");
  let draw = () => {};

  /** @param {import("../data/feed.js").Page} page */
  function show({ records, next }) {
    draw = () => fill(element, timeline(records, next !== null));
    draw();
  }

  // A running command's bar grows without any record.
  watch(
    "model",
    signal,
    paced(() => draw(), 1000),
  );
  const filter = () => ({ ...listed(), search: null, kind: TIMELINE_KINDS });
  // The list says why, if the filter fails.
  const feed = auditFeed(
    { filter, size: TIMELINE_RECORDS, show, fail: () => fill(element) },
    signal,
  );
  return { element, restart: feed.restart };
}

/** @param {HTMLInputElement} box gives its text, in which no token is left to go into a URL */
function wordsIn(box) {
  replaceTokensWithIds(box);
  return holdsToken(box.value) ? "[redacted]" : box.value.trim();
}

/** @param {Route} route @param {AbortSignal} signal @returns {View} */
export function auditScreen({ query }, signal) {
  const subtree = query.get("subtree");
  const search = searchInput("Search commands, paths and reasons", changed);
  const actor = input({ placeholder: "Actor, or worker-*", "aria-label": "Actor", input: changed });
  const kind = select({ "aria-label": "Kind of event", change: changed }, KINDS, query.get("kind"));
  const period = select({ "aria-label": "Period", change: changed }, PERIODS, query.get("period"));
  search.value = query.get("search") ?? "";
  actor.value = query.get("actor") ?? "";

  const chosen = () => ({
    search: wordsIn(search),
    actor: wordsIn(actor),
    kind: kind.value,
    subtree,
  });
  const filter = () => ({ ...chosen(), since: period.value && now() - Number(period.value) });
  const log = recordList(filter, signal);
  const chart = liveTimeline(filter, signal);

  const everyone = h("a", {}, "Show everyone");
  function address() {
    everyone.href = href("audit", { ...chosen(), period: period.value, subtree: null });
    return href("audit", { ...chosen(), period: period.value });
  }

  function changed() {
    remember(address());
    log.restart();
    chart.restart();
  }

  address();
  const summary = subtree
    ? [
        `Only ${model.tokens.get(subtree)?.actor ?? `token ${shortId(subtree)}`} and the tokens below it. `,
        everyone,
      ]
    : "Every change, run and refusal, newest first.";
  return {
    element: h(
      "div",
      "screen",
      heading("Audit log", summary),
      h("div", "filters", searchBox(search), actor, kind, period),
      chart.element,
      log.element,
    ),
  };
}
