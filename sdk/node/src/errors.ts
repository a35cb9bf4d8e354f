import type { Report } from "./report.js";

/** `code` is one of the API's error codes. The message says what happened and what to do. */
export class WritError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
    this.name = new.target.name;
  }
}

/** `require` or a guard did not let an action pass. */
export class Denied extends WritError {}

/** `code` is the report's outcome. */
export class RunFailed extends WritError {
  constructor(
    readonly report: Report,
    message: string,
  ) {
    super(report.outcome, message);
  }
}

/** The run made or tried a commit that is not on its branch. */
export class PublishRefused extends RunFailed {}

export const DEAD_TOKEN = ["revoked", "expired"];

export function hasCode(problem: unknown, ...codes: string[]): boolean {
  return problem instanceof WritError && codes.includes(problem.code);
}
