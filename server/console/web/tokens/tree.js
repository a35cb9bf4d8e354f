// The delegation tree as a flat list of the rows that are in view.
import { isOperator, model } from "../data/model.js";
import { isCommand } from "./runs.js";

/** @param {(token: Token) => boolean} matches keeps the token and its ancestors */
function group(matches) {
  const tokens = [...model.tokens.values()];
  /** @type {Map<string, { children: Token[], below: number, runsBelow: number }>} */
  const nodes = new Map(
    ["", ...model.tokens.keys()].map((id) => [id, { children: [], below: 0, runsBelow: 0 }]),
  );
  for (const token of tokens.reverse()) {
    const own = nodes.get(token.id);
    const parent = nodes.get(token.parent ?? "") ?? nodes.get("");
    if (!own || !parent || (own.children.length === 0 && !matches(token))) continue;
    own.children.reverse();
    parent.children.push(token);
    parent.below += own.below + 1;
    parent.runsBelow +=
      own.runsBelow + (model.runsByToken.get(token.id)?.filter(isCommand).length ?? 0);
  }
  return nodes;
}

/**
 * Oldest first, with people's tokens after the agents'.
 * @param {(token: Token) => boolean} matches
 * @param {(token: Token) => boolean} isExpanded
 */
export function treeRows(matches, isExpanded) {
  const nodes = group(matches);
  /** @type {TreeRow[]} */
  const rows = [];

  /** @param {Token[]} siblings @param {number} depth */
  function add(siblings, depth) {
    siblings.forEach((token, index) => {
      const { children = [], below = 0, runsBelow = 0 } = nodes.get(token.id) ?? {};
      const expanded = children.length > 0 ? isExpanded(token) : undefined;
      rows.push({
        token,
        depth,
        position: index + 1,
        siblings: siblings.length,
        expanded,
        below,
        runsBelow,
      });
      if (expanded) add(children, depth + 1);
    });
  }

  const roots = nodes.get("")?.children.reverse() ?? [];
  add(
    roots.sort((one, other) => Number(isOperator(one)) - Number(isOperator(other))),
    0,
  );
  return rows;
}
