// What an audit record says, in a few words.
import { commandLine, count, shortId, withoutAdvice } from "./text.js";
import { duration } from "./time.js";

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

/** @param {unknown} value a list of words, or the start of one that was abridged */
const commandOf = (value) =>
  Array.isArray(value) ? commandLine(value.map(textOf)) : textOf(value);

/** @param {AuditRecord} record gives how many denials it tells of */
export function denialsIn({ event, detail }) {
  if (event === "approval.deny") return 1;
  if (event.endsWith(".refused")) return Number(member(detail, "code") !== "needs_approval");
  const denials = member(detail, "report", "denials");
  return Array.isArray(denials) ? denials.length : Number(Boolean(denials));
}

/** @typedef {{ tone: Tone, words: string, code?: string }} Description */

/** @param {AuditRecord} record @returns {Description} */
function describeFinish(record) {
  const report = member(record.detail, "report");
  const outcome = textOf(member(report, "outcome")).replaceAll("_", " ");
  const status = textOf(member(report, "exit"));
  const ms = Number(textOf(member(report, "usage", "wall_ms")));
  const denials = denialsIn(record);
  const words = [
    outcome === "exited" ? `exited with ${status}` : outcome,
    ms > 0 && ` after ${ms < 1000 ? `${ms} ms` : duration(ms / 1000)}`,
    denials > 0 && `, with ${count(denials, "denial")}`,
  ];
  return {
    tone: denials > 0 ? "deny" : status === "0" ? "allow" : "plain",
    words: words.filter(Boolean).join(""),
    code: textOf(member(report, "denials", "0", "resource")),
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
        code: commandOf(member(detail, "command")) || `(session ${text("session")})`,
      };
    case "run.finish":
      return describeFinish(record);
    case "run.publish":
      return { tone: "allow", words: `${shortId(text("new"))} on`, code: text("branch") };
    case "token.mint":
      return {
        tone: "plain",
        words: member(detail, "console") ? "a console session" : `a token for ${text("actor")}`,
      };
    case "token.revoke":
      return { tone: "deny", words: `the token of ${text("actor")}${because}` };
    case "token.grant":
      return { tone: "plain", words: "", code: commandOf(member(detail, "allow")) };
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
