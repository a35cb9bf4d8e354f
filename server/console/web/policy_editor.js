// Editing the policy. The server validates each draft.
import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { paced } from "./pace.js";
import { confirmPolicy } from "./policy_review.js";
import { policyText } from "./policy_text.js";
import { differences } from "./rules.js";
import { count } from "./text.js";
import { button, failure, lines, notice } from "./widgets.js";

const SHOWN_FINDINGS = 20;

/** @type {{ text: string, version: number } | null} outlasts a visit to another screen */
let draft = null;

addEventListener("beforeunload", (event) => draft && event.preventDefault());

/** @param {string} text @param {() => void} changed */
function codeArea(text, changed) {
  const numbers = h("pre", { class: "numbers", "aria-hidden": true });
  const area = h("textarea", {
    "aria-label": "The policy, as JSON",
    wrap: "off",
    spellcheck: "false",
    autocapitalize: "off",
    input: changed,
  });
  area.addEventListener("scroll", () => (numbers.scrollTop = area.scrollTop));
  const number = () =>
    (numbers.textContent = area.value
      .split("\n")
      .map((_, index) => index + 1)
      .join("\n"));
  area.addEventListener("input", number);
  area.value = text;
  number();
  return { area, element: h("div", "card code", numbers, area) };
}

/** @param {HTMLTextAreaElement} area @param {number} line @param {number} column both from 1 */
function moveCaret(area, line, column) {
  const start =
    area.value.split("\n", line - 1).reduce((length, text) => length + text.length + 1, 0) +
    column -
    1;
  area.focus();
  area.setSelectionRange(start, start + 1);
  area.scrollTop =
    (line - 1) * parseFloat(getComputedStyle(area).lineHeight) - area.clientHeight / 2;
}

/** @param {string} message @param {HTMLTextAreaElement} area */
function fault(message, area) {
  const [, line, column] = (/line (\d+), column (\d+)/.exec(message) ?? []).map(Number);
  return notice(
    "deny",
    lines(message.replace(/^the policy: /, "")),
    line > 0 && button(`Go to line ${line}`, () => moveCaret(area, line, column)),
  );
}

/** @param {LivePolicy} current @returns {Child} */
export function policyEditor(current) {
  const original = policyText(current);
  const verdict = h("div", { class: "stack", role: "status" });
  const review = button(
    "Review and apply…",
    () => valid && confirmPolicy(current, valid, "", () => (draft = null)),
    "primary",
  );
  const discard = button("Discard changes", () => {
    draft = null;
    fill(element, policyEditor(current));
  });
  const { area, element: code } = codeArea(draft?.text ?? original, changed);
  /** @type {Policy | null} */
  let valid = null;

  /** @param {Validation} validation */
  function show(validation) {
    area.ariaInvalid = String(!validation.valid);
    if (!validation.valid) return fault(validation.message, area);
    const changes = differences(current, validation.policy).length;
    valid = validation.policy;
    review.disabled = changes === 0;
    return [
      notice(
        "allow",
        changes > 0
          ? `Valid, with ${count(changes, "difference")} from version ${current.version}.`
          : `Valid, and the same as version ${current.version}.`,
      ),
      !validation.complete &&
        h(
          "small",
          "",
          "It is too large to compare every rule here. writ policy lint goes further.",
        ),
      [...validation.findings, ...validation.warnings]
        .slice(0, SHOWN_FINDINGS)
        .map(({ rule, message }) => notice("ask", `Rule ${rule}: ${message}`)),
    ];
  }

  const validate = paced(async () => {
    const text = area.value;
    try {
      /** @type {Validation} */
      const validation = await post("policy/validate", { text });
      if (text === area.value) fill(verdict, show(validation));
    } catch (error) {
      fill(verdict, failure(error));
    }
  }, 400);

  function changed() {
    draft =
      area.value === original
        ? null
        : { text: area.value, version: draft?.version ?? current.version };
    valid = null;
    review.disabled = true;
    discard.disabled = !draft;
    validate();
  }

  changed();
  const overtaken =
    draft &&
    draft.version !== current.version &&
    notice(
      "ask",
      `Your draft began from version ${draft.version}, and someone has since applied version ${current.version}. The review shows what of theirs it would undo.`,
    );
  const example = h(
    "small",
    "",
    "A rule looks like ",
    h("code", "", '{"effect": "ask", "actor": "*", "action": "exec", "resource": "git push *"}'),
  );
  const element = h(
    "div",
    "",
    h(
      "div",
      "editor",
      code,
      h("div", "stack", overtaken, verdict, h("div", "actions", review, discard), example),
    ),
  );
  return element;
}
