// What is alive on the server: tokens, runs, approvals and blocks. sync.js keeps it current.
import { now } from "../kit/time.js";

/** How long a token that has ended stays in view. */
const LINGER_S = 20;

export const model = {
  loaded: false,
  connected: true,
  /** When the server last answered. */
  heardAt: now(),
  /** What the server says, if it answers but refuses. */
  trouble: "",
  /** @type {Map<string, Token>} parents come before their children */
  tokens: new Map(),
  /** @type {Run[]} */
  runs: [],
  /** @type {Map<string, Run[]>} */
  runsByToken: new Map(),
  /** @type {Approval[]} */
  pending: [],
  /** @type {Block[]} */
  blocks: [],
};

const news = new EventTarget();

/** @typedef {"model" | "audit" | "approval" | "policy" | "publish"} Topic */

/** @param {Topic} topic */
export const announce = (topic) => news.dispatchEvent(new Event(topic));

/**
 * Calls `listener` now, and at each change until the signal.
 * @param {Topic} topic
 * @param {AbortSignal | undefined} signal
 * @param {() => unknown} listener
 */
export function watch(topic, signal, listener) {
  news.addEventListener(topic, listener, { signal });
  listener();
}

/**
 * @param {{ ancestors: string[] }} item
 * @param {string} own the id of the item's own token
 * @param {Set<string>} roots
 */
export const isWithin = (item, own, roots) =>
  roots.has(own) || item.ancestors.some((id) => roots.has(id));

export const liveTokens = () =>
  [...model.tokens.values()].filter((token) => token.state === "live");

/** @param {Token} token gives whether it is a person's, and not an agent's */
export const isOperator = (token) => token.console || (token.actor === "admin" && !token.parent);

/** @param {Run[]} runs */
export function setRuns(runs) {
  model.runs = runs;
  model.runsByToken = new Map(runs.map((run) => [run.token, []]));
  for (const run of runs) model.runsByToken.get(run.token)?.push(run);
}

/** @param {Set<string>} roots */
export function markRevoked(roots) {
  for (const token of liveTokens())
    if (isWithin(token, token.id, roots))
      Object.assign(token, { state: "revoked", expires_at: now() });
}

/** Expiry is no event, so it is found by the clock. */
export function age() {
  const time = now();
  let changed = false;
  for (const token of model.tokens.values()) {
    if (token.state === "live" && time >= token.expires_at) {
      token.state = "expired";
      changed = true;
    } else if (time >= token.expires_at + LINGER_S) {
      changed = model.tokens.delete(token.id);
    }
  }
  if (changed) announce("model");
}
