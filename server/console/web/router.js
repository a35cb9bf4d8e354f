// Addresses: #/SCREEN/PATH?QUERY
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
 * @param {Query} query
 */
export const href = (place, query = {}) => withQuery(`#/${place}`, query);

/** @param {string} address from href */
export function go(address) {
  location.hash = address;
}

/** @param {string} address is what the screen shows already */
export const remember = (address) => history.replaceState(null, "", address);
