// The Approvals screen: what waits for an answer, and the answers that still stand.
import { list } from "../data/api.js";
import { model, watch } from "../data/model.js";
import { href } from "../data/router.js";
import { fill, fillKeyed, h } from "../kit/dom.js";
import { paced } from "../kit/pace.js";
import { count, figure, shortId } from "../kit/text.js";
import { timestamp } from "../kit/time.js";
import { empty, failure, heading, rowButton } from "../kit/widgets.js";
import { answer, askCard } from "./ask_card.js";

const SHOWN = 50;

/** @param {Approval} approval */
const reachOf = ({ scope, token, repo }) => [
  scope === "always"
    ? "Always"
    : ["While token ", h("a", { href: href(`tokens/${token}`) }, shortId(token)), " lasts"],
  repo ? [", in ", h("code", "", repo)] : ", with no repository",
];

/** @param {Approval} approval */
const standingRow = (approval) =>
  h(
    "li",
    "",
    h(
      "div",
      "",
      h(
        "div",
        "",
        h("strong", "", approval.actor),
        " ",
        h("code", "", `${approval.action}:${approval.resource}`),
      ),
      approval.answer &&
        h(
          "small",
          "",
          reachOf(approval),
          ` · approved by ${approval.answer.actor} at `,
          timestamp(approval.answer.at),
        ),
    ),
    rowButton("Withdraw", () => answer(approval, "withdraw", {}, "Withdrew the approval.")),
  );

/** @param {AbortSignal} signal */
function standingSection(signal) {
  const rows = h("ul", "card standing");
  const problem = h("div");
  const element = h(
    "section",
    { class: "stack", hidden: true },
    h("h2", "", "Standing approvals"),
    problem,
    rows,
  );
  async function load() {
    try {
      /** @type {Approval[]} */
      const standing = await list("approvals", { state: "standing" });
      fillKeyed(rows, standing, standingRow);
      fill(problem);
      element.hidden = standing.length === 0;
    } catch (error) {
      fill(problem, failure(error));
      element.hidden = false;
    }
  }
  watch("approval", signal, paced(load, 300));
  return element;
}

/** @param {Route} _route @param {AbortSignal} signal @returns {View} */
export function approvalsScreen(_route, signal) {
  const summary = h("span");
  const cards = h("div", "stack");
  const more = h("small");
  const none = h(
    "div",
    "card",
    empty(
      "approvals",
      "Nothing is waiting",
      "When a token or the policy says to ask first, the request appears here. Try one:",
      "writ run --as demo --ask 'exec:date' --no-prompt -- date",
    ),
  );
  watch("model", signal, () => {
    const { pending, loaded } = model;
    fill(
      summary,
      pending.length > 0
        ? `${count(pending.length, "request")} waiting, oldest first.`
        : "What agents must ask before they do it.",
    );
    fill(
      more,
      pending.length > SHOWN &&
        `${figure(pending.length - SHOWN)} more will appear as you answer these.`,
    );
    none.hidden = !loaded || pending.length > 0;
    fillKeyed(cards, pending.slice(0, SHOWN), askCard);
  });
  return {
    element: h(
      "div",
      "screen narrow",
      heading("Approvals", summary),
      none,
      cards,
      more,
      standingSection(signal),
    ),
  };
}
