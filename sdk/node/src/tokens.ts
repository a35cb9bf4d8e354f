/** Tokens: one that we were given, and one that we minted and look after. */
import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

import { type Approval, type Decider, watch } from "./approvals.js";
import { Client } from "./client.js";
import { DEAD_TOKEN, Denied, hasCode, WritError } from "./errors.js";
import { flagsOf, type MintOptions, type RunFlags, type StartOptions } from "./options.js";
import { call, replyOf, spawn } from "./program.js";
import { type Command, Run, Runner, Session } from "./runs.js";

const RENEWALS_PER_LIFE = 4;
// Waits are short, because the time that the machine sleeps does not count for them.
const SHORTEST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 30_000;
// It reads the end of its input when we die, so the token is revoked even after SIGKILL.
const REVOKER =
  'read -r _; exec writ token revoke --json --reason "its program is done with it" "$0"';

export interface Decision {
  allowed: boolean;
  decision: "allow" | "ask" | "deny";
  reason: string;
}

interface Reply extends Omit<Decision, "allowed"> {
  approval?: Approval | null;
}

interface Signed {
  id: string;
  actor: string;
  token: string;
  issued_at: number;
  expires_at: number;
}

type Block<Scope, Result> = (scope: Scope) => Result | Promise<Result>;

/** With a block, gives its result and then closes the scope. Without one, gives the scope. */
async function within<Scope extends { close(): Promise<void> }>(
  scope: Scope,
  block?: Block<Scope, unknown>,
): Promise<unknown> {
  if (!block) return scope;
  try {
    return await block(scope);
  } finally {
    await scope.close();
  }
}

/** A token that somebody else renews and revokes; by default, $WRIT_TOKEN. */
export class Token extends Runner {
  #text: string; // private, so that printing the object does not show it
  readonly #client = new Client(() => this.#text);
  protected readonly closed = new AbortController();

  constructor(text = process.env.WRIT_TOKEN ?? "") {
    super();
    this.#text = text.trim();
    if (!this.#text) {
      throw new WritError("no_token", "there is no token: pass one, or set WRIT_TOKEN");
    }
  }

  get text(): string {
    return this.#text;
  }

  protected replaceText(text: string): void {
    this.#text = text;
  }

  /** Mints a child, which has no more than this token. */
  delegate(actor: string, options?: MintOptions): Promise<ScopedToken>;
  delegate<T>(actor: string, options: MintOptions, block: Block<ScopedToken, T>): Promise<T>;
  delegate(actor: string, options: MintOptions = {}, block?: Block<ScopedToken, unknown>) {
    return mintUnder(this, actor, options, block);
  }

  start(command: Command, options: StartOptions = {}): Run {
    return new Run(this.#text, command, options);
  }

  /** The options go to each of its commands. */
  session(name: string, options?: RunFlags): Promise<Session>;
  session<T>(name: string, options: RunFlags, block: Block<Session, T>): Promise<T>;
  session(name: string, options: RunFlags = {}, block?: Block<Session, unknown>) {
    return within(new Session(this, name, options), block);
  }

  async #put(path: string, action: string, resource: string): Promise<Reply> {
    const { check } = await this.#client.settings();
    return this.#client.request("POST", path, { action, resource, ...check });
  }

  /** The server's decision. Nobody is asked for approval. */
  async check(action: string, resource: string): Promise<Decision> {
    const { decision, reason } = await this.#put("/v1/check", action, resource);
    return { allowed: decision === "allow", decision, reason };
  }

  /** Returns once the action is allowed or approved, and otherwise throws. */
  async require(action: string, resource: string): Promise<void> {
    let reply = await this.#put("/v1/check", action, resource);
    if (reply.decision === "ask") reply = await this.#put("/v1/approvals", action, resource);
    while (reply.decision === "ask" && reply.approval?.state === "pending") {
      reply = await this.#client.request("POST", "/v1/approvals", { approval: reply.approval.id });
    }
    if (reply.decision !== "allow") {
      throw new Denied("denied", `refused: ${action} ${resource}: ${reply.reason}`);
    }
  }

  /** Puts `require` before each call. A `resource` that is a function gets the arguments. */
  guard<Args extends unknown[], Result>(
    action: string,
    resource: string | ((...args: Args) => string),
    tool: (...args: Args) => Result,
  ): (...args: Args) => Promise<Awaited<Result>> {
    return async (...args): Promise<Awaited<Result>> => {
      await this.require(action, typeof resource === "function" ? resource(...args) : resource);
      return await tool(...args);
    };
  }

  /**
   * Until `close`, calls `decide` for each ask that this token may approve. Only true, or an
   * answer that allows, approves it.
   */
  onApproval(decide: Decider): void {
    const { signal } = this.closed;
    void watch(new Client(() => this.#text, signal), decide, signal);
  }

  async close(): Promise<void> {
    this.closed.abort();
    await this.#client.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** A token that is renewed until `close`, and then revoked with its descendants and runs. */
export class ScopedToken extends Token {
  readonly id: string;
  readonly actor: string;
  readonly #revoker: ChildProcess;
  readonly #revoked: Promise<unknown>;

  constructor(minted: Signed, renew: () => Promise<Signed>) {
    super(minted.token);
    this.id = minted.id;
    this.actor = minted.actor;
    this.#revoker = spawn(["/bin/sh", "-c", REVOKER, this.id], this.text, { detached: true });
    this.#revoker.stdin?.on("error", () => {});
    this.#revoked = replyOf(this.#revoker);
    this.#revoked.catch(() => {}); // `close` throws it
    for (const handle of this.#handles()) handle.unref();
    void this.#keepRenewing(minted, renew);
  }

  #handles(): (ChildProcess | Socket)[] {
    return [this.#revoker, ...this.#revoker.stdio.map((pipe) => pipe as Socket)];
  }

  /** It goes by the expiry that the server gave, which the parent's may have cut short. */
  async #keepRenewing(record: Signed, renew: () => Promise<Signed>): Promise<void> {
    const { signal } = this.closed;
    const serverAheadMs = record.issued_at * 1000 - Date.now();
    for (;;) {
      const leftMs = record.expires_at * 1000 - serverAheadMs - Date.now();
      const due = Date.now() + Math.max(leftMs / RENEWALS_PER_LIFE, SHORTEST_WAIT_MS);
      try {
        for (let waitMs; (waitMs = due - Date.now()) > 0;) {
          await sleep(Math.min(waitMs, LONGEST_WAIT_MS), undefined, { signal, ref: false });
        }
        record = await renew();
        this.replaceText(record.token);
      } catch (problem) {
        if (signal.aborted || hasCode(problem, ...DEAD_TOKEN, "conflict") || leftMs < 0) return;
        process.emitWarning(`cannot renew the token of ${this.actor}: ${problem}`);
      }
    }
  }

  /** Returns once the runs have ended. */
  override async close(): Promise<void> {
    for (const handle of this.#handles()) handle.ref();
    this.#revoker.stdin?.end();
    await super.close();
    await this.#revoked.catch((problem) => {
      if (!hasCode(problem, ...DEAD_TOKEN)) throw problem;
    });
  }
}

async function mintUnder(
  parent: Token | undefined,
  actor: string,
  options: MintOptions,
  block?: Block<ScopedToken, unknown>,
): Promise<unknown> {
  const minted = await call<Signed>(parent?.text, "token mint", ...flagsOf(options), "--", actor);
  const ttl = `--ttl=${options.ttl ?? "1h"}`;
  const renew = () => call<Signed>(parent?.text, "token renew", ttl, minted.id);
  return within(new ScopedToken(minted, renew), block);
}

/** Mints as `writ token mint` does: with $WRIT_TOKEN, else the login, else admin.token. */
export function mint(actor: string, options?: MintOptions): Promise<ScopedToken>;
export function mint<T>(
  actor: string,
  options: MintOptions,
  block: Block<ScopedToken, T>,
): Promise<T>;
export function mint(
  actor: string,
  options: MintOptions = {},
  block?: Block<ScopedToken, unknown>,
) {
  return mintUnder(undefined, actor, options, block);
}
