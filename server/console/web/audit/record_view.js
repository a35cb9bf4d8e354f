// An audit record as a line, and in full.
import { href } from "../data/router.js";
import { openDialog } from "../kit/dialog.js";
import { h } from "../kit/dom.js";
import { causeOf, count } from "../kit/text.js";
import { timestamp } from "../kit/time.js";
import { badge, facts, lines, listing } from "../kit/widgets.js";
import { denialsInWords, describe, listIn, refusedIn } from "./record.js";

const SHOWN_CHARACTERS = 300;

/** @param {ReturnType<typeof refusedIn>["items"][number]} denial */
const denialLine = ({ action, resource, reason }) =>
  h(
    "div",
    "",
    action && h("code", "", `${action}:${resource}`),
    h("small", "", lines(causeOf(reason))),
  );

/**
 * @template Item
 * @param {(total: number) => string} title
 * @param {{ items: Item[], total: number }} list
 * @param {(item: Item) => Child} draw
 */
const section = (title, { items, total }, draw) =>
  total > 0 && h("div", "impact whole", h("h3", "", title(total)), listing(items, draw, total));

/** @param {AuditRecord} record */
export function openRecord(record) {
  const tokenLink = (/** @type {string} */ id) =>
    h(
      "a",
      { href: href(`tokens/${id}`), click: () => document.querySelector("dialog")?.close() },
      h("code", "", id),
    );
  const { token, subject, event } = record;
  const json = JSON.stringify(record.detail, null, 2).split("\n");
  openDialog(`Record ${record.sequence}`, [
    facts([
      ["Event", badge(describe(record).tone, event)],
      ["Time", timestamp(record.at)],
      ["Actor", record.actor],
      ["Token", token && tokenLink(token)],
      [
        "Subject",
        subject && (event.startsWith("token.") ? tokenLink(subject) : h("code", "", subject)),
      ],
    ]),
    section(denialsInWords, refusedIn(record), denialLine),
    section(
      (total) => count(total, "commit"),
      listIn(record.detail, "commits"),
      (id) => h("code", "", String(id)),
    ),
    h(
      "pre",
      "command",
      json.map((line) => h("span", "line", line)),
    ),
  ]);
}

/** @param {AuditRecord} record */
export function recordRow(record) {
  const { tone, words, code } = describe(record);
  const what = h(
    "span",
    "what clip",
    words.slice(0, SHOWN_CHARACTERS),
    words && " ",
    code && h("code", "", code.slice(0, SHOWN_CHARACTERS)),
  );
  return h(
    "li",
    "",
    h(
      "button",
      { type: "button", class: "record", click: () => openRecord(record) },
      timestamp(record.at),
      h("span", "event", badge(tone, record.event)),
      h("strong", "clip", record.actor),
      what,
    ),
  );
}
