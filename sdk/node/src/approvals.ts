/** Passes the asks that a token may approve to a callback. */
import { setTimeout as sleep } from "node:timers/promises";

import type { Client } from "./client.js";
import { DEAD_TOKEN, hasCode } from "./errors.js";

const RETRY_MS = 1000;
const REASON_MAX_CHARACTERS = 250;

/** The API's approval object. The resource and the justification are the asker's own words. */
export interface Approval {
  id: string;
  sequence: number;
  state: string;
  actor: string;
  action: string;
  resource: string;
  right: string | null;
  justification: string | null;
  worktree: string | null;
  [member: string]: unknown;
}

export interface Answer {
  allow: boolean;
  reason?: string;
  scope?: "once" | "token" | "always";
}

export type Decider = (approval: Approval) => boolean | Answer | Promise<boolean | Answer>;

async function consult(decide: Decider, approval: Approval): Promise<Answer> {
  try {
    const answer = await decide(approval);
    return answer && typeof answer === "object" ? answer : { allow: answer };
  } catch (problem) {
    process.emitWarning(`the callback failed, so approval ${approval.id} is denied: ${problem}`);
    return { allow: false, reason: "the approver's callback failed" };
  }
}

function send(client: Client, { id }: Approval, answer: Answer): Promise<unknown> {
  const reason = answer.reason && [...answer.reason].slice(0, REASON_MAX_CHARACTERS).join("");
  return answer.allow === true
    ? client.request("POST", `/v1/approvals/${id}/approve`, { scope: answer.scope, reason })
    : client.request("POST", `/v1/approvals/${id}/deny`, { reason });
}

/** One at a time, since an ask may end while an earlier one is being answered. */
export async function watch(client: Client, decide: Decider, closed: AbortSignal): Promise<void> {
  let after = 0;
  while (!closed.aborted) {
    try {
      const path = `/v1/approvals?limit=1&wait=true&after=${after}`;
      for (const ask of (await client.request<{ approvals: Approval[] }>("GET", path)).approvals) {
        after = ask.sequence;
        if (ask.may_approve) await send(client, ask, await consult(decide, ask));
      }
    } catch (problem) {
      if (closed.aborted || hasCode(problem, ...DEAD_TOKEN)) break;
      process.emitWarning(`while answering approvals: ${problem}`);
      await sleep(RETRY_MS);
    }
  }
  await client.close();
}
