// Addresses: #/SCREEN/PATH?QUERY
import { holdsToken } from "../kit/pasted.js";
import { withQuery } from "./api.js";

/** @returns {Route} */
export function currentRoute() {
  const [place, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  const [screen, ...path] = place.split("/");
  // A segment goes into requests, so a link must not be able to steer them with it.
  return {
    screen,
    path: path.filter((segment) => /^\w+$/.test(segment)),
    query: new URLSearchParams(query.join("?")),
  };
}

/**
 * @param {string} place
 * @param {Query} query a value with a token in it is left out, since the browser keeps addresses
 */
export function href(place, query = {}) {
  const harmless = Object.entries(query).filter(([, value]) => !holdsToken(String(value)));
  return withQuery(`#/${place}`, Object.fromEntries(harmless));
}

/** @param {string} address from href */
export function go(address) {
  location.hash = address;
}

/** @param {string} address is what the screen shows already */
export const remember = (address) => history.replaceState(null, "", address);
