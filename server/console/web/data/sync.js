// Keeps the model current. An audit record only says what is out of date; the facts are fetched.
// The log is polled: a stream would hold one of the six connections that a browser's tabs share.
import { paced, pause } from "../kit/pace.js";
import { now } from "../kit/time.js";
import { Problem, get, list } from "./api.js";
import { announce, isWithin, markRevoked, model, setRuns } from "./model.js";
import { may } from "./session.js";

const LISTEN_MS = 500;
const RETRY_MS = 1000;
const REFRESH_MS = 5000;
const MAX_SILENCE_MS = 4000;
const MAX_RECORDS = 1000;
const MAX_SINGLE_FETCHES = 30;

const nothing = () => ({
  everything: false,
  minted: false,
  /** @type {Set<string>} */
  tokens: new Set(),
  /** @type {Set<string>} */
  amended: new Set(),
  /** @type {Set<string>} */
  revoked: new Set(),
});

let stale = nothing();

/** @param {Token[]} page of the first load, which need not wait for the rest */
function showEarly(page) {
  for (const token of page) model.tokens.set(token.id, token);
  announce("model");
}

/** @param {ReturnType<typeof nothing>} what */
async function fetchTokens(what) {
  markRevoked(what.revoked);
  for (const token of model.tokens.values())
    if (isWithin(token, token.id, what.amended)) what.tokens.add(token.id);

  /** @type {Token[]} */
  let fresh;
  if (what.everything || what.tokens.size > MAX_SINGLE_FETCHES) {
    fresh = await list("tokens", {}, model.loaded ? undefined : showEarly);
    model.tokens = new Map();
  } else {
    const newest = [...model.tokens.keys()].pop();
    const changed = [...what.tokens].map(
      (id) => /** @type {Promise<Token>} */ (get(`tokens/${id}`)),
    );
    fresh = (
      await Promise.all([...changed, what.minted ? list("tokens", { after: newest }) : []])
    ).flat();
  }
  for (const token of fresh) model.tokens.set(token.id, token);
}

/** Counted from the question and not from the last answer, since a hidden tab's timers are slowed. */
let unansweredSince = Infinity;

const isSilent = () => performance.now() - unansweredSince > MAX_SILENCE_MS;

/** @param {unknown} [error] */
function disconnect(error) {
  if (error && !(error instanceof Problem)) reportError(error);
  model.connected = false;
  model.trouble = error instanceof Problem && error.code !== "unreachable" ? error.message : "";
  announce("model");
}

async function fetchStale() {
  const what = stale;
  stale = nothing();
  try {
    /** @type {[{ runs: Run[] }, Approval[], Block[], void]} */
    const [{ runs }, pending, blocks] = await Promise.all([
      get("runs"),
      list("approvals"),
      may("tokens") ? get("blocks").then((reply) => reply.blocks) : [],
      fetchTokens(what),
    ]);
    setRuns(runs);
    Object.assign(model, { pending, blocks, loaded: true, connected: !isSilent() });
    announce("model");
  } catch (error) {
    stale.everything = true;
    disconnect(error);
  }
}

export const refresh = paced(fetchStale, 200);

/** @param {string | null} id of a token that has spent from its own and its ancestors' budgets */
function noteSpending(id) {
  for (let token = model.tokens.get(id ?? ""); token; token = model.tokens.get(token.parent ?? ""))
    if ((token.max_runs ?? token.max_children ?? token.max_requests) !== null)
      stale.tokens.add(token.id);
}

/** @param {AuditRecord} record */
function note({ event, subject, token }) {
  if (event === "token.mint") stale.minted = true;
  if (["token.mint", "run.admit", "secret.use"].includes(event)) noteSpending(token);
  if (subject && event === "token.revoke") stale.revoked.add(subject);
  if (subject && ["token.renew", "token.grant", "console.sign_out"].includes(event))
    stale.amended.add(subject);
  if (event.startsWith("key.")) stale.everything = true;
  if (event.startsWith("approval.")) announce("approval");
  if (event.startsWith("policy.")) announce("policy");
  if (event === "run.publish" || event === "receipt.replace") announce("publish");
  announce("audit");
  refresh();
}

function refreshEverything() {
  stale.everything = true;
  for (const topic of /** @type {const} */ (["audit", "approval", "policy", "publish"]))
    announce(topic);
  refresh();
}

/**
 * Notes what has happened since a record, and gives the last one's number.
 * @param {number | null} after null if something may have been missed
 */
async function catchUp(after) {
  /** @type {import("./feed.js").Page} */
  const { records, next, last } = await get(
    "audit",
    after === null ? { order: "newest", limit: 1 } : { after, limit: MAX_RECORDS },
  );
  if (after === null || next || last < after) refreshEverything();
  else records.forEach(note);
  return last;
}

async function listen() {
  /** @type {number | null} */
  let position = null;
  for (;;) {
    unansweredSince = Math.min(unansweredSince, performance.now());
    try {
      if (may("audit")) position = await catchUp(position);
      else await get("whoami");
      model.heardAt = now();
      unansweredSince = Infinity;
      if (!model.connected) refreshEverything();
    } catch (error) {
      position = null;
      disconnect(error);
    }
    await pause(model.connected ? LISTEN_MS : RETRY_MS);
  }
}

/** The log needs admin:audit, and a run that falls silent makes no record. So all is refreshed too. */
export function startSync() {
  setInterval(may("audit") ? refresh : refreshEverything, REFRESH_MS);
  setInterval(() => model.connected && isSilent() && disconnect(), RETRY_MS);
  if (!may("audit")) refreshEverything();
  listen();
}
