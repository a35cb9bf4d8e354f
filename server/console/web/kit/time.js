// The server's clock, and times as people read them. Times are Unix seconds.
import { h } from "./dom.js";

const UNITS = /** @type {const} */ ([
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
]);
const TOLERATED_SKEW_MS = 5000;

let skewMs = 0;

export const now = () => Math.floor((Date.now() + skewMs) / 1000);

/** @param {string | null} date a reply's Date header */
export function setClock(date) {
  const difference = Date.parse(date ?? "") - Date.now();
  skewMs = Math.abs(difference) > TOLERATED_SKEW_MS ? difference : 0;
}

/** @param {number} seconds gives the two largest units */
export function duration(seconds) {
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  if (first < 0) return "0s";
  const [[name, size], next] = UNITS.slice(first);
  const rest = next ? Math.floor((seconds % size) / next[1]) : 0;
  return `${Math.floor(seconds / size)}${name}${rest ? ` ${rest}${next[0]}` : ""}`;
}

const TIME = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat([], { month: "short", day: "numeric" });

/** @param {number} at gives the day too, unless it is today */
export function moment(at) {
  const date = new Date(at * 1000);
  const today = date.toDateString() === new Date(now() * 1000).toDateString();
  return today ? TIME.format(date) : `${DAY.format(date)} ${TIME.format(date)}`;
}

/** @param {number} at */
export function timestamp(at) {
  const exact = new Date(at * 1000).toISOString();
  return h("time", { datetime: exact, title: exact }, moment(at));
}

/** @param {number} at gives the time until then, and keeps it current */
export const countdown = (at) => h("span", { "data-until": at }, duration(at - now()));

/** @param {number} at gives the time since then, and keeps it current */
export const stopwatch = (at) => h("span", { "data-since": at }, duration(now() - at));

export function tick() {
  for (const element of document.querySelectorAll("span[data-until], span[data-since]")) {
    const { until, since } = /** @type {HTMLElement} */ (element).dataset;
    const text = duration(until ? Number(until) - now() : now() - Number(since));
    if (element.textContent !== text) element.textContent = text;
  }
}
