// Signing in, and what the session may do.
import { report } from "../kit/toast.js";
import { get, hasToken, lastPlace, post, replaceToken } from "./api.js";

/** @type {Token} */
export let session;

/** @param {string} code */
async function spend(code) {
  /** @type {{ token: string }} */
  const { token } = await post("console/sign-in", { code });
  await replaceToken(token);
}

/** Spends the code in the address, if there is one. Gives whether there is a session. */
export async function signIn() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code !== null) {
    history.replaceState(null, "", lastPlace());
    // After a bad link the tab is still signed in, and must show that.
    await (hasToken() ? report(spend(code)) : spend(code));
  }
  if (hasToken()) session = await get("whoami");
  return hasToken();
}

/** @param {string} area of `admin` rights */
export const may = (area) => session.allow.includes(`admin:${area}`);
