// How two policies differ, and how two changes to one are merged. Order decides nothing in a
// policy, so it is no difference. A rule that stands twice counts twice.

/** @typedef {{ mark: string, change?: "added" | "removed" } & ({ rule: Rule } | { set: string, members: string | string[] })} Entry */

/** @param {Policy} policy @returns {Entry[]} */
export const entriesOf = ({ sets, rules }) => [
  ...rules.map((rule, index) => ({ mark: String(index + 1), rule })),
  ...Object.entries(sets ?? {}).map(([set, members]) => ({ mark: "", set, members })),
];

/** @param {Rule} rule */
const ruleKey = (rule) =>
  JSON.stringify(
    Object.entries(rule)
      .map(([name, value]) => JSON.stringify([name, value].flat()))
      .sort(),
  );

/** @param {Entry} entry */
const entryKey = (entry) =>
  "rule" in entry ? ruleKey(entry.rule) : JSON.stringify([entry.set, entry.members].flat());

/**
 * Gives the items in order, each under a key that tells it from its duplicates.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => string} keyOf
 */
function numbered(items, keyOf) {
  /** @type {Map<string, number>} */
  const seen = new Map();
  return new Map(
    items.map((item) => {
      const key = keyOf(item);
      seen.set(key, (seen.get(key) ?? 0) + 1);
      return [`${seen.get(key)} ${key}`, item];
    }),
  );
}

/** @param {Policy} before @param {Policy} after */
export function differences(before, after) {
  const [old, fresh] = [before, after].map((policy) => numbered(entriesOf(policy), entryKey));
  /** @param {typeof old} own @param {typeof old} other @param {"added" | "removed"} change @returns {Entry[]} */
  const only = (own, other, change) =>
    [...own]
      .filter(([key]) => !other.has(key))
      .map(([, entry]) => ({ ...entry, change, mark: change === "added" ? "+" : "−" }));
  return [...only(old, fresh, "removed"), ...only(fresh, old, "added")];
}

/**
 * Gives their list, less what mine took out of the base, and with what mine added, each after the
 * item that it followed. `clashes` are the items that both took out, and `added` those that
 * each put in.
 * @template Item
 * @param {Item[][]} lists the base, mine and theirs
 * @param {(item: Item) => string} keyOf
 */
function mergeLists(lists, keyOf) {
  const [base, mine, theirs] = lists.map((items) => numbered(items, keyOf));
  /** @type {Item[]} */
  const first = [];
  /** @type {Map<string, Item[]>} */
  const followers = new Map();
  let place = first;
  for (const [key, item] of mine) {
    if (theirs.has(key)) followers.set(key, (place = []));
    else if (!base.has(key)) place.push(item);
  }
  const rest = [...theirs]
    .filter(([key]) => mine.has(key) || !base.has(key))
    .flatMap(([key, item]) => [item, ...(followers.get(key) ?? [])]);
  const clashes = [...base].filter(([key]) => !mine.has(key) && !theirs.has(key));
  const added = [mine, theirs].map((items) =>
    [...items].filter(([key]) => !base.has(key)).map(([, item]) => item),
  );
  return { merged: [...first, ...rest], clashes: clashes.map(([, item]) => item), added };
}

/**
 * Gives the new form of `rule` among `rules`, if that differs only in some of its resources.
 * @param {Rule} rule
 * @param {Rule[]} rules
 */
function amended(rule, rules) {
  const resources = new Set([rule.resource].flat());
  const forms = rules.filter(
    (other) =>
      [other.resource].flat().some((resource) => resources.has(resource)) &&
      ruleKey({ ...other, resource: rule.resource }) === ruleKey(rule),
  );
  return forms.length === 1 ? forms[0] : undefined;
}

/**
 * Merges the rules, and then the resources of each that both have amended.
 * @param {Rule[][]} lists the base, mine and theirs
 */
function mergeRules(lists) {
  const { merged, clashes, added } = mergeLists(lists, ruleKey);
  /** @type {Map<string, Rule[]>} what takes the place of the rule with that key */
  const heirs = new Map();
  const unsettled = clashes.filter((rule) => {
    const [mine, theirs] = added.map((rules) => amended(rule, rules));
    if (!mine || !theirs || heirs.has(ruleKey(mine)) || heirs.has(ruleKey(theirs))) return true;
    const all = [rule, mine, theirs].map(({ resource }) => [resource].flat());
    const resource = mergeLists(all, String).merged;
    heirs.set(ruleKey(mine), []);
    heirs.set(ruleKey(theirs), resource.length > 0 ? [{ ...rule, resource }] : []);
    return false;
  });
  return {
    merged: merged.flatMap((rule) => heirs.get(ruleKey(rule)) ?? [rule]),
    clashes: unsettled,
  };
}

/**
 * Gives a policy with both changes. `clashes` are the base's rules that both changed or removed in
 * ways that cannot be joined, so that any new form of either is there, and the sets that one
 * changed and the other removed.
 * @param {Policy} base
 * @param {Policy} mine
 * @param {Policy} theirs
 */
export function merge(base, mine, theirs) {
  const all = [base, mine, theirs];
  const rules = mergeRules(all.map((policy) => policy.rules));
  /** @type {Entry[]} */
  const clashes = rules.clashes.map((rule) => ({ mark: "", rule }));
  const allSets = all.map((policy) => new Map(Object.entries(policy.sets ?? {})));
  /** @type {Map<string, string[]>} */
  const sets = new Map();
  for (const set of new Set([...allSets[2].keys(), ...allSets[1].keys()])) {
    const lists = allSets.map((each) => [each.get(set) ?? []].flat());
    const isRemoved = allSets[0].has(set) && !allSets.every((each) => each.has(set));
    const survivor = lists[allSets[1].has(set) ? 1 : 2];
    if (!isRemoved) sets.set(set, mergeLists(lists, String).merged);
    else if (JSON.stringify(survivor) !== JSON.stringify(lists[0])) {
      sets.set(set, survivor);
      clashes.push({ mark: "", set, members: lists[0] });
    }
  }
  return { policy: { sets: Object.fromEntries(sets), rules: rules.merged }, clashes };
}
