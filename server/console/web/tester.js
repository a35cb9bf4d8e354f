// The Tester screen: would this be allowed, and which rule says so?
import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { liveTokens, model, watch } from "./model.js";
import { href, remember } from "./router.js";
import { count, withoutAdvice } from "./text.js";
import { badge, empty, failure, field, heading, input, lines } from "./widgets.js";

const SUGGESTIONS = 40;
const TOKEN_ID = /^[0-9a-f]{24}$/;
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
    secret: "github",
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

/** @param {Decision} outcome @param {boolean} forToken */
const explanation = ({ decision, reason, parts, parts_omitted: omitted }, forToken) => [
  h(
    "div",
    { class: `verdict ${decision}`, role: "status" },
    icon(decision),
    h("div", "", h("h2", "", VERDICTS[decision]), h("p", "", lines(withoutAdvice(reason)))),
  ),
  !forToken &&
    h(
      "small",
      "",
      "That is the policy's answer for this actor. Its token and its ancestors may allow less.",
    ),
  parts.map(partCard),
  omitted > 0 && h("small", "", `${count(omitted, "more part")} not shown.`),
];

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
  const result = h(
    "div",
    "stack",
    h(
      "div",
      "card",
      empty(
        "tester",
        "Ask before an agent does",
        "Name an actor to ask the policy alone, or a token to ask its whole chain. Nothing is run or recorded.",
      ),
    ),
  );
  let generation = 0;

  function suggest() {
    fill(tokens, suggestions(who.value.trim()));
    hint();
  }

  function hint() {
    const token = model.tokens.get(who.value.trim());
    fill(whose, token ? `Token of ${token.actor}` : "Actor or token id");
    resource.placeholder = EXAMPLES.get(action.value || "exec") ?? "";
  }

  async function test() {
    const mine = ++generation;
    const name = who.value.trim();
    const question = { action: action.value.trim() || "exec", resource: resource.value };
    remember(href("tester", { who: name, ...question }));
    const forToken = TOKEN_ID.test(name);
    /** @type {Promise<Decision>} */
    const asked = post("policy/test", {
      [forToken ? "token" : "actor"]: name,
      ...question,
      explain: true,
    });
    const answer = await asked.then((outcome) => explanation(outcome, forToken), failure);
    if (mine === generation) fill(result, answer);
  }

  /** @param {SubmitEvent} event */
  function submit(event) {
    event.preventDefault();
    test();
  }

  for (const [name, box] of Object.entries({ who, action, resource }))
    box.value = query.get(name) ?? "";
  watch("model", signal, hint);
  watch(
    "policy",
    signal,
    () => (generation > 0 || query.has("resource")) && who.value && resource.value && test(),
  );
  const form = h(
    "form",
    { class: "card question", submit },
    field(whose, who),
    field("Action", action),
    field("Resource", resource),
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
      result,
    ),
  };
}
