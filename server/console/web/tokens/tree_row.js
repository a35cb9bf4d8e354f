// One token as a row of the tree.
import { isOperator, model } from "../data/model.js";
import { session } from "../data/session.js";
import { h, styled } from "../kit/dom.js";
import { icon } from "../kit/icons.js";
import { figure, shortId } from "../kit/text.js";
import { countdown, now } from "../kit/time.js";
import { badge, meter } from "../kit/widgets.js";
import { rightsOf } from "./rights.js";
import { isCommand, runBadge, runLabel } from "./runs.js";

const RIGHTS_CHARACTERS = 58;
const SHOWN_CHARACTERS = 200;
const TAIL_CHARACTERS = 12;
const ENDING_SOON_S = 300;

/** Rights of these actions tell tokens apart, the most telling first. */
const TELLING = "admin delegate force secret net commit worktree team env tool exec".split(" ");

/** @param {Token} token */
const runsOf = (token) => model.runsByToken.get(token.id) ?? [];

/** @param {Token} token */
const askOf = (token) => model.pending.find((approval) => approval.token === token.id);

/** @param {Token} token */
const lifeLeft = (token) => (token.expires_at - now()) / (token.expires_at - token.issued_at);

/** @param {Token} token */
const endsSoon = (token) => token.expires_at - now() < ENDING_SOON_S;

/** @param {Token} token */
function activity(token) {
  const ask = askOf(token);
  if (ask)
    return [
      badge("ask", "waiting"),
      h("code", "clip", (ask.right ?? ask.resource).slice(0, SHOWN_CHARACTERS)),
    ];
  const runs = runsOf(token);
  const [run = runs.at(0), ...others] = runs.filter(isCommand);
  if (run)
    return [
      runBadge(run) || h("span", isCommand(run) ? "dot allow pulse" : "dot plain"),
      runLabel(run),
      others.length > 0 && h("span", "", `+${others.length}`),
    ];
  if (token.state !== "live")
    return badge(token.state === "revoked" ? "deny" : "plain", token.state);
  if (token.console) return token.id === session.id ? "This session" : "Console session";
  return isOperator(token) ? "Mints root tokens" : "Idle";
}

/** @param {Token} token gives as many of its denies, asks and telling allows as there is room for */
function rights(token) {
  const { allow, ask, deny } = rightsOf(token);
  const among = (/** @type {string[]} */ list) =>
    TELLING.flatMap((action) =>
      list.filter((right) => right.startsWith(`${action}:`) && !right.includes(":@")),
    );
  const telling = [
    ...among(deny).map((right) => ["deny", `deny ${right}`]),
    ...among(ask).map((right) => ["ask", `ask ${right}`]),
    ...among(allow).map((right) => ["", right]),
  ];
  let room = RIGHTS_CHARACTERS;
  const shown = telling.filter(([, text], index) => (room -= text.length + 2) >= 0 || index === 0);
  const others = allow.length + ask.length + deny.length - shown.length;
  return [
    h(
      "span",
      "chips",
      shown.map(([tone, text]) => h("code", `chip clip ${tone}`, text)),
    ),
    others > 0 && h("small", "", `+${others}`),
  ];
}

/** @param {string} actor is cut in the middle if it must be, since a swarm's names start alike */
const actorName = (actor) =>
  h(
    "strong",
    { title: actor },
    actor.length > TAIL_CHARACTERS
      ? [
          h("span", "clip", actor.slice(0, -TAIL_CHARACTERS)),
          h("span", "", actor.slice(-TAIL_CHARACTERS)),
        ]
      : h("span", "clip", actor),
  );

/** @param {Token} token gives whichever budget is nearer to its end */
function budget(token) {
  const [tightest] = [
    { used: token.runs_used, most: token.max_runs, noun: "runs" },
    { used: token.children_used, most: token.max_children, noun: "children" },
    { used: token.requests_used ?? 0, most: token.max_requests, noun: "requests" },
  ]
    .flatMap(({ used, most, noun }) =>
      most === null
        ? []
        : { text: `${figure(used)}/${figure(most)} ${noun}`, spent: most ? used / most : 1 },
    )
    .sort((one, other) => other.spent - one.spent);
  return tightest
    ? [
        h("span", "clip", tightest.text),
        meter(tightest.spent, tightest.spent < 1 ? "accent" : "deny"),
      ]
    : h("small", "", "No limit");
}

/** @param {TreeRow} row gives text that changes whenever the drawing would */
export const rowKey = (row) =>
  JSON.stringify([
    row,
    runsOf(row.token).map((run) => run.id + run.state),
    askOf(row.token)?.id,
    endsSoon(row.token),
    lifeLeft(row.token).toFixed(2),
  ]);

/** @param {TreeRow} row */
export function treeRow({ token, depth, position, siblings, expanded, below, runsBelow }) {
  const live = token.state === "live";
  const name = h("div", "name", actorName(token.actor), h("code", "id", shortId(token.id)));
  const status = h(
    "div",
    "activity",
    h("code", "id", shortId(token.id)),
    expanded === false &&
      badge("plain", `${figure(below)} below`, runsBelow > 0 && `, ${figure(runsBelow)} running`),
    activity(token),
  );
  const attributes = {
    id: `row-${token.id}`,
    class: `row ${token.state}`,
    role: "treeitem",
    "data-id": token.id,
    "aria-level": depth + 1,
    "aria-posinset": position,
    "aria-setsize": siblings,
    "aria-expanded": expanded,
  };
  const who = h(
    "div",
    "who",
    h("span", "guides"),
    h("span", "twist", expanded !== undefined && icon("chevron")),
    h("div", "words", name, status),
  );
  return h(
    "div",
    attributes,
    styled(who, { depth }),
    h("div", "rights", rights(token)),
    h("div", "gauge budget", budget(token)),
    h(
      "div",
      "gauge",
      live && [
        countdown(token.expires_at),
        meter(lifeLeft(token), endsSoon(token) ? "ask" : "plain"),
      ],
    ),
  );
}
