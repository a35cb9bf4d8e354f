// Signs in, and shows the console or the way to get in.
import { keepPlace } from "./data/api.js";
import { age } from "./data/model.js";
import { signIn } from "./data/session.js";
import { startSync } from "./data/sync.js";
import { guardAim } from "./kit/aim.js";
import { fill, h } from "./kit/dom.js";
import { tick } from "./kit/time.js";
import { failure, notice } from "./kit/widgets.js";
import { shell } from "./shell.js";
import { applyTheme } from "./theme.js";

const ENDINGS = new Map([
  ["#ended=left", "You have signed out."],
  ["#ended=expired", "Your session has expired."],
  ["#ended=revoked", "Your session was revoked."],
]);

/** @param {Child} news */
const door = (news) =>
  h(
    "main",
    "door",
    h("img", { src: "logo.svg", alt: "", width: 44, height: 44 }),
    h("h1", "", "Sign in to Writ"),
    news,
    h("p", "", "Run this in a terminal, and open the link that it prints."),
    h("pre", "command", "writ console"),
  );

async function start() {
  if (!(await signIn())) {
    const ending = ENDINGS.get(location.hash);
    fill(document.body, door(ending && notice("ask", ending)));
    return;
  }
  fill(document.body, shell());
  startSync();
  setInterval(() => {
    age();
    tick();
  }, 1000);
}

// A new link that is opened in this tab changes only the fragment.
addEventListener("hashchange", (event) => {
  if (!location.hash.startsWith("#code=")) return;
  event.stopImmediatePropagation();
  keepPlace(new URL(event.oldURL).hash);
  location.reload();
});
applyTheme();
guardAim();
start().catch((error) => fill(document.body, door(failure(error))));
