// What is around every screen: the navigation, the session, and the keys that work everywhere.
import { approvalsScreen } from "./approvals/approvals.js";
import { auditScreen } from "./audit/audit.js";
import { signOut } from "./data/api.js";
import { model, watch } from "./data/model.js";
import { currentRoute, go, href } from "./data/router.js";
import { may, session } from "./data/session.js";
import { fill, fillKeyed, h } from "./kit/dom.js";
import { icon } from "./kit/icons.js";
import { figure } from "./kit/text.js";
import { countdown, moment } from "./kit/time.js";
import { report, toasts } from "./kit/toast.js";
import { empty, heading, iconButton, lines, notice } from "./kit/widgets.js";
import { policyScreen } from "./policy/policy.js";
import { testerScreen } from "./tester/tester.js";
import { switchTheme } from "./theme.js";
import { tokensScreen } from "./tokens/tokens.js";

/** @type {{ name: import("./kit/icons.js").IconName, title: string, area: string, build: (route: Route, signal: AbortSignal) => View }[]} */
const SCREENS = [
  { name: "tokens", title: "Tokens", area: "tokens", build: tokensScreen },
  { name: "approvals", title: "Approvals", area: "approvals", build: approvalsScreen },
  { name: "audit", title: "Audit log", area: "audit", build: auditScreen },
  { name: "policy", title: "Policy", area: "policy", build: policyScreen },
  { name: "tester", title: "Tester", area: "check", build: testerScreen },
];

const currentScreen = () =>
  SCREENS.find(({ name }) => name === currentRoute().screen) ??
  SCREENS.find(({ area }) => may(area)) ??
  SCREENS[0];

/** @param {(typeof SCREENS)[number]} screen @returns {View} */
const locked = ({ title, area }) => ({
  element: h(
    "div",
    "screen",
    heading(title, ""),
    empty(
      "deny",
      `This needs admin:${area}`,
      "The token that asked for your sign-in link does not have it.",
    ),
  ),
});

/** @param {HTMLElement} main gives a function that shows the current route in it */
function stage(main) {
  /** @type {{ name: string, view: View, life: AbortController } | undefined} */
  let shown;
  return () => {
    const screen = currentScreen();
    if (shown?.name === screen.name && shown.view.follow) {
      shown.view.follow(currentRoute());
      return;
    }
    shown?.life.abort();
    const life = new AbortController();
    const view = may(screen.area) ? screen.build(currentRoute(), life.signal) : locked(screen);
    shown = { name: screen.name, view, life };
    fill(main, view.element).scrollTo(0, 0);
    main.focus();
  };
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  const typing =
    event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const screen = SCREENS[Number(event.key) - 1];
  const search = document.querySelector("input[type=search]");
  if (screen) go(href(screen.name));
  else if (event.key === "/" && search instanceof HTMLElement) search.focus();
  else return;
  event.preventDefault();
}

const offlineNotice = () =>
  notice(
    "deny",
    model.trouble
      ? ["What you see is out of date. The server says: ", lines(model.trouble)]
      : [
          `The server does not answer, so what you see is as of ${moment(model.heardAt)}. If it has stopped, run `,
          h("code", "", "writ console"),
          " again.",
        ],
  );

const account = () =>
  h(
    "footer",
    "account",
    h(
      "div",
      "who",
      h("strong", "", session.actor),
      h("small", "", countdown(session.expires_at), " left"),
    ),
    iconButton("theme", "Switch between light and dark", switchTheme),
    iconButton("leave", "Sign out", () => report(signOut())),
  );

export function shell() {
  const waiting = h("span", "count");
  const links = SCREENS.map(({ name, title }, index) =>
    h(
      "a",
      { href: href(name), "aria-keyshortcuts": index + 1 },
      icon(name),
      h("span", "", title),
      name === "approvals" && waiting,
    ),
  );
  const status = h("span", "status");
  const offline = h("div", { class: "offline", role: "alert" });
  const main = h("main", { tabindex: -1 });
  const show = stage(main);

  function draw() {
    const screen = currentScreen();
    const asks = model.pending.length;
    links.forEach((link, index) => (link.ariaCurrent = SCREENS[index] === screen ? "page" : null));
    fill(waiting, asks > 0 && figure(asks));
    fill(
      status,
      h("span", model.connected ? "dot allow" : "dot deny"),
      model.connected ? "Live" : "Offline",
    );
    offline.hidden = model.connected;
    fillKeyed(offline, model.connected ? [] : [model.trouble], offlineNotice);
    main.classList.toggle("stale", !model.connected);
    const news = model.connected ? asks : "Offline";
    document.title = `${news ? `(${news}) ` : ""}${screen.title} · Writ`;
  }

  addEventListener("keydown", shortcut);
  addEventListener("hashchange", show);
  addEventListener("hashchange", draw);
  watch("model", undefined, draw);
  show();
  const brand = h(
    "header",
    "brand",
    h("img", { src: "logo.svg", alt: "", width: 26, height: 26 }),
    h("strong", "", "Writ"),
    status,
  );
  return h(
    "div",
    "shell",
    brand,
    h("nav", { "aria-label": "Screens" }, links),
    account(),
    h("div", "stage", offline, main),
    toasts,
  );
}
