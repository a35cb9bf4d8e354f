// Modal dialogs. One belongs to the address at which it was opened, and closes with that.
import { hold, isHeld } from "./aim.js";
import { fill, h } from "./dom.js";
import { report } from "./toast.js";
import { button, failure } from "./widgets.js";

/**
 * @param {string} title
 * @param {Child} body
 * @param {{ label: string, danger?: boolean, act: () => Promise<unknown> }} [choice] if `act` fails, the dialog stays and says why
 * @returns {AbortSignal} for when it closes
 */
export function openDialog(title, body, choice) {
  const open = new AbortController();
  const problem = h("div");
  const confirm = h(
    "button",
    `button ${choice?.danger ? "danger solid" : "primary"}`,
    choice?.label,
  );

  async function act() {
    fill(problem);
    fill(dismiss, "Close"); // which takes nothing back
    try {
      await choice?.act();
      dialog.close();
    } catch (error) {
      fill(dismiss, "Cancel");
      if (dialog.open) fill(problem, failure(error)).scrollIntoView();
      else report(Promise.reject(error));
    }
  }

  /** @param {SubmitEvent} event */
  function submit(event) {
    event.preventDefault();
    if (!isHeld(confirm)) hold(confirm, act());
  }

  function closed() {
    open.abort();
    dialog.remove();
    if (document.activeElement === document.body) document.querySelector("main")?.focus();
  }

  const dismiss = button(choice ? "Cancel" : "Close", () => dialog.close());
  const form = h(
    "form",
    { submit },
    h("h2", "", title),
    h("div", "stack", body, problem),
    h("footer", "actions", dismiss, choice && confirm),
  );
  const dialog = h("dialog", { "aria-label": title, close: closed }, form);
  addEventListener("hashchange", () => dialog.close(), { signal: open.signal, capture: true });
  document.body.appendChild(dialog).showModal();
  return open.signal;
}
