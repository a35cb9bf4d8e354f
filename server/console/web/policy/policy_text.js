// A policy as text to edit: a short rule on one line, and a long one on several.
import { UNSEEN } from "../kit/text.js";

const WIDTH = 88;

/** A browser's work for each key grows with the lines, so a policy of many rules gets long ones. */
const MANY_RULES = 200;
const WIDTH_FOR_MANY = 400;

/** @param {string} character */
const escaped = (character) =>
  character
    .split("")
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
    .join("");

/** @param {unknown} value */
const literal = (value) => JSON.stringify(value).replace(UNSEEN, escaped);

/** @param {string[]} items @param {number} room gives them as lines of up to that length */
function wrap(items, room) {
  /** @type {string[]} */
  const lines = [];
  for (const item of items) {
    const fits = lines.length > 0 && lines[lines.length - 1].length + item.length + 3 <= room;
    lines.push(fits ? `${lines.pop()}, ${item}` : item);
  }
  return lines;
}

/** @param {unknown} value @param {string} indent @param {number} width @returns {string} */
function layOut(value, indent, width) {
  if (!value || typeof value !== "object") return literal(value);
  const inner = `${indent}  `;
  const isList = Array.isArray(value);
  const [open, close] = isList ? "[]" : "{}";
  const items = Object.entries(value).map(
    ([key, item]) => (isList ? "" : `${literal(key)}: `) + layOut(item, inner, width),
  );
  const line = open + items.join(", ") + close;
  if (indent && indent.length + line.length <= width) return line;
  const lines = isList && typeof value[0] === "string" ? wrap(items, width - inner.length) : items;
  return `${open}\n${inner}${lines.join(`,\n${inner}`)}\n${indent}${close}`;
}

/** @param {Policy} policy */
export function policyText({ sets, rules }) {
  const width = rules.length > MANY_RULES ? WIDTH_FOR_MANY : WIDTH;
  return `${layOut({ sets: sets ?? {}, rules }, "", width)}\n`;
}
