// The Audit log screen: the filters, the timeline and the records, newest first.

import { fill, fillKeyed, h } from "./dom.js";
import { auditFeed } from "./feed.js";
import { model, watch } from "./model.js";
import { paced } from "./pace.js";
import { recordRow } from "./record_view.js";
import { href, remember } from "./router.js";
import { shortId } from "./text.js";
import { now } from "./time.js";
import { TIMELINE_KINDS, timeline } from "./timeline.js";

import {
  button,
  empty,
  failure,
  heading,
  input,
  searchBox,
  searchInput,
  select,
} from "./widgets.js";

const PAGE = 100;
const TIMELINE_RECORDS = 1000;

const KINDS = [
  ["", "All events"],
  ["run", "Runs"],
  ["run.refused,token.refused,secret.refused,approval.refused,approval.deny", "Refusals"],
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
  const older = button("Look further back", () => feed.older(), "quiet");
  older.hidden = true;

  /** @param {import("./feed.js").Page} page */
  function show({ records, next }) {
    const advice = next
      ? "That is, among the recent ones."
      : "Try fewer words, or a longer period.";
    older.hidden = !next;
    fillKeyed(rows, records, recordRow, (record) => String(record.sequence));
    fill(news, records.length === 0 && empty("search", "No record matches", advice));
  }

  const feed = auditFeed(
    { filter, size: PAGE, show, fail: (error) => fill(news, failure(error)) },
    signal,
  );
  return { element: h("section", "card log", news, rows, older), restart: feed.restart };
}

/** @param {() => Query} listed @param {AbortSignal} signal */
function liveTimeline(listed, signal) {
  const element = h("div");
  let draw = () => {};

  /** @param {import("./feed.js").Page} page */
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

/** @param {Route} route @param {AbortSignal} signal @returns {View} */
export function auditScreen({ query }, signal) {
  const subtree = query.get("subtree");
  const search = searchInput("Search commands, paths and reasons", changed);
  const actor = input({ placeholder: "Any actor", "aria-label": "Actor", input: changed });
  const kind = select({ "aria-label": "Kind of event", change: changed }, KINDS, query.get("kind"));
  const period = select({ "aria-label": "Period", change: changed }, PERIODS, query.get("period"));
  search.value = query.get("search") ?? "";
  actor.value = query.get("actor") ?? "";

  const chosen = () => ({
    search: search.value.trim(),
    actor: actor.value.trim(),
    kind: kind.value,
    subtree,
  });
  const filter = () => ({ ...chosen(), since: period.value && now() - Number(period.value) });
  const log = recordList(filter, signal);
  const chart = liveTimeline(filter, signal);

  function changed() {
    remember(href("audit", { ...chosen(), period: period.value }));
    log.restart();
    chart.restart();
  }

  const summary = subtree
    ? [
        `Only ${model.tokens.get(subtree)?.actor ?? `token ${shortId(subtree)}`} and the tokens below it. `,
        h("a", { href: href("audit") }, "Show everyone"),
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
