// A token's rights, less what its own and its ancestors' denies and asks plainly take back.
import { model } from "../data/model.js";

/** In these, "*" stops at a slash. */
const SEGMENTED = ["read", "write", "commit", "branch"];

/** @param {string} right @returns {[string, string]} its action and its resource */
export function splitRight(right) {
  const colon = right.indexOf(":");
  return [right.slice(0, colon), right.slice(colon + 1)];
}

/** @param {string} right gives the spellings that surely cover all of it */
function coversOf(right) {
  const [action, resource] = splitRight(right);
  if (!SEGMENTED.includes(action)) return [right, `${action}:*`];
  return /^[/~@]/.test(resource) ? [right] : [right, `${action}:**`];
}

/** @param {Token} token @returns {Record<Effect, string[]>} */
export function rightsOf(token) {
  const chain = [token, ...token.ancestors.flatMap((id) => model.tokens.get(id) ?? [])];
  const deny = new Set(chain.flatMap((each) => each.deny));
  const ask = new Set(chain.flatMap((each) => each.ask));
  const beyond = (/** @type {Set<string>} */ stricter) => (/** @type {string} */ right) =>
    !coversOf(right).some((cover) => stricter.has(cover));
  return {
    allow: token.allow.filter(beyond(deny)).filter(beyond(ask)),
    ask: [...ask].filter(beyond(deny)),
    deny: [...deny],
  };
}
