import type { Stream } from "node:stream";

/** Each option is the flag of the same name, in camel case. A time is text, such as "30m". */
export interface MintOptions {
  preset?: string;
  allow?: string[];
  ask?: string[];
  deny?: string[];
  only?: string[];
  repo?: string;
  worktree?: string;
  own?: string[];
  replace?: boolean;
  team?: string[];
  unlisted?: "ask" | "deny";
  delegateOnly?: boolean;
  ttl?: string;
  maxRuns?: number;
  maxChildren?: number;
  memory?: string;
  pids?: number;
  cpu?: number;
}

export interface RunFlags {
  worktree?: string;
  timeout?: string;
  standing?: boolean;
  failureLog?: string;
  backend?: string;
  team?: string;
  join?: string;
  homeSeed?: string[];
  noSetup?: boolean;
  keepCd?: boolean;
  trace?: boolean;
  askTimeout?: string;
  noAsk?: boolean;
  force?: boolean;
  /** These three are not flags: they are for the process of `writ run`. */
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
}

type Stdio = "pipe" | "inherit" | "ignore" | Stream | number;

/** By default there is no input, and the output is this program's. */
export interface StartOptions extends RunFlags {
  stdin?: Stdio;
  stdout?: Stdio;
  stderr?: Stdio;
}

export interface RunOptions extends RunFlags {
  input?: string | Uint8Array;
  /** Puts standard output and error in the report's `output`. */
  capture?: boolean;
  /** With false, a status other than 0 is no error. A refused commit still is. */
  check?: boolean;
}

export function flagsOf(options: object): string[] {
  return Object.entries(options).flatMap(([name, given]) => {
    const flag = `--${name.replace(/[A-Z]/g, "-$&").toLowerCase()}`;
    return [given]
      .flat()
      .filter((value) => (value ?? false) !== false)
      .map((value) => (value === true ? flag : `${flag}=${value}`));
  });
}
