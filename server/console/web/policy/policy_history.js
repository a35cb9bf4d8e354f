// The policy's versions, and how any two differ.
import { get } from "../data/api.js";
import { href, remember } from "../data/router.js";
import { fill, fillKeyed, h } from "../kit/dom.js";
import { timestamp } from "../kit/time.js";
import { report } from "../kit/toast.js";
import { badge, button, failure, input } from "../kit/widgets.js";
import { differences } from "./policy_compare.js";
import { confirmPolicy } from "./policy_review.js";
import { changesTable } from "./rules.js";

const PAGE = 50;

/** @param {number} version @returns {Promise<Policy>} */
const fetchVersion = async (version) =>
  version > 0 ? get(`policy/versions/${version}`) : { rules: [] };

function versionList() {
  const rows = h("ol");
  const older = button("Show older versions", () => report(showOlder()), "quiet");
  /** @type {Map<number, PolicyVersion>} */
  const known = new Map();
  let [newest, chosen] = [0, 0];

  /** @param {PolicyVersion} entry */
  const row = ({ version, at, actor, note }) =>
    h(
      "li",
      "",
      h(
        "a",
        { href: href(`policy/history/${version}`), "data-version": version },
        h(
          "span",
          "spread",
          h("strong", "", `Version ${version}`),
          version === newest && badge("allow", "in force"),
        ),
        note && h("span", "", note),
        h("small", "", `${actor} · `, timestamp(at)),
      ),
    );

  /** Those from the newest down to the first that has not been fetched. */
  function listed() {
    const entries = [];
    for (let entry = known.get(newest); entry; entry = known.get(entry.version - 1))
      entries.push(entry);
    return entries;
  }

  function draw() {
    const entries = listed();
    fillKeyed(rows, entries, row, ({ version }) => `${version} ${version === newest}`);
    for (const link of rows.querySelectorAll("a"))
      link.ariaCurrent = String(Number(link.dataset.version) === chosen);
    older.hidden = entries.length === newest;
  }

  /** @param {number} after */
  async function load(after) {
    /** @type {{ versions: PolicyVersion[] }} */
    const { versions } = await get("policy/versions", { limit: PAGE, after });
    for (const entry of versions) known.set(entry.version, entry);
  }

  async function showOlder() {
    const shown = listed().length;
    await load(newest - shown + 1);
    draw();
    rows.querySelectorAll("a")[shown]?.focus();
  }

  older.hidden = true;
  return {
    element: h("section", "card versions", rows, older),
    /** @param {number} inForce @param {number} version */
    async show(inForce, version) {
      [newest, chosen] = [inForce, version];
      if (!known.has(newest)) await load(newest + 1);
      draw();
    },
  };
}

/** @param {LivePolicy} current @param {Route} route @returns {PolicyTab} */
export function policyHistory(current, route) {
  const versions = versionList();
  const title = h("h2");
  const changes = h("div");
  const other = input({ type: "number", min: 1, input: compare });
  const restore = button("", () => report(confirmRestore()));
  const chosen = () => Number(route.path[1]) || current.version;
  let generation = 0;

  async function confirmRestore() {
    const version = chosen();
    confirmPolicy(current, await fetchVersion(version), { note: `Restore version ${version}` });
  }

  async function draw() {
    const mine = ++generation;
    const to = chosen();
    const from = other.value ? Number(other.value) : to - 1;
    other.max = String(current.version);
    other.placeholder = to > 1 ? String(to - 1) : "";
    fill(restore, `Restore version ${to}…`).hidden = to >= current.version;
    fill(title, from === to - 1 ? `What version ${to} changed` : `From version ${from} to ${to}`);
    fill(changes);
    const drawn = other.validity.valid
      ? await Promise.all([fetchVersion(from), fetchVersion(to)]).then(
          ([before, after]) => changesTable(differences(before, after)),
          failure,
        )
      : failure(`The versions are 1 to ${current.version}.`);
    if (mine === generation) fill(changes, drawn);
  }

  function compare() {
    route = { ...route, path: ["history", String(chosen())] };
    remember(href(`policy/history/${chosen()}`, { from: other.value }));
    draw();
  }

  function show() {
    report(versions.show(current.version, chosen()));
    draw();
  }

  /** @param {Route} next */
  function follow(next) {
    route = next;
    other.value = route.query.get("from") ?? "";
    show();
  }

  follow(route);
  const compared = h("label", "check", "Compare with version", other);
  const header = h("header", "toolbar spread", title, h("div", "actions", compared, restore));
  return {
    element: h("div", "history", versions.element, h("section", "card", header, changes)),
    follow,
    update(policy) {
      current = policy;
      show();
    },
  };
}
