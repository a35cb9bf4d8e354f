// The Audit log screen: the filters, the timeline and the records, newest first.
import { get } from "./api.js";
import { fill, fillKeyed, h } from "./dom.js";
import { model, watch } from "./model.js";
import { paced } from "./pace.js";
import { recordRow } from "./record_view.js";
import { href, remember } from "./router.js";
import { shortId } from "./text.js";
import { now } from "./time.js";
import { TIMELINE_KINDS, timeline } from "./timeline.js";
import { report } from "./toast.js";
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
const TIMELINE_MS = 5000;

const KINDS = [
  ["", "All events"],
  ["run", "Runs"],
  ["run.refused,token.refused,approval.refused,approval.deny", "Refusals"],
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

/** @param {Query} query @returns {Promise<{ records: AuditRecord[], next: number | null }>} */
const fetchPage = (query) => get("audit", { order: "newest", limit: PAGE, ...query });

/**
 * The list stays still while the user reads older pages.
 * @param {() => Query} filter
 */
function recordList(filter) {
  /** @type {AuditRecord[]} */
  let records = [];
  let generation = 0;
  const rows = h("ol", "records");
  const news = h("div");
  const older = button("Show older records", () => report(load(records.at(-1)?.sequence)), "quiet");
  older.hidden = true;

  /** @param {number} [after] */
  async function load(after) {
    const mine = ++generation;
    const page = await fetchPage({ ...filter(), after });
    if (mine !== generation) return;
    records = after ? [...records, ...page.records] : page.records;
    older.hidden = !page.next;
    fillKeyed(rows, records, recordRow, (record) => String(record.sequence));
    fill(
      news,
      records.length === 0 &&
        empty("search", "No record matches", "Try fewer words, or a longer period."),
    );
  }

  const reload = paced(() => load().catch((error) => fill(news, failure(error))), 300);
  return {
    element: h("section", "card log", news, rows, older),
    reload,
    keepCurrent: () => records.length <= PAGE && reload(),
  };
}

/** @param {() => Query} filter @param {AbortSignal} signal */
function liveTimeline(filter, signal) {
  const element = h("div");
  let draw = () => {};
  async function load() {
    const { records, next } = await fetchPage({
      ...filter(),
      search: null,
      kind: TIMELINE_KINDS,
      limit: TIMELINE_RECORDS,
    });
    draw = () => fill(element, timeline(records, next !== null));
    draw();
  }
  const timer = setInterval(() => model.runs.length > 0 && draw(), TIMELINE_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  let { runs } = model;
  watch("model", signal, () => {
    if (runs.length !== model.runs.length) draw();
    ({ runs } = model);
  });
  // The list says why, if the filter fails.
  return { element, reload: paced(() => load().catch(() => fill(element)), 1000) };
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
  const log = recordList(filter);
  const chart = liveTimeline(filter, signal);

  function changed() {
    remember(href("audit", { ...chosen(), period: period.value }));
    log.reload();
    chart.reload();
  }

  watch("audit", signal, log.keepCurrent);
  watch("audit", signal, chart.reload);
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
