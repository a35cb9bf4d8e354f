// A box for a long text, with line numbers. Only those in view are drawn.
import { h } from "../kit/dom.js";

/** As in the style sheet. */
const LINE_PX = 20;

/** @param {string} text */
function countLines(text) {
  let lines = 1;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) lines++;
  return lines;
}

/** @param {string} label @param {() => void} typed */
export function codeArea(label, typed) {
  const numbers = h("pre", { class: "numbers", "aria-hidden": true });
  const area = h("textarea", {
    "aria-label": label,
    wrap: "off",
    spellcheck: "false",
    autocapitalize: "off",
    input: typed,
    scroll: number,
  });
  let lines = 1;

  function number() {
    const above = Math.floor(area.scrollTop / LINE_PX);
    const length = Math.min(lines - above, Math.ceil(screen.height / LINE_PX));
    const text = Array.from({ length }, (_, index) =>
      String(above + index + 1).padStart(String(lines).length),
    ).join("\n");
    if (numbers.textContent !== text) numbers.textContent = text;
    numbers.style.setProperty("--shift", `${area.scrollTop % LINE_PX}px`);
  }

  function recount() {
    const before = lines;
    lines = countLines(area.value);
    if (lines !== before) number();
  }

  area.addEventListener("input", recount);
  return {
    area,
    element: h("div", "card code", h("div", "gutter", numbers), area),
    /** @param {string} text takes the place of what is there, and the caret stays */
    replace(text) {
      const { selectionStart, scrollTop } = area;
      area.value = text;
      area.setSelectionRange(selectionStart, selectionStart);
      area.scrollTop = scrollTop;
      recount();
    },
    /** @param {number} line @param {number} column both from 1 */
    moveCaret(line, column) {
      const above = area.value.split("\n", line - 1);
      const start = above.reduce((length, text) => length + text.length + 1, 0) + column - 1;
      area.focus();
      area.setSelectionRange(start, start + 1);
      area.scrollTop = (line - 1) * LINE_PX - area.clientHeight / 2;
    },
  };
}
