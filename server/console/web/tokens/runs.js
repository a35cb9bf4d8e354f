// Runs in words. A session's sandbox is a run too, and has no command.
import { h } from "../kit/dom.js";
import { commandLine, count } from "../kit/text.js";
import { badge } from "../kit/widgets.js";

const SHOWN_CHARACTERS = 200;

/** @param {Run} run */
export const isCommand = (run) => run.command.length > 0;

/** @param {Run} run */
export const commandOfRun = (run) =>
  isCommand(run) ? commandLine(run.command) : `session ${run.session}`;

/** @param {Run} run gives the start of its command, for one line */
export const runLabel = (run) =>
  h(isCommand(run) ? "code" : "span", "clip", commandOfRun(run).slice(0, SHOWN_CHARACTERS));

/** @param {Run} run one that was told to end is listed only while it has not said that it has */
export const runBadge = ({ state }) =>
  state !== "live" && badge("ask", state === "silent" ? "not answering" : "told to stop");

/** @param {Run[]} runs @param {number} others commands of which nothing more is known */
export function countRuns(runs, others = 0) {
  const sessions = runs.filter((run) => !isCommand(run)).length;
  const commands = runs.length - sessions + others;
  return [
    (commands || !sessions) && count(commands, "command"),
    sessions && count(sessions, "session"),
  ]
    .filter(Boolean)
    .join(" and ");
}
