// Revoking, after showing what will stop.
import { post } from "./api.js";
import { openDialog } from "./dialog.js";
import { fillKeyed, h } from "./dom.js";
import { isWithin, liveTokens, model, watch } from "./model.js";
import { paced } from "./pace.js";
import { session } from "./session.js";
import { refresh } from "./sync.js";
import { commandOfRun, count, figure, shortId } from "./text.js";
import { toast } from "./toast.js";
import { failure, field, input, listing, notice, select } from "./widgets.js";

const NAMED = 12;

/** @param {Run} run */
const runLine = (run) => [
  h("strong", "", run.actor),
  h("code", "clip", commandOfRun(run).slice(0, 200)),
];

/** @param {Set<string>} roots */
function impactOf(roots) {
  const tokens = liveTokens().filter((token) => isWithin(token, token.id, roots));
  return {
    actors: tokens.map((token) => token.actor),
    runs: model.runs.filter((run) => isWithin(run, run.token, roots)),
    asks: model.pending.filter((approval) => isWithin(approval, approval.token, roots)).length,
    mine: isWithin(session, session.id, roots),
    current: model.loaded && model.connected,
  };
}

/** @param {ReturnType<typeof impactOf>} impact */
function drawImpact({ actors, runs, asks, mine, current }) {
  const names = [...new Set(actors)];
  return h(
    "div",
    "stack",
    h(
      "div",
      "impact",
      h("h3", "", `${count(actors.length, "token")} will end`),
      names.length > 0 &&
        h(
          "p",
          "",
          names.slice(0, NAMED).join(", "),
          names.length > NAMED && ` and ${figure(names.length - NAMED)} more`,
        ),
      h("h3", "", `${count(runs.length, "running command")} will be killed`),
      runs.length > 0 && listing(runs, runLine),
      asks > 0 && h("h3", "", `${count(asks, "waiting request")} will be withdrawn`),
    ),
    !current && notice("ask", "The console is not up to date, so there may be more."),
    mine && notice("ask", "Your own session is among them, so you will be signed out."),
  );
}

/** @param {Revocation} outcome */
function tell({ runs_ended: ended, runs_unanswered: unanswered, commits }) {
  const summary = `Revoked, and stopped ${count(ended.length, "command")}.`;
  refresh();
  if (unanswered.length === 0 && commits.length === 0) {
    toast(summary);
    return;
  }
  openDialog("Revoked", [
    h("p", "", summary),
    unanswered.length > 0 && [
      notice(
        "ask",
        `${count(unanswered.length, "run")} did not answer. A run that cannot reach the server is frozen when its lease ends.`,
      ),
      listing(unanswered, runLine),
    ],
    commits.length > 0 && [
      h("h3", "", `${count(commits.length, "commit")} had been published, and will stay`),
      listing(commits, ({ commit, branch, actor }) => [
        h("code", "", shortId(commit)),
        h("strong", "", actor),
        h("code", "clip", branch),
      ]),
    ],
  ]);
}

const reasonInput = () =>
  input({ maxlength: 500, placeholder: "The agents and the audit log will see it" });

/** @param {Token} token */
export function confirmRevoke(token) {
  const impact = h("div");
  const reason = reasonInput();
  const advice = h("p", "", "This cannot be undone. Unpublished work is kept in its worktree.");
  const act = async () =>
    tell(await post(`tokens/${token.id}/revoke`, { reason: reason.value || null }));
  const open = openDialog(
    `Revoke ${token.actor}?`,
    [impact, advice, field("Reason (optional)", reason)],
    { label: "Revoke", danger: true, act },
  );
  watch("model", open, () => fillKeyed(impact, [impactOf(new Set([token.id]))], drawImpact));
}

export function confirmRevokeMany() {
  const preview = paced(rehearse, 200);
  const impact = h("div");
  const kind = select({ change: preview }, [
    ["actor", "One actor"],
    ["team", "One team"],
    ["repo", "One repository"],
    ["all", "Everyone but the admin"],
  ]);
  const name = input({ required: true, input: preview });
  const nameField = field("Name or path", name);
  const block = h("input", { type: "checkbox" });
  const blockField = h("label", "check", block, "Also block this actor from getting a new token");
  const reason = reasonInput();
  const selector = () => ({ [kind.value]: kind.value === "all" || name.value.trim() });

  /** The server says whom it would take, so that the two cannot disagree. */
  async function rehearse() {
    nameField.hidden = name.disabled = kind.value === "all";
    blockField.hidden = kind.value !== "actor";
    try {
      /** @type {Pick<Revocation, "revoked">} */
      const { revoked } = Object.values(selector())[0]
        ? await post("tokens/revoke", { ...selector(), dry_run: true })
        : { revoked: [] };
      fillKeyed(impact, [impactOf(new Set(revoked))], drawImpact);
    } catch (error) {
      fillKeyed(impact, [error], failure, String);
    }
  }

  const act = async () =>
    tell(
      await post("tokens/revoke", {
        ...selector(),
        reason: reason.value || null,
        block: kind.value === "actor" && block.checked,
      }),
    );
  const open = openDialog(
    "Revoke many tokens",
    [
      h("div", "pair", field("Tokens of", kind), nameField),
      impact,
      field("Reason (optional)", reason),
      blockField,
    ],
    { label: "Revoke", danger: true, act },
  );
  watch("model", open, preview);
}
