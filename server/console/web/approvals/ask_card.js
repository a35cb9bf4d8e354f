// A request that waits for an answer, with the means to give one.
import { post } from "../data/api.js";
import { announce } from "../data/model.js";
import { href } from "../data/router.js";
import { refresh } from "../data/sync.js";
import { h } from "../kit/dom.js";
import { withoutAdvice } from "../kit/text.js";
import { countdown } from "../kit/time.js";
import { report } from "../kit/toast.js";
import { badge, facts, input, notice, rowButton, select } from "../kit/widgets.js";

const SCOPES = [
  ["once", "Once, as shown"],
  ["token", "While this token lasts"],
  ["always", "Always, for this actor and repository"],
];

/** @type {Map<string, { reason: string, scope: string }>} what is entered for each, on any screen */
const drafts = new Map();

/** @param {Approval} approval @param {string} verb @param {object} body @param {string} success */
export async function answer(approval, verb, body, success) {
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
function controls(approval) {
  const { id, actor, right } = approval;
  const keep = () => drafts.set(id, { reason: reason.value, scope: scope.value });
  const scope = select(
    { "aria-label": "How long an approval lasts", change: keep },
    SCOPES,
    drafts.get(id)?.scope,
  );
  const reason = input({
    maxlength: 1000,
    placeholder: "Reason (optional)",
    "aria-label": "Reason",
    input: keep,
  });
  reason.value = drafts.get(id)?.reason ?? "";
  const why = () => ({ reason: reason.value || null });
  const deny = () => answer(approval, "deny", why(), `Denied the request of ${actor}.`);
  const grant = () => answer(approval, "approve", why(), `Granted ${right} to ${actor}.`);
  const approve = () =>
    answer(
      approval,
      "approve",
      { scope: scope.value, ...why() },
      `Approved the request of ${actor}.`,
    );
  return h(
    "footer",
    "actions",
    reason,
    approval.may_approve && !right && scope,
    rowButton("Deny", deny, "danger"),
    approval.may_approve &&
      (right ? rowButton("Grant", grant, "primary") : rowButton("Approve", approve, "primary")),
  );
}

/** @param {Approval} approval */
export function askCard(approval) {
  const { actor, right } = approval;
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
      ["If granted", right && "It lasts as long as the token, and cannot be withdrawn."],
    ]),
    !approval.may_approve &&
      notice(
        "ask",
        right
          ? `You can deny this here, but not grant it. An admin can run: writ approvals approve ${approval.id}`
          : "You can deny this, but it is for someone else to approve.",
      ),
    controls(approval),
  );
}
