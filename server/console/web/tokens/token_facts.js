// What a token is: how it ended, its lineage and budgets, and its rights.
import { model } from "../data/model.js";
import { href } from "../data/router.js";
import { h } from "../kit/dom.js";
import { figure, shortId } from "../kit/text.js";
import { countdown, timestamp } from "../kit/time.js";
import { badge, chip, facts, notice, section } from "../kit/widgets.js";
import { rightsOf, splitRight } from "./rights.js";

/** @param {string} id @param {string} [actor] */
export const tokenLink = (id, actor = model.tokens.get(id)?.actor) =>
  h("a", { href: href(`tokens/${id}`) }, actor ?? shortId(id));

/** @param {Token} token one that is not live */
export function ending({ id, state, revocation, expires_at: expiry }) {
  if (state === "expired") return notice("ask", "It expired at ", timestamp(expiry), ".");
  if (!revocation) return notice("deny", "It was revoked.");
  const { token, actor, how } = revocation;
  return token === id
    ? notice("deny", `It was revoked ${how}.`)
    : notice("deny", "It ended when ", tokenLink(token, actor), ` was revoked ${how}.`);
}

/** @param {number} used @param {number | null} most */
const spending = (used, most) =>
  most === null ? `${figure(used)}, no limit` : `${figure(used)} of ${figure(most)}`;

/** @param {Token} token */
export function summary(token) {
  const { memory, pids, cpu } = token.limits;
  const limits = [
    memory && `${figure(Math.round(memory / 2 ** 20))} MiB`,
    pids && `${figure(pids)} tasks`,
    cpu && `${cpu} CPU`,
  ];
  const rows = facts([
    ["Id", h("code", "", token.id)],
    [
      "Below",
      token.parent && token.ancestors.map((id, index) => [index > 0 && " › ", tokenLink(id)]),
    ],
    ["Issued", timestamp(token.issued_at)],
    ["Time left", token.state === "live" && countdown(token.expires_at)],
    ["Repository", token.repo && h("code", "", token.repo)],
    ["Owns", token.own.length > 0 && h("span", "chips", token.own.map(chip))],
    ["Runs", spending(token.runs_used, token.max_runs)],
    ["Children", spending(token.children_used, token.max_children)],
    ["Requests", token.requests_used !== null && spending(token.requests_used, token.max_requests)],
    ["Limits", limits.filter(Boolean).join(", ")],
    ["Bound to key", token.dpop_jkt && h("code", "", token.dpop_jkt)],
  ]);
  return section("Token", rows);
}

/** @param {Effect} effect @param {string[]} list */
function grant(effect, list) {
  /** @type {Map<string, string[]>} */
  const byAction = new Map();
  for (const [action, resource] of list.map(splitRight))
    byAction.set(action, [...(byAction.get(action) ?? []), resource]);
  const rows = facts(
    [...byAction].map(([action, resources]) => [action, h("span", "chips", resources.map(chip))]),
  );
  return byAction.size > 0 && h("div", "grant", badge(effect, effect), rows);
}

/** @param {Token} token */
export function rights(token) {
  const { allow, ask, deny } = rightsOf(token);
  return section(
    "Rights",
    grant("deny", deny),
    grant("ask", ask),
    grant("allow", allow),
    h(
      "small",
      "",
      token.delegate_only && "It may only delegate these. ",
      token.unlisted === "ask" ? "Anything else asks first." : "Anything else is denied.",
      " A deny or an ask wins over an allow. Its ancestors and the policy may narrow them.",
    ),
  );
}
