// The actors that may not be given a token.
import { get, request } from "./api.js";
import { fillKeyed, h } from "./dom.js";
import { announce, watch } from "./model.js";
import { paced } from "./pace.js";
import { report } from "./toast.js";
import { badge, rowButton } from "./widgets.js";

/** @param {Block} block */
function blockRow({ actor, reason }) {
  async function lift() {
    await report(
      request("DELETE", `blocks/${encodeURIComponent(actor)}`),
      `${actor} can be given tokens again.`,
    );
    announce("block");
  }
  return h(
    "li",
    "",
    badge("deny", "blocked"),
    h("strong", "clip", actor),
    h("small", "clip", reason),
    rowButton("Lift", lift, "quiet"),
  );
}

/** @param {AbortSignal} signal */
export function blocksCard(signal) {
  const element = h("ul", { class: "card blocks", "aria-label": "Blocked actors" });
  async function load() {
    /** @type {{ blocks: Block[] }} */
    const { blocks } = await get("blocks");
    fillKeyed(element, blocks, blockRow);
  }
  // The shell says so if the server is away.
  watch(
    "block",
    signal,
    paced(() => load().catch(() => {}), 200),
  );
  return element;
}
