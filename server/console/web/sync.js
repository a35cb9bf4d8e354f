// Keeps the model current. An event only says what is out of date; the facts are fetched.
import { Problem, get, list } from "./api.js";
import { openEvents } from "./events.js";
import { announce, isWithin, markRevoked, model, setRuns } from "./model.js";
import { paced, pause } from "./pace.js";
import { may } from "./session.js";

const RETRY_MS = 2000;
const POLL_MS = 5000;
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

async function fetchStale() {
  const what = stale;
  stale = nothing();
  try {
    /** @type {[{ runs: Run[] }, Approval[], void]} */
    const [{ runs }, pending] = await Promise.all([
      get("runs"),
      list("approvals"),
      fetchTokens(what),
    ]);
    setRuns(runs);
    Object.assign(model, { pending, loaded: true, connected: true });
  } catch (error) {
    if (!(error instanceof Problem)) reportError(error);
    stale.everything = true;
    model.connected = false;
  }
  announce("model");
}

export const refresh = paced(fetchStale, 200);

/** @param {string | null} id of a token that has spent from its own and its ancestors' budgets */
function noteSpending(id) {
  for (let token = model.tokens.get(id ?? ""); token; token = model.tokens.get(token.parent ?? ""))
    if (token.max_runs !== null || token.max_children !== null) stale.tokens.add(token.id);
}

/** @param {AuditRecord} record */
function note({ event, subject, token }) {
  if (event === "token.mint") stale.minted = true;
  if (event === "token.mint" || event === "run.admit") noteSpending(token);
  if (subject && event === "token.revoke") stale.revoked.add(subject);
  if (subject && ["token.renew", "token.grant", "console.sign_out"].includes(event))
    stale.amended.add(subject);
  if (event.startsWith("key.")) stale.everything = true;
  if (event.startsWith("approval.")) announce("approval");
  if (event.startsWith("policy.")) announce("policy");
  if (event.startsWith("actor.")) announce("block");
  announce("audit");
  refresh();
}

function refreshEverything() {
  stale.everything = true;
  for (const topic of /** @type {const} */ (["audit", "approval", "policy", "block"]))
    announce(topic);
  refresh();
}

async function followEvents() {
  for (;;) {
    try {
      const events = await openEvents();
      refreshEverything();
      for await (const record of events) note(record);
      refresh();
    } catch {
      refreshEverything();
    }
    await pause(RETRY_MS);
  }
}

/** Events need admin:audit, and a run that falls silent makes none. So there is a poll as well. */
export function startSync() {
  setInterval(may("audit") ? refresh : refreshEverything, POLL_MS);
  if (may("audit")) followEvents();
  else refreshEverything();
}
