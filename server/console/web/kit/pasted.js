// A token that is pasted in place of its id. It is a secret, so it goes no further than the box.

/** With its whole signature, since a password manager types one key by key. */
const TOKEN = /eyJ[\w-]+\.(eyJ[\w-]+)\.[\w-]{86}/g;

/** @param {string} whole @param {string} claims */
function idOf(whole, claims) {
  try {
    const { jti } = JSON.parse(atob(claims.replaceAll("-", "+").replaceAll("_", "/")));
    return typeof jti === "string" ? jti : whole;
  } catch {
    return whole;
  }
}

/** @param {HTMLInputElement} box */
export function replaceTokensWithIds(box) {
  const text = box.value.replace(TOKEN, idOf);
  if (text !== box.value) box.value = text;
}

/** @param {string} text gives whether it has a token, or enough of one to be told */
export const holdsToken = (text) => /eyJ[\w-]{16}/.test(text);
