// Text from agents, made safe to read: nothing in it may hide or move what is around it.

/** Controls, direction marks, odd spaces, and what stands for a byte that was not UTF-8. */
export const UNSEEN = /((?! )[\p{Cc}\p{Cf}\p{Z}\p{DI}\u2800\u{10ff80}-\u{10ffff}])/gu;

const FIGURES = new Intl.NumberFormat("en");
const FIRST_BYTE = 0x10ff00;
const NAMES = new Map([
  ["\n", "\\n"],
  ["\r", "\\r"],
  ["\t", "\\t"],
]);

/** @param {string} character one that UNSEEN matches */
function spell(character) {
  const point = character.codePointAt(0) ?? 0;
  const isByte = point < 0x80 || point > FIRST_BYTE;
  const hex = (isByte ? point & 0xff : point).toString(16);
  return NAMES.get(character) ?? (isByte ? `\\x${hex.padStart(2, "0")}` : `\\u{${hex}}`);
}

/** @param {string} text */
export const spellAll = (text) => text.replace(UNSEEN, spell);

/**
 * A command as a shell would read it. The script of `sh -c` stands alone.
 * @param {string[]} words
 */
export function commandLine(words) {
  if (words.length === 3 && ["sh", "/bin/sh"].includes(words[0]) && words[1] === "-c")
    return words[2];
  return words
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(" ");
}

/** @param {string} reason ends, for the agent's sake, in how to ask an admin */
export const withoutAdvice = (reason) =>
  reason.replace(/; (to get more, )?ask (an admin|its parent)[^;]*$/, "");

/** @param {string} reason of a refusal, whose first line repeats what was refused */
export const causeOf = (reason) => withoutAdvice(reason).replace(/^refused: .*\n */, "");

/** @param {number} number */
export const figure = (number) => FIGURES.format(number);

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {string} id */
export const shortId = (id) => id.slice(0, 8);
