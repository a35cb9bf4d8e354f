// A scrolling tree that draws only the rows in view, and takes the keys of a tree.
import { fillKeyed, h, styled } from "../kit/dom.js";
import { rowKey, treeRow } from "./tree_row.js";

const ROW_PX = 54;
const SPARE_ROWS = 6;
const PAGE_ROWS = 10;

/**
 * @param {{ open(token: Token): void, toggle(row: TreeRow): void, revoke(token: Token): void }} actions
 * @param {AbortSignal} signal
 */
export function treeView(actions, signal) {
  /** @type {TreeRow[]} */
  let rows = [];
  let activeId = "";
  let activeIndex = 0;
  let selectedId = "";
  let revealed = true;
  const sheet = styled(h("div", { class: "sheet", role: "none" }), { row: `${ROW_PX}px` });
  const element = h(
    "div",
    {
      class: "tree",
      role: "tree",
      tabindex: 0,
      "aria-label": "Delegation tree",
      scroll: draw,
      keydown,
      focus,
      click,
    },
    sheet,
  );
  const indexOf = (/** @type {string | null} */ id) =>
    rows.findIndex(({ token }) => token.id === id);

  function draw() {
    const first = Math.max(0, Math.floor(element.scrollTop / ROW_PX) - SPARE_ROWS);
    const inView = rows.slice(first, first + Math.ceil(innerHeight / ROW_PX) + 2 * SPARE_ROWS);
    styled(sheet, { rows: rows.length, first });
    fillKeyed(sheet, inView, treeRow, rowKey);
    element.removeAttribute("aria-activedescendant");
    inView.forEach(({ token }, index) => {
      const row = sheet.children[index];
      row.ariaSelected = String(token.id === selectedId);
      if (row.classList.toggle("active", token.id === activeId))
        element.setAttribute("aria-activedescendant", row.id);
    });
  }

  /** @param {number} wanted */
  function moveTo(wanted) {
    const index = Math.min(Math.max(wanted, 0), rows.length - 1);
    const top = index * ROW_PX;
    activeId = rows[index]?.token.id ?? "";
    activeIndex = index;
    element.scrollTop = Math.min(
      top,
      Math.max(element.scrollTop, top + ROW_PX - element.clientHeight),
    );
    draw();
  }

  /** The selected row may come later than its address, as after a reload. */
  function reveal() {
    if (revealed || indexOf(selectedId) < 0 || element.clientHeight === 0) return draw();
    revealed = true;
    return moveTo(indexOf(selectedId));
  }

  function focus() {
    if (element.matches(":focus-visible") && indexOf(activeId) < 0) moveTo(0);
  }

  /** @param {MouseEvent} event */
  function click({ target }) {
    if (!(target instanceof Element)) return;
    const row = rows[indexOf(target.closest(".row")?.getAttribute("data-id") ?? null)];
    if (!row) return;
    activeId = row.token.id;
    activeIndex = rows.indexOf(row);
    if (target.closest(".twist") && row.expanded !== undefined) actions.toggle(row);
    else actions.open(row.token);
  }

  /** @param {KeyboardEvent} event */
  function keydown(event) {
    const index = indexOf(activeId);
    const row = rows[index];
    /** @type {Record<string, (() => unknown) | undefined>} */
    const keys = {
      ArrowDown: () => moveTo(index + 1),
      ArrowUp: () => moveTo(index - 1),
      PageDown: () => moveTo(index + PAGE_ROWS),
      PageUp: () => moveTo(index - PAGE_ROWS),
      Home: () => moveTo(0),
      End: () => moveTo(rows.length),
      ArrowRight: () =>
        row.expanded === false ? actions.toggle(row) : row.expanded && moveTo(index + 1),
      ArrowLeft: () =>
        row.expanded ? actions.toggle(row) : row.depth > 0 && moveTo(indexOf(row.token.parent)),
      Enter: () => actions.open(row.token),
      Delete: () => row.token.state === "live" && actions.revoke(row.token),
    };
    if (!keys[event.key] || event.altKey) return;
    event.preventDefault();
    // The row that was aimed at has gone, so the key only shows where the next one would act.
    if (row) keys[event.key]?.();
    else moveTo(activeIndex);
  }

  const sizes = new ResizeObserver(reveal);
  sizes.observe(element);
  signal.addEventListener("abort", () => sizes.disconnect());
  return {
    element,
    /** @param {TreeRow[]} newer */
    show(newer) {
      rows = newer;
      element.hidden = rows.length === 0;
      styled(sheet, { rows: rows.length });
      reveal();
    },
    /** @param {string} id or "" for none */
    select(id) {
      // The row of a panel that closes is where the keys go on from.
      activeId = id || selectedId || activeId;
      selectedId = id;
      revealed = false;
      reveal();
    },
  };
}
