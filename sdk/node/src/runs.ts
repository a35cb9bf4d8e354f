/** Commands in a sandbox, through `writ run`. */
import type { ChildProcess } from "node:child_process";
import type { Readable, Writable } from "node:stream";
import { text } from "node:stream/consumers";

import { DEAD_TOKEN, hasCode, PublishRefused, RunFailed, WritError } from "./errors.js";
import { flagsOf, type RunFlags, type RunOptions, type StartOptions } from "./options.js";
import { call, spawn, statusOf } from "./program.js";
import type { Report } from "./report.js";
import { Capture } from "./streams.js";
import type { Token } from "./tokens.js";

/** A shell line, or a list of words. */
export type Command = string | readonly string[];

const COMMITS_REFUSED = 123;

function checked(report: Report, check: boolean): Report {
  const { publish, denials, exit } = report;
  const explain = (what: string) =>
    [what, ...denials.map((each) => `${each.action} ${each.resource}: ${each.reason}`)].join("\n");
  const gaveUp =
    publish.status === "nothing" &&
    denials.some(({ action }) => action === "commit" || action === "branch");
  if (
    ["refused", "failed"].includes(publish.status) ||
    (check && publish.status === "private") ||
    gaveUp ||
    (exit === COMMITS_REFUSED && report.command_exit !== exit)
  ) {
    throw new PublishRefused(report, publish.message || explain("a commit was refused"));
  }
  if (check && exit !== 0) {
    throw new RunFailed(report, report.message || explain(`the command exited with ${exit}`));
  }
  return report;
}

function piped<Stream>(stream: Stream | null, name: string): Stream {
  if (!stream) throw new TypeError(`start the run with ${name}: "pipe"`);
  return stream;
}

/** A command that has been started. */
export class Run {
  /** `writ run`, which passes signals on. */
  readonly process: ChildProcess;
  readonly #ended: Promise<[number | null, string]>;

  constructor(token: string, command: Command, options: StartOptions) {
    const { stdin, stdout, stderr, cwd, env, signal, ...flags } = options;
    const words = typeof command === "string" ? [`-c=${command}`] : ["--", ...command];
    // The report has a pipe of its own, which the command does not inherit.
    this.process = spawn(
      ["writ", "run", "--report=/dev/fd/3", "--no-prompt", ...flagsOf(flags), ...words],
      token,
      {
        stdio: [stdin ?? "ignore", stdout ?? "inherit", stderr ?? "inherit", "pipe"],
        cwd,
        env,
        signal,
      },
    );
    this.process.stdin?.on("error", () => {}); // a command need not read its input
    this.#ended = Promise.all([statusOf(this.process), text(this.process.stdio[3] as Readable)]);
    this.#ended.catch(() => {}); // `wait` throws it
  }

  get stdin(): Writable {
    return piped(this.process.stdin, "stdin");
  }

  get stdout(): Readable {
    return piped(this.process.stdout, "stdout");
  }

  get stderr(): Readable {
    return piped(this.process.stderr, "stderr");
  }

  /** Closes a piped input, and drops piped output that nothing reads. Throws as `run` does. */
  async wait({ check = true } = {}): Promise<Report> {
    this.process.stdin?.end();
    for (const stream of [this.process.stdout, this.process.stderr]) {
      if (stream?.readableFlowing === null) stream.resume();
    }
    const [status, report] = await this.#ended;
    if (!report) {
      throw new WritError("system", `writ run ended with status ${status} and left no report`);
    }
    const parsed = JSON.parse(report);
    return checked({ ...parsed, publish: { commits: [], paths: [], ...parsed.publish } }, check);
  }
}

/** What tokens and sessions share. */
export abstract class Runner {
  abstract start(command: Command, options?: StartOptions): Run;

  /** Throws PublishRefused for a refused commit, and RunFailed for any other status than 0. */
  async run(command: Command, options: RunOptions = {}): Promise<Report> {
    const { input, capture, check, ...flags } = options;
    const output = capture ? new Capture() : undefined;
    const stdin = input === undefined ? undefined : "pipe";
    let report: Report | undefined;
    try {
      const streams: StartOptions = { stdin, stdout: output?.writer, stderr: output?.writer };
      const run = this.start(command, { ...streams, ...flags });
      if (input !== undefined) run.stdin.write(input);
      return (report = await run.wait({ check }));
    } catch (problem) {
      if (problem instanceof RunFailed) report = problem.report;
      throw problem;
    } finally {
      const printed = output?.finish();
      if (report) report.output = printed;
    }
  }
}

interface LiveRun {
  id: string;
  token: string;
  session: string | null;
  command: string[];
}

/** A sandbox that stays up from its first command until `close`. */
export class Session extends Runner {
  constructor(
    private readonly token: Token,
    readonly name: string,
    private readonly flags: RunFlags,
  ) {
    super();
  }

  start(command: Command, options: StartOptions = {}): Run {
    const all = { ...this.flags, ...options, session: this.name };
    return this.token.start(command, all);
  }

  async close(): Promise<void> {
    try {
      const { id } = await call<{ id: string }>(this.token.text, "whoami");
      for (const run of (await call<{ runs: LiveRun[] }>(this.token.text, "ps")).runs) {
        if (run.token === id && run.session === this.name && run.command.length === 0) {
          await call(this.token.text, "kill", run.id);
        }
      }
    } catch (problem) {
      if (!hasCode(problem, ...DEAD_TOKEN, "not_found")) throw problem;
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
