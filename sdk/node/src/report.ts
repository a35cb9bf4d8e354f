export interface Denial {
  action: string;
  resource: string;
  reason: string;
}

export interface Publish {
  status: "published" | "nothing" | "refused" | "private" | "kept" | "failed";
  branch?: string | null;
  old?: string | null;
  new?: string | null;
  commits: string[];
  /** Those that were refused. */
  paths: string[];
  message?: string | null;
  others?: Publish[];
}

/** The report of a run, as docs/reference/cli.md describes it. */
export interface Report {
  outcome:
    | "exited"
    | "signaled"
    | "revoked"
    | "expired"
    | "timed_out"
    | "killed"
    | "policy_changed"
    | "abandoned"
    | "refused"
    | "not_found"
    | "not_started";
  exit: number;
  command_exit: number | null;
  message: string | null;
  publish: Publish;
  denials: Denial[];
  lost: string[];
  usage: { wall_ms: number; user_ms: number; system_ms: number; max_rss_kb: number };
  run?: string;
  worktree?: string;
  backend: string | null;
  directory?: string;
  /** With `capture`: standard output and error. */
  output?: string;
  [member: string]: unknown;
}
