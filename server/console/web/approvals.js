// The Approvals screen: what waits for an answer, and the answers that still stand.
import { list, post } from "./api.js";
import { fill, fillKeyed, h } from "./dom.js";
import { announce, model, watch } from "./model.js";
import { paced } from "./pace.js";
import { href } from "./router.js";
import { refresh } from "./sync.js";
import { count, figure, withoutAdvice } from "./text.js";
import { countdown, timestamp } from "./time.js";
import { report } from "./toast.js";
import {
  badge,
  rowButton,
  empty,
  facts,
  failure,
  heading,
  input,
  notice,
  select,
} from "./widgets.js";

const SHOWN = 50;

/** @param {Approval} approval @param {string} verb @param {object} body @param {string} success */
async function answer(approval, verb, body, success) {
  await report(post(`approvals/${approval.id}/${verb}`, body), success);
  announce("approval");
  refresh();
}

/** @param {Approval} approval */
function sandboxOf({ action, backend, sandboxed, right }) {
  if (action !== "exec" || right) return null;
  return backend === "none" || (!backend && !sandboxed)
    ? badge("deny", "none: it would run unconfined")
    : (backend ?? "yes");
}

/** @param {Approval} approval */
function wishOf({ action, right }) {
  if (right) return " asks to be granted a right";
  return action === "exec" ? " asks to run" : [" asks for ", h("code", "", action)];
}

/** @param {Approval} approval */
function askCard(approval) {
  const { actor, right } = approval;
  const scope = select({ "aria-label": "How long an approval lasts" }, [
    ["once", "Once, as shown"],
    ["token", "While this token lasts"],
    ["always", "Always, for this actor and repository"],
  ]);
  const reason = input({
    maxlength: 1000,
    placeholder: "Reason (optional)",
    "aria-label": "Reason",
  });
  const why = () => ({ reason: reason.value || null });
  const approve = rowButton(
    "Approve",
    () =>
      answer(
        approval,
        "approve",
        { scope: scope.value, ...why() },
        `Approved the request of ${actor}.`,
      ),
    "primary",
  );
  const deny = rowButton(
    "Deny",
    () => answer(approval, "deny", why(), `Denied the request of ${actor}.`),
    "danger",
  );
  const path = (/** @type {string | null} */ text) => text && h("code", "", text);
  return h(
    "article",
    "card request",
    h(
      "header",
      "spread",
      h("h2", "", h("a", { href: href(`tokens/${approval.token}`) }, actor), wishOf(approval)),
      badge("ask", countdown(approval.expires_at), " left"),
    ),
    h("pre", "command", right ?? approval.resource),
    facts([
      ["Delegation", approval.lineage.length > 1 && approval.lineage.join(" › ")],
      ["Repository", path(approval.repo)],
      ["Worktree", path(approval.worktree)],
      ["Directory", path(approval.directory)],
      ["Sandbox", sandboxOf(approval)],
      ["Because", !right && withoutAdvice(approval.reason)],
      ["It says", approval.justification],
    ]),
    !approval.may_approve &&
      notice(
        "ask",
        right
          ? `The console grants no rights. To grant this one: writ approvals approve ${approval.id}`
          : "You can deny this, but it is for someone else to approve.",
      ),
    h(
      "footer",
      "actions",
      reason,
      approval.may_approve && scope,
      deny,
      approval.may_approve && approve,
    ),
  );
}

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
          approval.scope === "always" ? "Always" : "While its token lasts",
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
