// Revoking tokens and stopping runs: what will stop, and then what did.
import { post } from "../data/api.js";
import { isWithin, liveTokens, model, watch } from "../data/model.js";
import { session } from "../data/session.js";
import { refresh } from "../data/sync.js";
import { openDialog } from "../kit/dialog.js";
import { fillKeyed, fillParts, h } from "../kit/dom.js";
import { paced } from "../kit/pace.js";
import { count, shortId } from "../kit/text.js";
import { toast } from "../kit/toast.js";
import { failure, field, input, listing, notice, select } from "../kit/widgets.js";
import { commandOfRun, countRuns, isCommand, runLabel } from "./runs.js";

/** @param {Token} token */
const tokenLine = ({ actor, id }) => [h("strong", "", actor), h("code", "id", shortId(id))];

/** @param {Run} run */
const runLine = (run) => [h("strong", "", run.actor), runLabel(run)];

/** @param {Commit} commit */
export const commitLine = ({ commit, branch, actor }) => [
  h("code", { title: commit }, shortId(commit)),
  h("strong", "", actor),
  h("code", "clip", branch),
];

/** Shows what would end with some tokens. A list that was opened stays open as they change. */
function impactView() {
  const element = h("div", "stack");
  const opened = { tokens: {}, runs: {} };

  /** @param {Token[]} tokens @param {Run[]} runs @param {number} asks */
  const lists = (tokens, runs, asks) =>
    h(
      "div",
      "impact",
      h("h3", "", `${count(tokens.length, "token")} will end`),
      listing(tokens, tokenLine, tokens.length, opened.tokens),
      runs.length > 0 && [
        h("h3", "", `${countRuns(runs)} will be stopped`),
        listing(runs, runLine, runs.length, opened.runs),
      ],
      asks > 0 && h("h3", "", `${count(asks, "waiting request")} will be withdrawn`),
    );

  /** @param {string[]} ids @param {Child} otherwise is shown if there are none */
  function show(ids, otherwise) {
    const roots = new Set(ids);
    const tokens = liveTokens().filter((token) => isWithin(token, token.id, roots));
    const runs = model.runs.filter((run) => isWithin(run, run.token, roots));
    const asks = model.pending.filter((ask) => isWithin(ask, ask.token, roots)).length;
    fillParts(element, [
      ids.length > 0
        ? [[tokens.map(({ id }) => id), runs, asks], () => lists(tokens, runs, asks)]
        : [String(otherwise), () => h("div", "impact", otherwise)],
      !(model.loaded && model.connected) && [
        "stale",
        () => notice("ask", "The console is not up to date, so there may be more."),
      ],
      isWithin(session, session.id, roots) && [
        "mine",
        () => notice("ask", "Your own session is among them, so you will be signed out."),
      ],
    ]);
  }
  return { element, show };
}

/** @param {Run[]} runs */
const unansweredPart = (runs) =>
  runs.length > 0 && [
    notice(
      "ask",
      `${countRuns(runs)} did not answer, and may not have stopped yet. `,
      "A run that cannot reach the server is frozen when its lease ends.",
    ),
    listing(runs, runLine),
  ];

/** @param {string} path @param {object} body */
async function revoke(path, body) {
  const { runs } = model;
  /** @type {Revocation} */
  const outcome = await post(path, body);
  const { revoked, blocked, commits, runs_unanswered: unanswered } = outcome;
  refresh();
  if (revoked.length === 0 && !blocked) throw new Error("Nothing was revoked.");
  const ended = new Set(outcome.runs_ended);
  const known = runs.filter(({ id }) => ended.has(id));
  const stopped =
    ended.size > 0 ? `, and stopped ${countRuns(known, ended.size - known.length)}` : "";
  const summary = [
    revoked.length > 0 ? `Revoked${stopped}.` : "There was no live token to revoke.",
    blocked && ` ${blocked.actor} is blocked.`,
  ];
  if (unanswered.length === 0 && commits.length === 0) {
    toast(summary);
    return;
  }
  const published = `${outcome.more_commits ? "Over " : ""}${count(commits.length, "commit")}`;
  openDialog("Revoked", [
    h("p", "", summary),
    unansweredPart(unanswered),
    commits.length > 0 && [
      h("h3", "", `${published} had been published, and will stay`),
      listing(commits, commitLine),
    ],
  ]);
}

const reasonInput = () =>
  input({ maxlength: 500, placeholder: "The agents and the audit log will see it" });

/** @param {Token} token */
export function confirmRevoke({ id, actor }) {
  const impact = impactView();
  const reason = reasonInput();
  const advice = h("p", "", "This cannot be undone. Unpublished work is kept in its worktree.");
  const isLive = () => !model.loaded || model.tokens.get(id)?.state === "live";
  async function act() {
    if (!isLive()) throw new Error("Nothing was revoked.");
    await revoke(`tokens/${id}/revoke`, { reason: reason.value || null });
  }
  reason.autofocus = true;
  const open = openDialog(
    `Revoke ${actor}?`,
    [impact.element, advice, field("Reason (optional)", reason)],
    { label: "Revoke", danger: true, act },
  );
  watch("model", open, () => impact.show(isLive() ? [id] : [], "This token has ended."));
}

/**
 * Keeps a dialog showing whom the server would take, so that the two cannot disagree.
 * @param {() => object | null} selector null while there is nothing to ask
 */
function rehearsal(selector) {
  const impact = impactView();
  async function rehearse() {
    const asked = selector();
    try {
      /** @type {Pick<Revocation, "revoked"> | null} */
      const reply = asked && (await post("tokens/revoke", { ...asked, dry_run: true }));
      if (JSON.stringify(asked) !== JSON.stringify(selector())) return;
      impact.show(reply?.revoked ?? [], reply ? "No live token matches." : "Enter a name.");
    } catch (error) {
      fillKeyed(impact.element, [error], failure, String);
    }
  }
  return { element: impact.element, update: paced(rehearse, 200) };
}

export function confirmRevokeMany() {
  const kind = select({ change: changed }, [
    ["actor", "One actor"],
    ["team", "One team"],
    ["repo", "One repository"],
    [
      "all",
      session.actor === "admin" ? "Everyone but the admin" : "Everyone but you and the admin",
    ],
  ]);
  const name = input({ required: true, input: changed });
  const nameField = field("Name or path", name);
  const block = h("input", { type: "checkbox" });
  const blockField = h("label", "check", block, "Also block this actor from getting a new token");
  const reason = reasonInput();
  const selector = () => ({ [kind.value]: kind.value === "all" || name.value.trim() });
  const preview = rehearsal(() => (Object.values(selector())[0] ? selector() : null));

  function changed() {
    nameField.hidden = name.disabled = kind.value === "all";
    blockField.hidden = kind.value !== "actor";
    preview.update();
  }

  const act = () =>
    revoke("tokens/revoke", {
      ...selector(),
      reason: reason.value || null,
      block: kind.value === "actor" && block.checked,
    });
  const open = openDialog(
    "Revoke many tokens",
    [
      h("div", "pair", field("Tokens of", kind), nameField),
      preview.element,
      field("Reason (optional)", reason),
      blockField,
    ],
    { label: "Revoke", danger: true, act },
  );
  watch("model", open, preview.update);
}

/** @param {string} actor */
export function confirmBlock(actor) {
  const preview = rehearsal(() => ({ actor }));
  const reason = reasonInput();
  const advice = "Each of its tokens is revoked, and it gets no new one until the block is lifted.";
  const act = () => revoke("tokens/revoke", { actor, block: true, reason: reason.value || null });
  const open = openDialog(
    `Block ${actor}?`,
    [preview.element, h("p", "", advice), field("Reason (optional)", reason)],
    { label: "Block", danger: true, act },
  );
  watch("model", open, preview.update);
}

/** @param {Run} run */
export function confirmStop(run) {
  const noun = isCommand(run) ? "command" : "session";
  async function act() {
    /** @type {Pick<Revocation, "runs_unanswered">} */
    const { runs_unanswered: unanswered } = await post(`runs/${run.id}/kill`);
    refresh();
    if (unanswered.length > 0) openDialog("No answer", unansweredPart(unanswered));
    else toast(`The ${noun} has ended.`);
  }
  const advice = [
    !isCommand(run) && "Its processes and its /tmp go with it. ",
    `${run.actor} keeps its token.`,
  ];
  openDialog(`Stop this ${noun}?`, [h("pre", "command", commandOfRun(run)), h("p", "", advice)], {
    label: "Stop",
    danger: true,
    act,
  });
}
