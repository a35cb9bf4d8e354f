// Rules and sets as a table, and how two policies differ.
import { fill, h } from "./dom.js";
import { count, figure } from "./text.js";
import { badge, button, chip } from "./widgets.js";

const PAGE = 200;
const SHOWN_PATTERNS = 12;

/** @typedef {{ mark: string, change?: "added" | "removed" } & ({ rule: Rule } | { set: string, members: string | string[] })} Entry */

/** @param {Policy} policy @returns {Entry[]} */
export const entriesOf = ({ sets, rules }) => [
  ...rules.map((rule, index) => ({ mark: String(index + 1), rule })),
  ...Object.entries(sets ?? {}).map(([set, members]) => ({ mark: "", set, members })),
];

/** @param {Entry} entry */
export function entryText(entry) {
  const parts =
    "rule" in entry
      ? [
          entry.rule.effect,
          entry.rule.actor,
          entry.rule.except ?? [],
          entry.rule.action,
          entry.rule.resource,
          entry.rule.files ?? "",
          entry.rule.repo ?? [],
          entry.rule.except_repo ?? [],
          entry.rule.when ?? "",
          entry.rule.reason ?? "",
        ]
      : [`@${entry.set}`, entry.members];
  return JSON.stringify(parts.map((part) => [part].flat()));
}

/** Order decides nothing, so it is no difference. @param {Policy} before @param {Policy} after */
export function differences(before, after) {
  /** @param {Policy} own @param {Policy} other @param {"added" | "removed"} change @returns {Entry[]} */
  function only(own, other, change) {
    const shared = new Set(entriesOf(other).map(entryText));
    return entriesOf(own)
      .filter((entry) => !shared.has(entryText(entry)))
      .map((entry) => ({ ...entry, change, mark: change === "added" ? "+" : "−" }));
  }
  return [...only(before, after, "removed"), ...only(after, before, "added")];
}

/** @param {string | string[]} value @param {boolean} whole */
function patterns(value, whole) {
  const all = [value].flat();
  const element = h("span", "chips");
  if (whole || all.length <= SHOWN_PATTERNS + 1) return fill(element, all.map(chip));
  const more = h(
    "button",
    { type: "button", class: "chip", click: () => fill(element, all.map(chip)) },
    `${figure(all.length - SHOWN_PATTERNS)} more`,
  );
  return fill(element, all.slice(0, SHOWN_PATTERNS).map(chip), more);
}

/** @param {Entry} entry @param {boolean} whole */
function entryRow(entry, whole) {
  const words = (/** @type {string | string[]} */ value) =>
    h("code", "", [value].flat().join(", "));
  const cells =
    "rule" in entry
      ? [
          badge(entry.rule.effect, entry.rule.effect),
          [
            words(entry.rule.actor),
            entry.rule.except && h("small", "", "except ", words(entry.rule.except)),
          ],
          words(entry.rule.action),
          [
            patterns(entry.rule.resource, whole),
            entry.rule.files && h("small", "", "personal files only"),
            entry.rule.repo && h("small", "", "only in ", words(entry.rule.repo)),
            entry.rule.except_repo && h("small", "", "except in ", words(entry.rule.except_repo)),
            entry.rule.when && h("small", "", "when ", h("code", "", entry.rule.when)),
            entry.rule.reason && h("small", "", entry.rule.reason),
          ],
        ]
      : [badge("plain", "set"), words(`@${entry.set}`), "", patterns(entry.members, whole)];
  return h(
    "tr",
    entry.change ?? "",
    h("td", "", entry.mark),
    cells.map((cell) => h("td", "", cell)),
  );
}

/** @param {Entry[]} entries @param {boolean} whole hides no pattern behind a button */
export function rulesTable(entries, whole) {
  const body = h("tbody");
  const more = button("", showMore, "quiet");
  function showMore() {
    const shown = body.childElementCount + PAGE;
    body.append(...entries.slice(shown - PAGE, shown).map((entry) => entryRow(entry, whole)));
    fill(more, `Show more: ${count(entries.length - shown, "rule")} to go`).hidden =
      shown >= entries.length;
  }
  showMore();
  const head = h(
    "thead",
    "",
    h(
      "tr",
      "",
      ["#", "Effect", "Actor", "Action", "Resource"].map((name) => h("th", "", name)),
    ),
  );
  return h("div", "rules", h("table", "", head, body), more);
}

/** @param {Entry[]} changes */
export const changesTable = (changes) =>
  changes.length > 0 ? rulesTable(changes, true) : h("p", "empty", "No rule or set differs.");
