// What the API sends, as far as the console reads it. docs/openapi.json has the whole.

type Effect = "allow" | "ask" | "deny";

interface Token {
  id: string;
  actor: string;
  parent: string | null;
  ancestors: string[];
  state: "live" | "expired" | "revoked";
  issued_at: number;
  expires_at: number;
  repo: string | null;
  own: string[];
  allow: string[];
  ask: string[];
  deny: string[];
  unlisted: "ask" | "deny";
  delegate_only: boolean;
  console: boolean;
  max_runs: number | null;
  max_children: number | null;
  max_requests: number | null;
  runs_used: number;
  children_used: number;
  requests_used: number | null;
  limits: { memory?: number; pids?: number; cpu?: number };
  dpop_jkt: string | null;
  revocation?: { token: string; actor: string; how: string };
}

interface Run {
  id: string;
  token: string;
  ancestors: string[];
  actor: string;
  worktree: string;
  backend: string;
  team: string | null;
  command: string[];
  session: string | null;
  started_at: number;
  state: string;
}

interface Approval {
  id: string;
  token: string;
  ancestors: string[];
  actor: string;
  lineage: string[];
  action: string;
  resource: string;
  repo: string | null;
  worktree: string | null;
  directory: string | null;
  backend: string | null;
  sandboxed: boolean;
  right?: string | null;
  justification?: string | null;
  reason: string;
  expires_at: number;
  scope: "once" | "token" | "always" | null;
  answer: { actor: string; at: number } | null;
  may_approve: boolean;
}

interface Block {
  actor: string;
  by: string;
  reason: string | null;
}

interface Commit {
  commit: string;
  branch: string;
  actor: string;
}

interface Published {
  commits: Commit[];
  more_commits?: boolean;
}

interface Revocation extends Published {
  revoked: string[];
  blocked?: Block;
  runs_ended: string[];
  runs_unanswered: Run[];
}

interface AuditRecord {
  sequence: number;
  at: number;
  actor: string;
  token: string | null;
  event: string;
  subject: string | null;
  /** Partly an agent's own words, and abridged, so no member has a sure type. */
  detail: unknown;
}

interface Rule {
  effect: Effect;
  actor: string | string[];
  except?: string | string[];
  action: string | string[];
  resource: string | string[];
  files?: "personal";
  repo?: string | string[];
  except_repo?: string | string[];
  when?: string;
  reason?: string;
}

interface Policy {
  sets?: Record<string, string | string[]>;
  rules: Rule[];
}

interface LivePolicy extends Policy {
  version: number;
}

interface PolicyVersion {
  version: number;
  at: number;
  actor: string;
  note: string | null;
}

type Validation =
  | { valid: false; message: string }
  | {
      valid: true;
      policy: Policy;
      complete: boolean;
      findings: { rule: number; message: string }[];
      warnings: { rule: number; message: string }[];
    };

interface Replay {
  changes: {
    kind: string;
    actor: string;
    action: string;
    resource: string;
    before: Effect;
    after: Effect;
  }[];
  changed: number;
  decisions: number;
  missed: number;
}

interface Decision {
  decision: Effect;
  reason: string;
  parts_omitted: number;
  parts: {
    action: string;
    resource: string;
    decision: Effect;
    layers: { layer: string; actor: string; decision: Effect; reason: string }[];
  }[];
}

// The console's own.

type Child = Node | string | number | false | null | undefined | Child[];
/** What a part of a screen shows, and how to draw it; or none. */
type Part = [unknown, () => Element] | false;
type Tone = Effect | "accent" | "plain";
type Query = Record<string, string | number | null | undefined>;

interface Route {
  screen: string;
  path: string[];
  query: URLSearchParams;
}

/** One of the console's screens. Without `follow`, each new route builds it anew. */
interface View {
  element: HTMLElement;
  follow?(route: Route): void;
}

/** A tab of the Policy screen. Without `follow`, each new route builds it anew. */
interface PolicyTab extends View {
  update(policy: LivePolicy): void;
}

interface TreeRow {
  token: Token;
  depth: number;
  position: number;
  siblings: number;
  /** Undefined for a token with no children. */
  expanded: boolean | undefined;
  below: number;
  runsBelow: number;
}
