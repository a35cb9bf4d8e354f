// All about one token, alive or dead.
import { get } from "../data/api.js";
import { isOperator, model, watch } from "../data/model.js";
import { href } from "../data/router.js";
import { fill, fillParts, h } from "../kit/dom.js";
import { paced } from "../kit/pace.js";
import { badge, button, failure, iconButton } from "../kit/widgets.js";
import { blockRow } from "./blocks.js";
import { confirmBlock, confirmRevoke } from "./revoke.js";
import { rightsOf } from "./rights.js";
import { published, running, waiting } from "./token_activity.js";
import { ending, rights, summary } from "./token_facts.js";
import { refused } from "./token_refusals.js";

const TONES = /** @type {const} */ ({ live: "allow", revoked: "deny", expired: "plain" });

/** @param {Token} token @param {Block | undefined} block @returns {Part[]} */
function actions(token, block) {
  const { id, actor } = token;
  const live = token.state === "live";
  /** @param {string} label @param {string} address @returns {Part} */
  const link = (label, address) => [label, () => h("a", { class: "button", href: address }, label)];
  return [
    link("Audit log", href("audit", { subtree: id })),
    live && link("Test", href("tester", { who: id })),
    !block &&
      !isOperator(token) && ["block", () => button("Block…", () => confirmBlock(actor), "danger")],
    live && ["revoke", () => button("Revoke…", () => confirmRevoke(token), "danger")],
  ];
}

/**
 * Gives the parts of the panel, and keeps them current.
 * @param {string} id
 * @param {() => void} close
 * @param {AbortSignal} signal
 */
function contents(id, close, signal) {
  const title = h("div", "title");
  const body = h("div", { class: "body", tabindex: 0 });
  const footer = h("footer", "actions");
  let token = model.tokens.get(id);

  /** @param {Token} shown */
  function draw(shown) {
    const { actor, state, revocation } = shown;
    const block = model.blocks.find((each) => each.actor === actor);
    fill(title, h("h2", "", actor), badge(TONES[state], state));
    fillParts(body, [
      state !== "live" && [[state, revocation], () => ending(shown)],
      block !== undefined && [block, () => h("ul", "card blocks", blockRow(block))],
      ["waiting", () => waiting(id, signal)],
      ["running", () => running(id, signal)],
      ["published", () => published(id, signal)],
      ["refused", () => refused(id, signal)],
      [[shown, model.loaded], () => summary(shown)],
      [rightsOf(shown), () => rights(shown)],
    ]);
    fillParts(footer, actions(shown, block));
  }

  async function load() {
    try {
      token = /** @type {Token} */ (await get(`tokens/${id}`));
      if (!signal.aborted) draw(token);
    } catch (error) {
      // What was drawn stays, under the notice that the console is out of date.
      if (!token) fillParts(body, [[String(error), () => failure(error)]]);
    }
  }

  fill(title, h("h2", "", "Token"));
  if (token) draw(token);
  watch("model", signal, paced(load, 100));
  return [h("header", "", title, iconButton("close", "Close", close)), body, footer];
}

/** @param {() => void} close @param {AbortSignal} signal */
export function tokenPanel(close, signal) {
  const element = h("aside", {
    class: "card panel",
    "aria-label": "Token",
    tabindex: -1,
    hidden: true,
  });
  let shownId = "";
  let life = new AbortController();
  signal.addEventListener("abort", () => life.abort());
  return {
    element,
    /** @param {string} id or "" for none */
    show(id) {
      if (id === shownId) return;
      shownId = id;
      life.abort();
      life = new AbortController();
      element.hidden = !id;
      fill(element, id && contents(id, close, life.signal)).focus();
    },
  };
}
