// Calls to the server. The session's token goes in a header, so no other site's request has it.
import { pause } from "../kit/pace.js";
import { setClock } from "../kit/time.js";

const STORED_TOKEN = "writ.session";
const STORED_PLACE = "writ.place";
const PAGE = 1000;
const DEADLINE_MS = 15000;

export class Problem extends Error {
  /**
   * @param {string} code
   * @param {string} detail
   */
  constructor(code, detail) {
    super(detail);
    this.code = code;
  }
}

/** While this is set, a refusal is the user's own doing. */
let leaving = false;

export const hasToken = () => sessionStorage.getItem(STORED_TOKEN) !== null;

/** @param {string} token lasts as long as the tab. The one before it is signed out. */
export async function replaceToken(token) {
  const earlier = sessionStorage.getItem(STORED_TOKEN);
  sessionStorage.setItem(STORED_TOKEN, token);
  if (earlier) await send("POST", "console/sign-out", {}, { Authorization: `Bearer ${earlier}` });
}

/** @param {string} hash is where the next sign-in in this tab goes on, if it is a screen's */
export const keepPlace = (hash) =>
  hash.startsWith("#/") && sessionStorage.setItem(STORED_PLACE, hash);

export const lastPlace = () => sessionStorage.getItem(STORED_PLACE) ?? "#/";

/** @param {"expired" | "revoked" | "left"} why is shown by a new page, which holds nothing of this one */
function endSession(why) {
  if (!hasToken()) return;
  sessionStorage.removeItem(STORED_TOKEN);
  keepPlace(leaving ? "#/" : location.hash);
  history.replaceState(null, "", `#ended=${leaving ? "left" : why}`);
  location.reload();
}

/**
 * @param {string} path
 * @param {Query} query
 */
export function withQuery(path, query) {
  const pairs = Object.entries(query).filter(([, value]) => value || value === 0);
  const text = pairs
    .map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`)
    .join("&");
  return text ? `${path}?${text}` : path;
}

/**
 * Gives a response that has arrived whole, and in time.
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @param {Record<string, string>} [headers]
 */
async function send(method, path, body, headers) {
  const token = sessionStorage.getItem(STORED_TOKEN);
  const overdue = new AbortController();
  const timer = setTimeout(() => overdue.abort(), DEADLINE_MS);
  try {
    const response = await fetch(`../v1/${path}`, {
      method,
      body: JSON.stringify(body),
      headers: {
        ...(body && { "Content-Type": "application/json" }),
        ...(token && { Authorization: `Bearer ${token}` }),
        ...headers,
      },
      cache: "no-store",
      credentials: "omit",
      redirect: "error",
      signal: overdue.signal,
    });
    await response.clone().arrayBuffer();
    return response;
  } catch {
    const doubt = method === "GET" ? "" : " If it got the request, it may still carry it out.";
    throw new Problem("unreachable", `The server does not answer.${doubt}`);
  } finally {
    clearTimeout(timer);
  }
}

/**
 * Gives a 2xx response, or throws a Problem. It waits out a rate limit.
 * @param {string} method
 * @param {string} path below /v1/
 * @param {object} [body]
 * @param {Record<string, string>} [headers]
 * @returns {Promise<Response>}
 */
export async function request(method, path, body, headers) {
  const response = await send(method, path, body, headers);
  setClock(response.headers.get("Date"));
  if (response.ok) return response;
  if (response.status === 429) {
    await pause(1000 * (Number(response.headers.get("Retry-After")) || 1));
    return request(method, path, body, headers);
  }
  const problem = await response.json().catch(() => ({}));
  if (response.status === 401 && path !== "console/sign-in")
    endSession(problem.code === "expired" ? "expired" : "revoked");
  throw new Problem(
    problem.code ?? "internal",
    problem.detail ?? `The server answered ${response.status}.`,
  );
}

/**
 * @template Reply
 * @param {string} path
 * @param {Query} query
 * @returns {Promise<Reply>}
 */
export const get = async (path, query = {}) =>
  (await request("GET", withQuery(path, query))).json();

/**
 * @template Reply
 * @param {string} path
 * @param {object} body
 * @returns {Promise<Reply>}
 */
export const post = async (path, body = {}) => (await request("POST", path, body)).json();

/**
 * Every page of a list whose member in the reply is named as its path is.
 * @template Item
 * @param {string} name
 * @param {Query} query
 * @param {(items: Item[]) => void} [progress] gets each page that is not the last
 */
export async function list(name, query = {}, progress = undefined) {
  /** @type {Item[]} */
  const items = [];
  let { after } = query;
  do {
    /** @type {Record<string, Item[]> & { next: string | number | null }} */
    const page = await get(name, { ...query, limit: PAGE, after });
    items.push(...page[name]);
    after = page.next;
    if (after) progress?.(page[name]);
  } while (after);
  return items;
}

export async function signOut() {
  leaving = true;
  try {
    await post("console/sign-out");
    endSession("left");
  } finally {
    leaving = false;
  }
}
