// Whom the Tester asks about. An id must never pass for an actor, to whom the policy may allow more.
import { model } from "../data/model.js";
import { holdsToken } from "../kit/pasted.js";
import { count, shortId } from "../kit/text.js";

const ID_DIGITS = 24;

/** @typedef {{ token: string, actor?: undefined } | { actor: string, token?: undefined }} Subject */

/**
 * @param {string} name an actor, or a token's id or the start of one
 * @returns {Subject} or throws why the name is unclear
 */
export function subjectNamed(name) {
  if (holdsToken(name)) throw new Error("That is only a part of a token. Paste all of it.");
  if (name.startsWith("@")) return { actor: name.slice(1) };
  const digits = name.toLowerCase().replace(/(…|\.\.\.)$/, "");
  if (!/^[0-9a-f]{4,}$/.test(digits)) return { actor: name };

  const known = [...model.tokens.values()];
  const matches = known.filter(({ id }) => id.startsWith(digits));
  const isActor = known.some(({ actor }) => actor === name);
  const isWord = /^[a-f]{4,7}$/.test(digits);
  const forActor = `For an actor of that name, write @${name}.`;
  if (digits.length === ID_DIGITS && (matches.length > 0 || !isActor)) return { token: digits };
  if (matches.length === 0 && (isActor || isWord)) return { actor: name };
  if (matches.length === 0)
    throw new Error(
      `No live token that you can see has an id that starts with ${name}. ${forActor}`,
    );
  if (matches.length > 1 || isActor)
    throw new Error(
      `That is the start of ${count(matches.length, "id")}. Give more of it. ${forActor}`,
    );
  return { token: matches[0].id };
}

/** @param {Subject} subject */
export function subjectInWords({ token, actor }) {
  if (token === undefined) return `the actor ${actor}`;
  const holder = model.tokens.get(token)?.actor;
  return `the token ${shortId(token)}${holder ? ` of ${holder}` : ""}`;
}
