/** Calls `writ`, which knows the server, the credentials and the repository. */
import { type ChildProcess, spawn as spawnProcess, type SpawnOptions } from "node:child_process";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";

import { WritError } from "./errors.js";

/** With no token, `writ` chooses the credential as it does in a shell. */
export function spawn(
  [program, ...words]: [string, ...string[]],
  token: string | undefined,
  options: SpawnOptions,
): ChildProcess {
  const env = { ...process.env, ...options.env };
  if (token !== undefined) env.WRIT_TOKEN = token;
  return spawnProcess(program, words, { ...options, env });
}

/** The status, or null after a signal. */
export function statusOf(child: ChildProcess): Promise<number | null> {
  return new Promise((resolve, reject) => {
    child.once("exit", resolve).on("error", (problem) => {
      if (child.pid !== undefined) return; // it was aborted, and will exit
      reject(new WritError("system", `cannot start ${child.spawnfile}: ${problem.message}`));
    });
  });
}

/** What a verb prints with --json. Its warnings go on to our standard error. */
export async function replyOf<Reply>(child: ChildProcess): Promise<Reply> {
  const [status, printed, errors] = await Promise.all([
    statusOf(child),
    text(child.stdout as Readable),
    text(child.stderr as Readable),
  ]);
  const reply = JSON.parse(printed || "{}");
  if (status !== 0) {
    const message = reply.message || errors.trim() || "writ was interrupted";
    throw new WritError(reply.error ?? "system", message);
  }
  if (errors) process.stderr.write(errors);
  return reply;
}

export function call<Reply>(
  token: string | undefined,
  verb: string,
  ...words: string[]
): Promise<Reply> {
  return replyOf(
    spawn(["writ", ...verb.split(" "), "--json", ...words], token, {
      stdio: ["ignore", "pipe", "pipe"],
    }),
  );
}
