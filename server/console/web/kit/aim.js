// A click acts once, and on what it was aimed at.

/** For this long after a row's button has come to its place, a click was meant for another. */
const SETTLE_MS = 600;

/** @type {WeakMap<Element, number>} */
const holds = new WeakMap();

/** @param {Element} control */
export const isHeld = (control) => control.ariaDisabled === "true";

/**
 * The control takes no click until `until` settles. Unlike a disabled one, it keeps the focus.
 * @param {Element} control
 * @param {unknown} until
 */
export async function hold(control, until) {
  const change = (/** @type {number} */ by) => {
    holds.set(control, (holds.get(control) ?? 0) + by);
    control.ariaDisabled = holds.get(control) ? "true" : null;
  };
  change(1);
  try {
    await until;
  } finally {
    change(-1);
  }
}

/** @param {Element | null} element @returns {number} whatever has been scrolled */
const topOf = (element) =>
  element instanceof HTMLElement ? element.offsetTop + topOf(element.offsetParent) : 0;

/** @type {WeakMap<Element, number>} */
const places = new WeakMap();

function holdMoved() {
  const moved = [...document.querySelectorAll(".aimed")].filter((control) => {
    const before = places.get(control);
    return before !== places.set(control, topOf(control)).get(control);
  });
  if (moved.length === 0) return;
  const settled = new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
  for (const control of moved) hold(control, settled);
}

/** @param {Event} event */
function swallow(event) {
  event.preventDefault();
  event.stopPropagation();
}

/** A second click, or a key that is held down, would reach whatever the first had put there. */
export function guardAim() {
  addEventListener("click", (event) => event.detail > 1 && swallow(event), true);
  addEventListener(
    "keydown",
    (event) =>
      event.repeat &&
      event.key === "Enter" &&
      !(event.target instanceof HTMLTextAreaElement) &&
      swallow(event),
    true,
  );
  new MutationObserver(holdMoved).observe(document.body, {
    subtree: true,
    childList: true,
    attributeFilter: ["hidden"],
  });
}
