// The policy's versions, and what each one changed.
import { get } from "./api.js";
import { h } from "./dom.js";
import { confirmPolicy } from "./policy_review.js";
import { href } from "./router.js";
import { changesTable, differences } from "./rules.js";
import { timestamp } from "./time.js";
import { report } from "./toast.js";
import { badge, button } from "./widgets.js";

const PAGE = 50;

/** @param {number} version @returns {Promise<Policy>} */
const fetchVersion = async (version) =>
  version > 0 ? get(`policy/versions/${version}`) : { rules: [] };

/** @param {number} newest @param {number} chosen */
async function versionList(newest, chosen) {
  const rows = h("ol");
  const older = button("Show older versions", () => report(load()), "quiet");
  /** @type {number | null} */
  let after = null;

  /** @param {PolicyVersion} entry */
  const row = ({ version, at, actor, note }) =>
    h(
      "li",
      "",
      h(
        "a",
        { href: href(`policy/history/${version}`), "aria-current": version === chosen },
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

  async function load() {
    /** @type {{ versions: PolicyVersion[], next: number | null }} */
    const page = await get("policy/versions", { limit: PAGE, after });
    rows.append(...page.versions.map(row));
    after = page.next;
    older.hidden = !after;
  }

  await load();
  return h("section", "card versions", rows, older);
}

/** @param {LivePolicy} current @param {Route} route */
export async function policyHistory(current, route) {
  const chosen = Number(route.path[1]) || current.version;
  const [versions, before, after] = await Promise.all([
    versionList(current.version, chosen),
    fetchVersion(chosen - 1),
    fetchVersion(chosen),
  ]);
  const restore =
    chosen !== current.version &&
    button("Restore this version…", () =>
      confirmPolicy(current, after, `Restore version ${chosen}`),
    );
  const changes = h(
    "section",
    "card",
    h("header", "toolbar spread", h("h2", "", `What version ${chosen} changed`), restore),
    changesTable(differences(before, after)),
  );
  return h("div", "history", versions, changes);
}
