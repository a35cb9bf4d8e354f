// All about one token, alive or dead.
import { get, post } from "./api.js";
import { openDialog } from "./dialog.js";
import { fillKeyed, h } from "./dom.js";
import { model, watch } from "./model.js";
import { paced } from "./pace.js";
import { confirmRevoke } from "./revoke.js";
import { href } from "./router.js";
import { commandOfRun, figure, shortId } from "./text.js";
import { countdown, stopwatch, timestamp } from "./time.js";
import { badge, button, chip, facts, failure, iconButton } from "./widgets.js";

/** @param {string} title @param {Child[]} children */
const section = (title, ...children) => h("section", "", h("h3", "", title), children);

/** @param {number} used @param {number | null} most */
const spending = (used, most) =>
  most === null ? `${figure(used)}, no limit` : `${figure(used)} of ${figure(most)}`;

/** @param {string} id */
const tokenLink = (id) =>
  h("a", { href: href(`tokens/${id}`) }, model.tokens.get(id)?.actor ?? shortId(id));

/** @param {Token} token */
function summary(token) {
  const { memory, pids, cpu } = token.limits;
  const limits = [
    memory && `${figure(Math.round(memory / 2 ** 20))} MiB`,
    pids && `${figure(pids)} tasks`,
    cpu && `${cpu} CPU`,
  ];
  return facts([
    ["Id", h("code", "", token.id)],
    [
      "Below",
      token.parent && token.ancestors.map((id, index) => [index > 0 && " › ", tokenLink(id)]),
    ],
    ["Issued", timestamp(token.issued_at)],
    ["Time left", token.state === "live" && countdown(token.expires_at)],
    ["Expired", token.state === "expired" && timestamp(token.expires_at)],
    ["Repository", token.repo && h("code", "", token.repo)],
    ["Owns", token.own.length > 0 && h("span", "chips", token.own.map(chip))],
    ["Runs", spending(token.runs_used, token.max_runs)],
    ["Children", spending(token.children_used, token.max_children)],
    ["Limits", limits.filter(Boolean).join(", ")],
    ["Bound to key", token.dpop_jkt && h("code", "", token.dpop_jkt)],
  ]);
}

/** @param {Token} token @param {Effect} effect */
function rights(token, effect) {
  /** @type {Map<string, string[]>} */
  const byAction = new Map();
  for (const right of token[effect]) {
    const [action, ...resource] = right.split(":");
    byAction.set(action, [...(byAction.get(action) ?? []), resource.join(":")]);
  }
  const rows = facts(
    [...byAction].map(([action, resources]) => [action, h("span", "chips", resources.map(chip))]),
  );
  return byAction.size > 0 && h("div", "grant", badge(effect, effect), rows);
}

/** @param {Run} run */
function runCard(run) {
  const command = () => h("pre", "command", commandOfRun(run));
  const stop = () =>
    openDialog(
      "Stop this command?",
      [command(), h("p", "", `${run.actor} keeps its token, and can run another.`)],
      { label: "Stop", danger: true, act: () => post(`runs/${run.id}/kill`) },
    );
  const where = h(
    "small",
    "",
    stopwatch(run.started_at),
    ` · ${run.backend} · worktree ${run.worktree}`,
  );
  return h(
    "div",
    "run",
    command(),
    h(
      "div",
      "spread",
      where,
      run.state !== "live" && badge("ask", run.state),
      button("Stop…", stop, "quiet"),
    ),
  );
}

/** @param {Token} token @param {Run[]} runs */
const body = (token, runs) =>
  h(
    "div",
    { class: "body", tabindex: 0 },
    runs.length > 0 && section("Running", runs.map(runCard)),
    section("Token", summary(token)),
    section(
      "Rights",
      rights(token, "allow"),
      rights(token, "ask"),
      rights(token, "deny"),
      h(
        "small",
        "",
        token.delegate_only && "It may only delegate these. ",
        token.unlisted === "ask" ? "Anything else asks first." : "Anything else is denied.",
        " Its ancestors and the policy may narrow them.",
      ),
    ),
  );

/** @param {Token} token */
const footer = (token) =>
  h(
    "footer",
    "actions",
    h("a", { class: "button", href: href("audit", { subtree: token.id }) }, "Audit log"),
    token.state === "live" && [
      h("a", { class: "button", href: href("tester", { who: token.id }) }, "Test"),
      button("Revoke…", () => confirmRevoke(token), "danger"),
    ],
  );

/** @param {() => void} close @param {AbortSignal} signal */
export function tokenPanel(close, signal) {
  const element = h("aside", {
    class: "card panel",
    "aria-label": "Token",
    tabindex: -1,
    hidden: true,
  });
  let shownId = "";

  /** @param {Child[]} title */
  const header = (...title) => h("header", "", title, iconButton("close", "Close", close));

  /** @param {[unknown, () => Element][]} parts each is drawn again only if its first half has changed */
  const draw = (parts) =>
    fillKeyed(
      element,
      parts,
      ([, make]) => make(),
      ([key]) => JSON.stringify(key),
    );

  /** @param {Token} token */
  function drawToken(token) {
    const runs = model.runsByToken.get(token.id) ?? [];
    const tone = /** @type {const} */ ({ live: "allow", revoked: "deny", expired: "plain" })[
      token.state
    ];
    draw([
      [
        ["header", token.id, token.state],
        () => header(h("h2", "clip", token.actor), badge(tone, token.state)),
      ],
      [[token, runs, model.loaded], () => body(token, runs)],
      [["footer", token.id, token.state], () => footer(token)],
    ]);
  }

  const load = paced(async () => {
    const id = shownId;
    if (!id) return;
    try {
      /** @type {Token} */
      const token = await get(`tokens/${id}`);
      if (id === shownId) drawToken(token);
    } catch (error) {
      if (id === shownId)
        draw([
          ["failed", () => header(h("h2", "", "Token"))],
          [String(error), () => h("div", "body", failure(error))],
        ]);
    }
  }, 100);

  watch("model", signal, load);
  return {
    element,
    /** @param {string} id or "" for none */
    show(id) {
      const known = model.tokens.get(id);
      shownId = id;
      element.hidden = !id;
      if (known) drawToken(known);
      else draw([]);
      element.focus();
      load();
    },
  };
}
