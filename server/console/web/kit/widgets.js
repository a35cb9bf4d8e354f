// The small parts that screens are made of.
import { hold, isHeld } from "./aim.js";
import { fill, h, styled } from "./dom.js";
import { icon } from "./icons.js";
import { figure } from "./text.js";

const LISTED = 6;
const LISTED_AT_A_CLICK = 500;

/**
 * @param {Tone} tone
 * @param {Child[]} children
 */
export const badge = (tone, ...children) => h("span", `badge ${tone}`, children);

/** @param {Child} text */
export const chip = (text) => h("code", "chip", text);

/** @param {number} fraction @param {Tone} tone */
export const meter = (fraction, tone) =>
  styled(h("span", `meter ${tone}`), { fraction: Math.min(Math.max(fraction, 0), 1).toFixed(2) });

/** @typedef {"" | "primary" | "danger" | "quiet"} ButtonKind */

/**
 * @param {Child} label
 * @param {() => unknown} act if it gives a promise, the button takes no click until that settles
 * @param {ButtonKind} kind
 */
export function button(label, act, kind = "") {
  /** @type {HTMLButtonElement} */
  const element = h("button", { type: "button", class: `button ${kind}`, click }, label);
  function click() {
    const outcome = !isHeld(element) && act();
    if (outcome instanceof Promise) hold(element, outcome);
  }
  return element;
}

/**
 * For a row of a list that changes by itself. It takes no click just after it has appeared or moved.
 * @param {Child} label
 * @param {() => unknown} act
 * @param {ButtonKind} kind
 */
export function rowButton(label, act, kind = "") {
  const element = button(label, act, kind);
  element.classList.add("aimed");
  return element;
}

/**
 * @param {import("./icons.js").IconName} name
 * @param {string} label
 * @param {() => unknown} click
 */
export const iconButton = (name, label, click) =>
  h(
    "button",
    { type: "button", class: "button quiet square", "aria-label": label, title: label, click },
    icon(name),
  );

/** @param {import("./dom.js").Attributes} attributes */
export const input = (attributes) =>
  h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/**
 * @param {import("./dom.js").Attributes} attributes
 * @param {string[][]} options each a value and its label
 * @param {string | null} chosen
 */
export const select = (attributes, options, chosen = null) =>
  h(
    "select",
    attributes,
    options.map(([value, label = value]) =>
      h("option", { value, selected: value === chosen }, label),
    ),
  );

/** @param {Child} label @param {Child} control */
export const field = (label, control) => h("label", "field", h("span", "", label), control);

/** @param {HTMLInputElement} box gets the key "/" */
export const searchBox = (box) =>
  h("div", "search", icon("search"), box, h("kbd", { "aria-hidden": true }, "/"));

/** @param {string} label @param {() => unknown} changed */
export const searchInput = (label, changed) =>
  input({ type: "search", placeholder: label, "aria-label": label, input: changed });

/** @param {[string, Child][]} rows those with no value are left out */
export const facts = (rows) =>
  h(
    "dl",
    "facts",
    rows
      .filter(([, value]) => value)
      .map(([name, value]) => [h("dt", "", name), h("dd", "", value)]),
  );

/**
 * The first few items, a line each, and a button for the rest.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => Child} draw
 * @param {number} total counts also those that the server did not send
 * @param {{ shown?: number }} memory keeps the list open, if it is passed to each drawing of it
 */
export function listing(items, draw, total = items.length, memory = {}) {
  const element = h("ul", { class: "listing", tabindex: -1 });
  function show() {
    const shown = items.slice(0, memory.shown ?? LISTED);
    const rest = `and ${figure(total - shown.length)} more`;
    const opener = h("button", { type: "button", class: "chip", click: open }, rest);
    return fill(
      element,
      shown.map((item) => h("li", "", draw(item))),
      total > shown.length &&
        h("li", "", shown.length < items.length ? opener : h("small", "", `${rest}, not listed`)),
    );
  }
  function open() {
    memory.shown = (memory.shown ?? 0) + LISTED_AT_A_CLICK;
    show().focus({ preventScroll: true });
  }
  return show();
}

/** @param {string} title @param {Child[]} children */
export const section = (title, ...children) =>
  h("section", { "aria-label": title }, h("h3", "", title), children);

/** @param {string} words stand beside a section's title, if they are all that it has */
export const sectionNote = (words) => h("small", "note", words);

/** @param {string} title @param {Child} summary @param {Child[]} actions */
export const heading = (title, summary, ...actions) =>
  h(
    "header",
    "heading",
    h("div", "", h("h1", "", title), h("p", "", summary)),
    h("div", "actions", actions),
  );

/**
 * @param {import("./icons.js").IconName} name
 * @param {string} title
 * @param {Child} advice
 * @param {string} [command] one to try
 */
export const empty = (name, title, advice, command) =>
  h(
    "div",
    "empty",
    icon(name),
    h("h2", "", title),
    h("p", "", advice),
    command && h("pre", "command", command),
  );

/** @param {string} message from the server, whose line breaks are its own */
export const lines = (message) => message.split("\n").map((line) => h("span", "line", line));

/** @param {Effect} tone @param {Child[]} children */
export const notice = (tone, ...children) =>
  h("div", `notice ${tone}`, icon(tone === "ask" ? "note" : tone), h("div", "", children));

/** @param {unknown} error */
export function failure(error) {
  const element = notice("deny", lines(error instanceof Error ? error.message : String(error)));
  element.role = "alert";
  return element;
}
