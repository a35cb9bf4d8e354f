// Rules and sets as a table.
import { fill, h } from "../kit/dom.js";
import { count, figure } from "../kit/text.js";
import { badge, button, chip } from "../kit/widgets.js";

const PAGE = 200;
const SHOWN_PATTERNS = 12;

/** @typedef {import("./policy_compare.js").Entry} Entry */

/** @param {Entry} entry gives all that a filter looks at, also as ACTION:RESOURCE */
export function entryWords(entry) {
  if (!("rule" in entry)) return [`@${entry.set}`, entry.members].flat().join("\n").toLowerCase();
  const { action, resource } = entry.rule;
  const rights = [action].flat().flatMap((verb) => [resource].flat().map((on) => `${verb}:${on}`));
  return [...Object.values(entry.rule), rights].flat().join("\n").toLowerCase();
}

/** @param {string | string[]} value @param {boolean} whole */
function patterns(value, whole) {
  const all = [value].flat();
  const element = h("span", { class: "chips", tabindex: -1 });
  if (whole || all.length <= SHOWN_PATTERNS + 1) return fill(element, all.map(chip));
  const more = h(
    "button",
    { type: "button", class: "chip", click: () => fill(element, all.map(chip)).focus() },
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
    { class: entry.change, tabindex: -1 },
    h("td", "", entry.mark),
    cells.map((cell) => h("td", "", cell)),
  );
}

/** @param {Entry[]} entries @param {boolean} whole hides no pattern behind a button */
export function rulesTable(entries, whole) {
  const body = h("tbody");
  const more = button("", () => showMore()?.focus(), "quiet");
  /** Gives the first of the new rows. */
  function showMore() {
    const shown = body.childElementCount + PAGE;
    body.append(...entries.slice(shown - PAGE, shown).map((entry) => entryRow(entry, whole)));
    fill(more, `Show more: ${count(entries.length - shown, "rule")} to go`).hidden =
      shown >= entries.length;
    return body.rows.item(shown - PAGE);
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
  changes.length > 0
    ? rulesTable(changes, true)
    : h("p", "empty", "They have the same rules and sets.");
