// The one way in which the console makes elements. A string only ever becomes text.
import { UNSEEN, spellAll } from "./text.js";

/** What follows this many marks becomes one, so that no command can stall the page. */
const MAX_MARKS = 500;

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: never) => unknown)>} Attributes */

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function toNodes(child) {
  if (Array.isArray(child)) return child.flatMap(toNodes);
  if (child instanceof Node) return [child];
  if (!child && child !== 0) return [];
  const pieces = String(child).split(UNSEEN);
  const rest = pieces.splice(2 * MAX_MARKS + 1).join("");
  const nodes = pieces.map((piece, index) => (index % 2 ? unseen(piece) : piece));
  return rest ? [...nodes, unseen(rest)] : nodes;
}

/** @param {string} text */
function unseen(text) {
  const element = document.createElement("span");
  element.className = text === "\n" ? "unseen newline" : "unseen";
  element.textContent = spellAll(text);
  return element;
}

/**
 * A function among the attributes listens for the event of that name.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes a string is the class
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(
    typeof attributes === "string" ? { class: attributes || null } : attributes,
  )) {
    if (typeof value === "function")
      element.addEventListener(name, /** @type {EventListener} */ (value));
    else if (value === null || value === undefined) continue;
    else if (typeof value === "boolean" && !name.startsWith("aria-"))
      element.toggleAttribute(name, value);
    else element.setAttribute(name, spellAll(String(value)));
  }
  return fill(element, children);
}

/**
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...toNodes(children));
  return parent;
}

/**
 * Sets properties that the style sheets read. The content security policy forbids `style=`.
 * @template {HTMLElement} Styled
 * @param {Styled} element
 * @param {Record<string, string | number>} properties
 */
export function styled(element, properties) {
  for (const [name, value] of Object.entries(properties))
    element.style.setProperty(`--${name}`, String(value));
  return element;
}

/** @param {Element} heir gets the focus if that was lost; it is no control, so no key acts on it */
function keepFocus(heir) {
  if (document.activeElement !== document.body || !(heir instanceof HTMLElement)) return;
  if (heir.tabIndex < 0) heir.tabIndex = -1;
  heir.focus({ preventScroll: true });
  if (document.activeElement !== heir && heir.parentElement) keepFocus(heir.parentElement);
}

/** @type {WeakMap<Element, Map<string, Element>>} */
const drawn = new WeakMap();

/**
 * Shows an element for each item, and leaves those whose key is unchanged alone, with their focus,
 * selection and typed text. Items must keep their order.
 * @template Item
 * @param {Element} parent
 * @param {Item[]} items
 * @param {(item: Item) => Element} draw
 * @param {(item: Item) => string} keyOf
 */
export function fillKeyed(parent, items, draw, keyOf = JSON.stringify) {
  const before = drawn.get(parent) ?? new Map();
  const after = new Map(items.map((item) => [keyOf(item), before.get(keyOf(item)) ?? draw(item)]));
  const focused = [...before.values()].findIndex((each) => each.contains(document.activeElement));
  for (const [key, element] of before) if (!after.has(key)) element.remove();
  let next = parent.firstElementChild;
  for (const element of after.values()) {
    if (element === next) next = element.nextElementSibling;
    else parent.insertBefore(element, next);
  }
  drawn.set(parent, after);
  if (focused >= 0) keepFocus(parent.children[focused] ?? parent.lastElementChild ?? parent);
}

/**
 * The same for parts of different kinds. Each is drawn again only if its first half has changed.
 * @param {Element} parent
 * @param {Part[]} parts
 */
export const fillParts = (parent, parts) =>
  fillKeyed(
    parent,
    parts.filter((part) => part !== false),
    ([, draw]) => draw(),
    ([key]) => JSON.stringify(key),
  );
