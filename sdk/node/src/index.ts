/** Scoped tokens, sandboxed runs and checks. It needs `writ` in PATH: docs/guide/packages.md. */
export type { Answer, Approval, Decider } from "./approvals.js";
export { Denied, PublishRefused, RunFailed, WritError } from "./errors.js";
export type { MintOptions, RunFlags, RunOptions, StartOptions } from "./options.js";
export type { Denial, Publish, Report } from "./report.js";
export type { Command, Run, Session } from "./runs.js";
export type { Decision, ScopedToken } from "./tokens.js";
export { mint, Token } from "./tokens.js";
