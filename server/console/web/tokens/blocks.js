// The actors that may not be given a token.
import { request } from "../data/api.js";
import { model, watch } from "../data/model.js";
import { refresh } from "../data/sync.js";
import { fillKeyed, h } from "../kit/dom.js";
import { report } from "../kit/toast.js";
import { badge, rowButton } from "../kit/widgets.js";

/** @param {Block} block */
export function blockRow({ actor, by, reason }) {
  async function lift() {
    await report(
      request("DELETE", `blocks/${encodeURIComponent(actor)}`),
      `${actor} can be given tokens again.`,
    );
    refresh();
  }
  return h(
    "li",
    "",
    badge("deny", "blocked"),
    h("div", "", h("strong", "", actor), " ", h("small", "", `by ${by}`, reason && ` (${reason})`)),
    rowButton("Lift", lift, "quiet"),
  );
}

/** @param {AbortSignal} signal */
export function blocksCard(signal) {
  const element = h("ul", { class: "card blocks", "aria-label": "Blocked actors" });
  watch("model", signal, () => fillKeyed(element, model.blocks, blockRow));
  return element;
}
