// The editor's draft, kept in the browser until it is applied or discarded.
import { session } from "../data/session.js";

const SAVE_AFTER_MS = 300;

/** @typedef {{ text: string, base: LivePolicy, note: string }} Draft */

/** @type {Draft | null | undefined} undefined until it has been read */
let draft;
let unsaved = false;
let timer = 0;

const key = () => `writ.draft.${session.actor}`;

/** A tab has its own. The latest is also there for a new tab, as a new sign-in opens. */
export function loadDraft() {
  if (draft) return draft;
  save();
  const stored = sessionStorage.getItem(key()) ?? localStorage.getItem(key());
  if (stored) sessionStorage.setItem(key(), stored);
  return (draft = /** @type {Draft | null} */ (JSON.parse(stored ?? "null")));
}

function save() {
  if (!unsaved) return;
  try {
    if (localStorage.getItem(key()) === sessionStorage.getItem(key()))
      localStorage.removeItem(key());
    sessionStorage.removeItem(key());
    const text = JSON.stringify(draft);
    if (draft) for (const store of [sessionStorage, localStorage]) store.setItem(key(), text);
    unsaved = false;
  } catch {
    // It is too large for the browser, which will ask before the page is left.
  }
}

/** @param {Draft | null} latest */
export function keepDraft(latest) {
  unsaved ||= latest !== draft;
  draft = latest;
  clearTimeout(timer);
  timer = setTimeout(save, SAVE_AFTER_MS);
}

addEventListener("pagehide", save);
addEventListener("beforeunload", (event) => {
  save();
  if (unsaved) event.preventDefault();
});
