// What an audit record says, in a few words.
import { commandLine, count, shortId, withoutAdvice } from "../kit/text.js";
import { duration } from "../kit/time.js";

/** After this many, a run may stop counting. */
const NOTED_DENIALS = 100;

/**
 * @param {unknown} value
 * @param {string[]} path
 * @returns {unknown}
 */
export const member = (value, ...path) =>
  path.reduce(
    (at, key) => (at && typeof at === "object" ? Reflect.get(at, key) : undefined),
    value,
  );

/** @param {unknown} value gives "" for what is neither text nor a number */
const textOf = (value) =>
  typeof value === "string" || typeof value === "number" ? String(value) : "";

/**
 * The log keeps the start of a long list, and says how many items it left out.
 * @param {unknown} owner
 * @param {string} name
 */
export function listIn(owner, name) {
  const value = member(owner, name);
  /** @type {unknown[]} */
  const items = Array.isArray(value) ? value : value ? [value] : [];
  return { items, total: items.length + (Number(textOf(member(owner, `${name}_omitted`))) || 0) };
}

/** @param {unknown} owner @param {string} name of a list of words */
function commandOf(owner, name) {
  const { items, total } = listIn(owner, name);
  const line = textOf(member(owner, name)) || commandLine(items.map(textOf));
  return total > items.length ? `${line} …` : line;
}

/**
 * What a run was refused. A commit may be refused for a path that no rule denies.
 * @param {AuditRecord} record
 */
export function refusedIn({ detail }) {
  const denials = listIn(member(detail, "report"), "denials");
  const publish = member(detail, "report", "publish");
  const isRefused = member(publish, "status") === "refused";
  const paths = listIn(isRefused && publish, "paths");
  const items = denials.items.map((denial) => ({
    action: textOf(member(denial, "action")),
    resource: textOf(member(denial, "resource")),
    reason: textOf(member(denial, "reason") ?? denial),
  }));
  const named = new Set(items.map(({ resource }) => resource));
  const reason = textOf(member(publish, "message"));
  for (const resource of paths.items.map(textOf))
    if (!named.has(resource)) items.push({ action: "commit", resource, reason: "" });
  if (isRefused && items.length === 0)
    items.push({ action: "branch", resource: textOf(member(publish, "branch")), reason });
  return { items, total: Math.max(items.length, denials.total, paths.total) };
}

/** @param {number} total of one run */
export const denialsInWords = (total) =>
  `${total < NOTED_DENIALS ? "" : "at least "}${count(total, "denial")}`;

/** @param {AuditRecord} record gives how many denials it tells of */
export function denialsIn(record) {
  const { event, detail } = record;
  if (event === "approval.deny") return 1;
  if (event.endsWith(".refused")) return Number(member(detail, "code") !== "needs_approval");
  if (event !== "audit.flood") return refusedIn(record).total;
  return Object.values(member(detail, "refusals") ?? {}).reduce((sum, each) => sum + each, 0);
}

/** @typedef {{ tone: Tone, words: string, code?: string }} Description */

/** @param {AuditRecord} record @returns {Description} */
function describeFinish(record) {
  const report = member(record.detail, "report");
  const outcome = textOf(member(report, "outcome")).replaceAll("_", " ");
  const status = textOf(member(report, "exit"));
  const ms = Number(textOf(member(report, "usage", "wall_ms")));
  const { items, total: denials } = refusedIn(record);
  const words = [
    outcome === "exited" ? `exited with ${status}` : outcome,
    ms > 0 && ` after ${ms < 1000 ? `${ms} ms` : duration(ms / 1000)}`,
    denials > 0 && `, with ${denialsInWords(denials)}`,
    member(report, "publish", "status") === "refused" && ", and its commits were refused",
  ];
  return {
    tone: denials > 0 ? "deny" : status === "0" ? "allow" : "plain",
    words: words.filter(Boolean).join("") + (items.some(({ action }) => action) ? ":" : ""),
    code: items
      .filter(({ action }) => action)
      .map(({ action, resource }) => `${action}:${resource}`)
      .join(", "),
  };
}

/** @param {AuditRecord} record @returns {Description} */
export function describe(record) {
  const { event, detail, subject } = record;
  const text = (/** @type {string[]} */ ...path) => textOf(member(detail, ...path));
  const because = text("reason") && `: ${text("reason")}`;
  if (event.endsWith(".refused"))
    return {
      tone: denialsIn(record) > 0 ? "deny" : "ask",
      words: withoutAdvice(text("reason"))
        .replace(/^refused: /, "")
        .replace(/\n */g, " · "),
    };
  if (event.startsWith("approval.")) {
    const tone = /** @type {Record<string, Tone>} */ ({
      "approval.ask": "ask",
      "approval.approve": "allow",
      "approval.deny": "deny",
    })[event];
    return {
      tone: tone ?? "plain",
      words: text("actor") === record.actor ? "" : text("actor"),
      code: `${text("action")}:${text("resource")}`,
    };
  }
  switch (event) {
    case "run.admit":
    case "run.lost":
      return {
        tone: event === "run.lost" ? "ask" : "accent",
        words: "",
        code: commandOf(detail, "command") || `(session ${text("session")})`,
      };
    case "run.finish":
      return describeFinish(record);
    case "run.publish":
      return {
        tone: "allow",
        words: `${count(listIn(detail, "commits").total, "commit")}, up to ${shortId(text("new"))}, on`,
        code: text("branch"),
      };
    case "audit.flood":
      return { tone: "deny", words: `${count(denialsIn(record), "more refusal")}, only counted` };
    case "token.mint":
      return {
        tone: "plain",
        words: member(detail, "console") ? "a console session" : `a token for ${text("actor")}`,
      };
    case "token.revoke":
      return { tone: "deny", words: `the token of ${text("actor")}${because}` };
    case "token.grant":
      return { tone: "plain", words: "", code: commandOf(detail, "allow") };
    case "actor.block":
      return { tone: "deny", words: `${subject}${because}` };
    case "audit.checkpoint":
      return { tone: "plain", words: `signed up to record ${text("through")}` };
    case "console.link":
      return { tone: "plain", words: "a sign-in link" };
    case "policy.put":
      return { tone: "accent", words: `version ${text("version")}` };
    default:
      return { tone: "plain", words: text("reason"), code: subject ?? "" };
  }
}
