// Editing the policy. The server validates each draft, and nothing but the user changes one.
import { post } from "../data/api.js";
import { watch } from "../data/model.js";
import { href } from "../data/router.js";
import { fill, h } from "../kit/dom.js";
import { paced } from "../kit/pace.js";
import { count } from "../kit/text.js";
import { button, failure, lines, listing, notice } from "../kit/widgets.js";
import { codeArea } from "./code_area.js";
import { differences, merge } from "./policy_compare.js";
import { keepDraft, loadDraft } from "./policy_draft.js";
import { confirmPolicy } from "./policy_review.js";
import { policyText } from "./policy_text.js";
import { rulesTable } from "./rules.js";

const TYPING_PAUSE_MS = 250;

/** @typedef {import("./policy_draft.js").Draft} Draft */

/** @param {string} message @param {(line: number, column: number) => void} moveCaret */
function fault(message, moveCaret) {
  const [, line, column] = (/line (\d+), column (\d+)/.exec(message) ?? []).map(Number);
  return notice(
    "deny",
    lines(message.replace(/^the policy: /, "")),
    line > 0 && button(`Go to line ${line}`, () => moveCaret(line, column)),
  );
}

/** @param {LivePolicy} base @param {Policy} policy */
function comparison(base, policy) {
  const changes = differences(base, policy).length;
  if (changes > 0) return `with ${count(changes, "difference")} from version ${base.version}`;
  const isSame = policyText(base) === policyText(policy);
  return `and the same as version ${base.version}${isSame ? "" : " in another order or form"}`;
}

/** @param {Validation & { valid: true }} validation @param {LivePolicy} base */
function approval({ policy, complete, findings, warnings }, base) {
  const remarks = [...findings, ...warnings];
  return [
    notice("allow", `Valid, ${comparison(base, policy)}.`),
    !complete &&
      h("small", "", "It is too large to compare every rule here. writ policy lint goes further."),
    remarks.length > 0 &&
      notice(
        "ask",
        listing(remarks, ({ rule, message }) => `Rule ${rule}: ${message}`),
      ),
  ];
}

/** @param {number} base @param {number} current */
const overtaken = (base, current) =>
  notice(
    "ask",
    `Your draft began from version ${base}, and someone has since applied version ${current}. `,
    h("a", { href: href(`policy/history/${current}`, { from: base }) }, "See what changed"),
    ". Merge it, so that their change stays.",
  );

/** @param {import("./policy_compare.js").Entry[]} clashes @param {number} version */
const merged = (clashes, version) =>
  clashes.length === 0
    ? notice("allow", `Merged with version ${version}. Nothing is applied yet.`)
    : [
        notice(
          "ask",
          `Merged, but you and version ${version} both changed or removed these. The draft has each new form, so remove any that should not stand.`,
        ),
        h("div", "card", rulesTable(clashes, false)),
      ];

const example = () =>
  h(
    "small",
    "",
    "A rule looks like ",
    h("code", "", '{"effect": "ask", "actor": "*", "action": "exec", "resource": "git push *"}'),
  );

/** @type {{ draft: Draft, label: string } | null} what a discard or a merge took the place of */
let replaced = null;

/** @param {LivePolicy} current @param {Route} _route @param {AbortSignal} signal @returns {PolicyTab} */
export function policyEditor(current, _route, signal) {
  let original = policyText(current);
  let draft = loadDraft();
  /** @type {Policy | null} what the text says, once the server has found it valid */
  let valid = null;
  let unanswered = false;
  let timer = 0;

  const { area, ...code } = codeArea("The policy, as JSON", typed);
  const news = h("div", "stack");
  const verdict = h("div", { class: "stack verdicts", role: "status" });
  const review = button("Review and apply…", openReview, "primary");
  const combine = button("Merge", mergeDraft, "primary");
  const discard = button("Discard changes", () => replace(null, "Undo the discard"));
  const undo = button("", () => replace(replaced?.draft ?? null, ""));

  const isOvertaken = () => draft !== null && policyText(draft.base) !== original;

  const validate = paced(async () => {
    const text = area.value;
    /** @type {Validation | Error} */
    const answer = await post("policy/validate", { text }).catch((error) => error);
    if (text !== area.value) return;
    unanswered = answer instanceof Error;
    verdict.ariaBusy = null;
    if (answer instanceof Error) fill(verdict, failure(answer));
    else showValidation(answer);
  }, 0);

  /** @param {Validation} validation */
  function showValidation(validation) {
    valid = validation.valid ? validation.policy : null;
    area.ariaInvalid = String(!valid);
    review.disabled = !valid || !draft || policyText(valid) === original;
    combine.disabled = !valid;
    fill(
      verdict,
      validation.valid
        ? approval(validation, draft?.base ?? current)
        : fault(validation.message, code.moveCaret),
    );
  }

  function changed() {
    keepDraft(draft);
    valid = null;
    verdict.ariaBusy = "true";
    review.disabled = combine.disabled = true;
    discard.disabled = !draft;
    clearTimeout(timer);
    timer = setTimeout(validate, TYPING_PAUSE_MS);
  }

  function typed() {
    const text = area.value;
    const wasOvertaken = review.hidden;
    draft = text === original ? null : { base: current, note: "", ...draft, text };
    if (!draft && wasOvertaken) redraw();
    else changed();
  }

  /** For a new draft or a new version. It leaves a text that is right already alone. */
  function redraw() {
    if (area.value !== (draft?.text ?? original)) code.replace(draft?.text ?? original);
    review.hidden = isOvertaken();
    combine.hidden = !review.hidden;
    fill(combine, `Merge with version ${current.version}`);
    fill(undo, replaced?.label).hidden = !replaced;
    fill(news, draft && review.hidden && overtaken(draft.base.version, current.version));
    changed();
  }

  /** @param {Draft | null} next @param {string} label of the button that undoes it; "" for that button */
  function replace(next, label) {
    replaced = draft && { draft, label: label || "Bring the other draft back" };
    draft = next;
    redraw();
    area.focus();
  }

  function mergeDraft() {
    if (!draft || !valid) return;
    const { policy, clashes } = merge(draft.base, valid, current);
    const text = policyText(policy);
    replace(text === original ? null : { ...draft, text, base: current }, "Undo the merge");
    fill(news, merged(clashes, current.version));
  }

  function openReview() {
    if (!draft || !valid) return;
    confirmPolicy(current, valid, {
      note: draft.note,
      noted: (note) => keepDraft((draft &&= { ...draft, note })),
      applied: () => keepDraft((draft = replaced = null)),
    });
  }

  redraw();
  watch("model", signal, () => unanswered && validate());
  const actions = h("div", "actions", review, combine, discard, undo);
  return {
    element: h("div", "editor", code.element, h("div", "stack", actions, news, verdict, example())),
    update(policy) {
      [current, original] = [policy, policyText(policy)];
      if (draft?.text === original) draft = null;
      redraw();
    },
  };
}
