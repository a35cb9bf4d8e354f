// Signing in, and what the session may do.
import { get, hasToken, keepToken, post } from "./api.js";

/** @type {Token} */
export let session;

/** Spends the code in the address, if there is one. Gives whether there is a session. */
export async function signIn() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code !== null) {
    history.replaceState(null, "", "#/");
    /** @type {{ token: string }} */
    const { token } = await post("console/sign-in", { code });
    keepToken(token);
  }
  if (hasToken()) session = await get("whoami");
  return hasToken();
}

/** @param {string} area of `admin` rights */
export const may = (area) => session.allow.includes(`admin:${area}`);
