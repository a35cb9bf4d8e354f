// Runs and denials over time, in a lane for each actor.
import { model } from "../data/model.js";
import { h, styled } from "../kit/dom.js";
import { count } from "../kit/text.js";
import { moment, now } from "../kit/time.js";
import { denialsIn, describe, member } from "./record.js";
import { openRecord } from "./record_view.js";

const LANES = 7;
const TICKS = 4;
const SHORTEST_SPAN_S = 20;

/** The events that it draws. */
export const TIMELINE_KINDS = "run.admit,run.finish,run.lost,refused";

/** @typedef {{ actor: string, kind: "done" | "running" | "denial", from: number, to: number, record: AuditRecord }} Mark */

/** @param {AuditRecord[]} records newest first */
function marksOf(records) {
  /** @type {Mark[]} */
  const marks = [];
  /** @type {Map<string | null, AuditRecord>} */
  const ends = new Map();
  const running = new Set(model.runs.map((run) => run.id));
  for (const record of records) {
    const { event, subject, at } = record;
    const actor = event === "approval.deny" ? String(member(record.detail, "actor")) : record.actor;
    if (denialsIn(record) > 0) marks.push({ actor, kind: "denial", from: at, to: at, record });
    if (event === "run.finish" || event === "run.lost") ends.set(subject, record);
    if (event !== "run.admit") continue;
    const isRunning = !ends.has(subject) && running.has(subject ?? "");
    marks.push({
      actor,
      kind: isRunning ? "running" : "done",
      from: at,
      to: isRunning ? now() : (ends.get(subject)?.at ?? at),
      record,
    });
  }
  return marks;
}

/** @param {Mark[]} marks gives lanes for the busiest actors, and one for the rest */
function lanesOf(marks) {
  /** @type {Map<string, Mark[]>} */
  const byActor = new Map(marks.map(({ actor }) => [actor, []]));
  for (const mark of marks) byActor.get(mark.actor)?.push(mark);
  const busiest = [...byActor].sort(([, one], [, other]) => other.length - one.length);
  const rest = busiest.length > LANES ? busiest.splice(LANES - 1) : [];
  busiest.sort(([one], [other]) => one.localeCompare(other));
  if (rest.length > 0) busiest.push([count(rest.length, "other"), rest.flatMap(([, own]) => own)]);
  return busiest;
}

/** @param {AuditRecord[]} records newest first @param {boolean} cut if there are older ones */
export function timeline(records, cut) {
  const marks = marksOf(records);
  if (marks.length === 0)
    return h(
      "section",
      "card timeline",
      h("small", "", "Runs and denials will appear here, on a timeline."),
    );
  const end = Math.max(...marks.map(({ to }) => to));
  const span = Math.max(end - Math.min(...marks.map(({ from }) => from)), SHORTEST_SPAN_S);
  const start = end - span;

  /** @param {Mark} mark */
  function drawMark({ kind, from, to, record }) {
    const { words, code = "" } = describe(record);
    const title = `${moment(from)} ${record.actor}: ${words} ${code}`.slice(0, 200);
    return styled(h("span", { class: `mark ${kind}`, title, click: () => openRecord(record) }), {
      from: (from - start) / span,
      length: (to - from) / span,
    });
  }

  const denials = marks.reduce(
    (sum, { kind, record }) => sum + (kind === "denial" ? denialsIn(record) : 0),
    0,
  );
  const runs = marks.filter(({ kind }) => kind !== "denial").length;
  const summary = `${cut ? "The latest " : ""}${count(runs, "run")} and ${count(denials, "denial")}`;
  const ticks = Array.from({ length: TICKS + 1 }, (_, index) =>
    h("span", "", moment(start + (span * index) / TICKS)),
  );
  const legend = [
    ["done", "Ended"],
    ["running", "Running"],
    ["denial", "Denied"],
  ].map(([kind, label]) => h("span", "", h("span", `mark ${kind}`), label));
  return h(
    "section",
    "card timeline",
    h("header", "spread", h("h2", "", summary), h("div", "legend", legend)),
    h(
      "div",
      {
        class: "lanes",
        role: "img",
        "aria-label": `${summary}, by actor and time. The list below has each.`,
      },
      lanesOf(marks).map(([actor, own]) => [
        h("span", "clip", actor),
        h("div", "lane", own.map(drawMark)),
      ]),
      h("div", "ticks", ticks),
    ),
  );
}
