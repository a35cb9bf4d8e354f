// Modal dialogs.
import { fill, h } from "./dom.js";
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

  /** @param {SubmitEvent} event */
  async function submit(event) {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await choice?.act();
      dialog.close();
    } catch (error) {
      fill(problem, failure(error));
      confirm.disabled = false;
    }
  }

  const dismiss = button(choice ? "Cancel" : "Close", () => dialog.close());
  const form = h(
    "form",
    { submit },
    h("h2", "", title),
    h("div", "stack", body, problem),
    h("footer", "actions", dismiss, choice && confirm),
  );
  const dialog = h("dialog", { "aria-label": title, close: () => open.abort() }, form);
  open.signal.addEventListener("abort", () => dialog.remove());
  document.body.appendChild(dialog).showModal();
  return open.signal;
}
