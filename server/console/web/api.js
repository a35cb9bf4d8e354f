// Calls to the server. The session's token goes in a header, so no other site's request has it.
import { pause } from "./pace.js";
import { setClock } from "./time.js";

const STORED_TOKEN = "writ.session";
const PAGE = 1000;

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

/** @param {string} token lasts as long as the tab */
export const keepToken = (token) => sessionStorage.setItem(STORED_TOKEN, token);

/** @param {"expired" | "revoked" | "left"} why is shown by a new page, which holds nothing of this one */
function endSession(why) {
  if (!hasToken()) return;
  sessionStorage.removeItem(STORED_TOKEN);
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
 * Gives a 2xx response, or throws a Problem. It waits out a rate limit.
 * @param {string} method
 * @param {string} path below /v1/
 * @param {object} [body]
 * @param {Record<string, string>} [headers]
 * @returns {Promise<Response>}
 */
export async function request(method, path, body, headers) {
  const token = sessionStorage.getItem(STORED_TOKEN);
  const response = await fetch(`../v1/${path}`, {
    method,
    body: JSON.stringify(body),
    headers: {
      ...(body && { "Content-Type": "application/json" }),
      ...(token && { Authorization: `Bearer ${token}` }),
      ...headers,
    },
    credentials: "omit",
    redirect: "error",
  }).catch(() => {
    throw new Problem("unreachable", "The server does not answer.");
  });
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
