// The Tester screen: would this be allowed, and which rule says so?
import { post } from "../data/api.js";
import { liveTokens, model, watch } from "../data/model.js";
import { href, remember } from "../data/router.js";
import { may } from "../data/session.js";
import { fill, h } from "../kit/dom.js";
import { icon } from "../kit/icons.js";
import { paced } from "../kit/pace.js";
import { replaceTokensWithIds } from "../kit/pasted.js";
import { count, shortId, withoutAdvice } from "../kit/text.js";
import { badge, empty, failure, field, heading, input, lines, listing } from "../kit/widgets.js";
import { subjectInWords, subjectNamed } from "./tester_subject.js";

const SUGGESTIONS = 40;
const ASKED_TOKENS = 6;
const VERDICTS = { allow: "Allowed", ask: "Needs approval", deny: "Denied" };
const LAYERS = new Map([
  ["token", "Token of"],
  ["policy", "Policy for"],
  ["managed", "Managed policy for"],
]);

/** An example of a resource for each action. */
const EXAMPLES = new Map(
  Object.entries({
    exec: "git push origin main",
    read: "~/.ssh/id_ed25519",
    write: "src/api/routes.c",
    commit: "README.md",
    branch: "main",
    worktree: "api",
    net: "example.com:443",
    listen: "8080",
    env: "API_KEY",
    team: "backend",
    sandbox: "native",
    secret: "github GET /repos/shop/issues",
    tool: "mcp__github__create_issue",
    delegate: "worker-1",
    force: "*",
    admin: "policy",
  }),
);

/** @param {Decision["parts"][number]} part */
const partCard = ({ action, resource, decision, layers }) =>
  h(
    "section",
    "card part",
    h(
      "header",
      "toolbar spread",
      h("code", "", `${action}:${resource}`),
      badge(decision, decision),
    ),
    h(
      "ul",
      "",
      layers.map((layer) =>
        h(
          "li",
          "",
          badge(layer.decision, layer.decision),
          h("span", "", `${LAYERS.get(layer.layer) ?? layer.layer} `, h("strong", "", layer.actor)),
          h("small", "", layer.reason),
        ),
      ),
    ),
  );

/** @typedef {{ who: string, action: string, resource: string, repo: string }} Question */

/** @typedef {import("./tester_subject.js").Subject} Subject */

/** @param {Subject} subject @param {Question} question @returns {Promise<Decision>} */
const decide = (subject, { action, resource, repo }) =>
  post("policy/test", { ...subject, action, resource, repo: repo || null, explain: true });

/**
 * An actor's live tokens, the first few with their own answers.
 * @param {string} actor
 * @param {Question} question
 */
function tokensOf(actor, question) {
  const tokens = liveTokens().filter((token) => token.actor === actor && !token.console);
  return Promise.all(
    tokens.map(async ({ id }, index) => {
      // One for another repository has no answer.
      const own = index < ASKED_TOKENS && (await decide({ token: id }, question).catch(() => null));
      return { id, decision: own ? own.decision : null };
    }),
  );
}

/** @param {Awaited<ReturnType<typeof tokensOf>>} tokens @param {Question} question */
const actorCaveat = (tokens, question) =>
  h(
    "div",
    "",
    h(
      "small",
      "",
      "That is the policy's answer for this actor. A token and its ancestors may allow less.",
      tokens.length === 0 && may("tokens") && " No live token has this actor.",
    ),
    listing(tokens, ({ id, decision }) => [
      decision && badge(decision, decision),
      h(
        "a",
        { href: href("tester", { ...question, who: id }) },
        `Ask for its token ${shortId(id)}`,
      ),
    ]),
  );

const fileCaveat = () =>
  h(
    "small",
    "",
    "The server opens no file. A run also follows links, may read the system's directories, and is not held to a rule for personal files where git tracks one. ",
    h("code", "", "writ check"),
    " knows of these.",
  );

/** @param {Effect} tone @param {string} title @param {Subject} subject @param {string} reason */
const verdict = (tone, title, subject, reason) =>
  h(
    "div",
    { class: `verdict ${tone}`, role: "status" },
    icon(tone),
    h(
      "div",
      "",
      h("h2", "", title),
      h("p", "", h("strong", "", `For ${subjectInWords(subject)}`)),
      h("p", "", lines(withoutAdvice(reason))),
    ),
  );

/** @param {Question} question @returns {Promise<Child>} */
async function answer(question) {
  const subject = subjectNamed(question.who);
  const { decision, reason, parts, parts_omitted: omitted } = await decide(subject, question);
  const tokens = subject.actor ? await tokensOf(subject.actor, question) : [];
  const isLess = tokens.some((own) => own.decision && ![decision, "allow"].includes(own.decision));
  return [
    isLess
      ? verdict("ask", "Its token gets less than the policy gives", subject, reason)
      : verdict(decision, VERDICTS[decision], subject, reason),
    subject.actor && actorCaveat(tokens, question),
    parts.map(partCard),
    omitted > 0 && h("small", "", `${count(omitted, "more part")} not shown.`),
    parts.some(({ action }) => action === "read" || action === "write") && fileCaveat(),
  ];
}

const invitation = () =>
  h(
    "div",
    "card",
    empty(
      "tester",
      "Ask before an agent does",
      "Name an actor to ask the policy, or a token to ask its whole chain. Nothing is run or recorded.",
    ),
  );

/**
 * Shows the answer to the latest question, and asks again whenever anything may have changed it.
 * @param {AbortSignal} signal
 */
function liveAnswer(signal) {
  const element = h("div", "stack", invitation());
  /** @type {Question | null} */
  let asked = null;
  /** @type {string | null} an answer that stays the same keeps its focus and selection */
  let shown = null;

  const update = paced(async () => {
    const question = asked;
    if (!question || (!model.loaded && model.connected)) return;
    const drawn = h("div", "", await answer(question).catch(failure));
    if (question !== asked || drawn.textContent === shown) return;
    shown = drawn.textContent;
    fill(element, [...drawn.childNodes]);
  }, 500);

  watch("model", signal, update);
  return {
    element,
    /** @param {Question | null} question */
    ask(question) {
      [asked, shown] = [question, null];
      fill(element, question ? h("small", "", "Asking…") : invitation());
      update();
    },
  };
}

/** @param {string} typed */
function suggestions(typed) {
  const tokens = liveTokens()
    .filter(({ actor, id }) => actor.includes(typed) || id.startsWith(typed))
    .slice(0, SUGGESTIONS);
  return tokens.map(({ id, actor }) => h("option", { value: id }, `Token of ${actor}`));
}

/** @param {Route} route @param {AbortSignal} signal @returns {View} */
export function testerScreen({ query }, signal) {
  const tokens = h("datalist", { id: "tokens" });
  const actions = h(
    "datalist",
    { id: "actions" },
    [...EXAMPLES.keys()].map((value) => h("option", { value })),
  );
  const whose = h("span");
  const who = input({
    required: true,
    list: "tokens",
    placeholder: "worker-1",
    input: suggest,
    focus: suggest,
  });
  const action = input({ list: "actions", placeholder: "exec", input: hint });
  const resource = input({ class: "mono", required: true });
  const repo = input({ class: "mono" });
  const result = liveAnswer(signal);

  function suggest() {
    replaceTokensWithIds(who);
    fill(tokens, suggestions(who.value.trim()));
    hint();
  }

  function hint() {
    const token = model.tokens.get(who.value.trim());
    fill(whose, token ? `Token of ${token.actor}` : "Actor or token id");
    resource.placeholder = EXAMPLES.get(action.value || "exec") ?? "";
    repo.placeholder = token?.repo ?? "The token's own, or none";
  }

  /** @param {boolean} isAsked an answer is never left under another question */
  function settle(isAsked) {
    const question = {
      who: who.value.trim(),
      action: action.value.trim(),
      resource: resource.value,
      repo: repo.value.trim(),
    };
    remember(href("tester", question));
    result.ask(isAsked ? { ...question, action: question.action || "exec" } : null);
  }

  /** @param {SubmitEvent} event */
  function submit(event) {
    event.preventDefault();
    settle(true);
  }

  for (const [name, box] of Object.entries({ who, action, resource, repo }))
    box.value = query.get(name) ?? "";
  replaceTokensWithIds(who);
  watch("model", signal, hint);
  settle(Boolean(who.value && resource.value));
  const form = h(
    "form",
    { class: "card question", submit, input: () => settle(false) },
    field(whose, who),
    field("Action", action),
    field("Resource", resource),
    field("Repository, for rules that name one", repo),
    h("button", "button primary", "Test"),
    tokens,
    actions,
  );
  return {
    element: h(
      "div",
      "screen narrow",
      heading(
        "Would this be allowed?",
        "The decision that a request would get now, and the rule behind it.",
      ),
      form,
      result.element,
    ),
  };
}
