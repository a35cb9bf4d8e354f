// Applying a policy, after showing how it differs and which recent decisions it would change.
import { Problem, post, request } from "../data/api.js";
import { announce } from "../data/model.js";
import { go, href } from "../data/router.js";
import { may } from "../data/session.js";
import { openDialog } from "../kit/dialog.js";
import { fill, h } from "../kit/dom.js";
import { count, figure } from "../kit/text.js";
import { toast } from "../kit/toast.js";
import { badge, failure, field, input, listing } from "../kit/widgets.js";
import { differences } from "./policy_compare.js";
import { changesTable } from "./rules.js";

/** @param {Replay["changes"][number]} change */
const changeLine = ({ kind, actor, action, resource, before, after }) => [
  badge(before, before),
  "→",
  badge(after, after),
  h("strong", "", actor),
  h("code", "", `${action}:${resource}`),
  kind !== "request" && h("small", "", kind === "mint" ? "minting" : "needs a new token"),
];

/** @param {Replay} replay */
const drawReplay = ({ changes, changed, decisions, missed }) => [
  h("h3", "", `${figure(changed)} of ${count(decisions, "recent decision")} would change`),
  listing(changes, changeLine, changed),
  h(
    "small",
    "",
    "The server does not see which files and variables a command uses in its sandbox.",
    missed > 0 && ` It also could not keep ${count(missed, "decision")}.`,
  ),
];

/** @param {Policy} wanted */
function replayed({ sets, rules }) {
  const element = h("div", "impact whole", h("small", "", "Replaying recent decisions…"));
  /** @type {Promise<Replay>} */
  const replay = post("policy/replay", { sets, rules });
  replay.then(drawReplay, failure).then((outcome) => fill(element, outcome));
  return element;
}

/**
 * @param {LivePolicy} current
 * @param {Policy} wanted
 * @param {{ note: string, noted?(note: string): void, applied?(): void }} origin
 */
export function confirmPolicy(current, wanted, { note: suggested, noted, applied }) {
  const note = input({
    value: suggested,
    input: () => noted?.(note.value),
    maxlength: 500,
    placeholder: "What changed, and why",
  });
  async function act() {
    const body = { sets: wanted.sets, rules: wanted.rules, note: note.value || null };
    const unchanged = { "If-Match": `"${current.version}"` };
    const reply = await request("PUT", "policy", body, unchanged).catch((error) => {
      if (!(error instanceof Problem && error.code === "stale")) throw error;
      announce("policy");
      throw new Error(
        `Nothing was applied, since the policy has changed after version ${current.version}. Cancel, and review it again.`,
      );
    });
    applied?.();
    toast(`Version ${(await reply.json()).version} is in force.`);
    announce("policy");
    go(href("policy/history"));
  }
  const advice = h(
    "p",
    "",
    "It holds at once. A running command that loses a right it uses is stopped.",
  );
  openDialog(
    "Apply this change?",
    [
      h("div", "card", changesTable(differences(current, wanted))),
      may("audit") && replayed(wanted),
      advice,
      field("Note for the history", note),
    ],
    { label: "Apply", act },
  );
}
