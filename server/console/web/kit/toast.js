// Says how an action went.
import { h } from "./dom.js";
import { failure, notice } from "./widgets.js";

const SHOWN_MS = 5000;
const FAILURE_SHOWN_MS = 15000;
const MAX_SHOWN = 3;

export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {HTMLElement} element @param {number} ms */
function show(element, ms) {
  toasts.append(element);
  if (toasts.childElementCount > MAX_SHOWN) toasts.firstElementChild?.remove();
  setTimeout(() => element.remove(), ms);
}

/** @param {Child} message */
export const toast = (message) => show(notice("allow", message), SHOWN_MS);

/**
 * @param {Promise<unknown>} action
 * @param {string} [success]
 */
export async function report(action, success) {
  try {
    await action;
    if (success) toast(success);
  } catch (error) {
    show(failure(error), FAILURE_SHOWN_MS);
  }
}
