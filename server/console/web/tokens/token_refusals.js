// What a token and those below it were refused, and why, from the audit log.
import { describe, member, refusedIn } from "../audit/record.js";
import { auditFeed } from "../data/feed.js";
import { model, watch } from "../data/model.js";
import { may } from "../data/session.js";
import { fillParts, h } from "../kit/dom.js";
import { causeOf, count } from "../kit/text.js";
import { timestamp } from "../kit/time.js";
import { button, failure, lines, listing, section, sectionNote } from "../kit/widgets.js";
import { tokenLink } from "./token_facts.js";

const RECORDS = 50;

/** @typedef {{ at: number, token: string | null, actor: string, what: string, why: string, times?: number }} Refusal */

/** @param {unknown} value */
const textOf = (value) => (typeof value === "string" ? value : "");

/** @param {string} reason as the agent was told it */
const plainly = (reason) => causeOf(reason).replace(/token [0-9a-f]{24} \((\S+)\)/g, "$1's token");

/** @param {AuditRecord} record @returns {Refusal} */
function ofApproval(record) {
  const text = (/** @type {string[]} */ ...path) => textOf(member(record.detail, ...path));
  const reason = text("answer", "reason");
  return {
    at: record.at,
    token: text("token"),
    actor: text("actor"),
    what: text("right") || `${text("action")}:${text("resource")}`,
    why:
      record.event === "approval.expire"
        ? "It asked, and nobody answered in time."
        : `It asked, and ${record.actor} denied it${reason ? `: ${reason}` : "."}`,
  };
}

/** @param {AuditRecord} record @returns {Refusal[]} */
function ofRun(record) {
  const { at, token, actor, detail } = record;
  const { items, total } = refusedIn(record);
  const message = textOf(
    member(detail, "report", "publish", "message") ?? member(detail, "report", "message"),
  );
  const refusals = items.map(({ action, resource, reason }) => ({
    what: action && `${action}:${resource}`,
    why: reason || message,
  }));
  if (total > items.length)
    refusals.push({ what: "", why: `${count(total - items.length, "more refusal")} in that run.` });
  if (total === 0) refusals.push({ what: "", why: message });
  return refusals.map((refusal) => ({ at, token, actor, ...refusal }));
}

/** @param {AuditRecord} record @returns {Refusal[]} */
function refusalsIn(record) {
  const { at, token, actor, event } = record;
  if (event === "run.finish") return ofRun(record);
  if (event === "approval.deny" || event === "approval.expire") return [ofApproval(record)];
  const { tone, words } = describe(record);
  // One that only has to ask first is not refused yet.
  return tone === "deny" ? [{ at, token, actor, what: "", why: words }] : [];
}

/** @param {Refusal[]} refusals newest first; a repeated one is listed once, at its latest time */
function withoutRepeats(refusals) {
  /** @type {Map<string, Refusal>} */
  const distinct = new Map();
  for (const refusal of refusals) {
    const key = JSON.stringify([refusal.token, refusal.what, refusal.why]);
    const latest = distinct.get(key) ?? refusal;
    distinct.set(key, { ...latest, times: (latest.times ?? 0) + 1 });
  }
  return [...distinct.values()];
}

/** @param {string} id @param {AbortSignal} signal */
export function refused(id, signal) {
  if (!may("audit")) return section("Refused", sectionNote("You need admin:audit to see this."));
  const content = h("div", "refusals");
  const opened = {};
  /** @type {{ refusals: Refusal[], more: boolean } | undefined} */
  let found;
  /** @type {unknown} */
  let problem;

  /** @param {Refusal} refusal */
  const line = ({ at, token, actor, what, why, times = 1 }) => [
    h("small", "", timestamp(at), times > 1 && h("span", "line", count(times, "time"))),
    h(
      "div",
      "",
      token && token !== id && [tokenLink(token, actor), " "],
      what && h("code", "", what),
      h("div", what && "why", lines(plainly(why))),
    ),
  ];

  function draw() {
    const { refusals = [], more = false } = found ?? {};
    const isRunning = model.runs.some((run) => run.token === id || run.ancestors.includes(id));
    const none = found ? (more ? "Nothing recently." : "Nothing on record.") : "Loading…";
    const later = "A running command reports refused files, hosts and commits when it ends.";
    fillParts(content, [
      Boolean(problem) && [String(problem), () => failure(problem)],
      refusals.length > 0
        ? [refusals, () => listing(refusals, line, refusals.length, opened)]
        : !problem && [none, () => sectionNote(none)],
      more && ["more", () => button("Look further back", feed.older, "quiet")],
      isRunning && [later, () => h("small", "line", later)],
    ]);
  }

  /** @param {import("../data/feed.js").Page} page */
  function show({ records, next }) {
    found = { refusals: withoutRepeats(records.flatMap(refusalsIn)), more: next !== null };
    problem = null;
    draw();
  }

  /** @param {unknown} error */
  function fail(error) {
    problem = error;
    draw();
  }

  const filter = () => ({ subtree: id, kind: "refused,approval.expire" });
  const feed = auditFeed({ filter, size: RECORDS, show, fail }, signal);
  watch("model", signal, draw);
  return section("Refused", content);
}
