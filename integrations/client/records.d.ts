// The fields of cowfs's results that the plug-ins use. docs/rpc.md has them all.

export interface Change {
  path: string;
  change: string;
}

export interface Ended {
  exit_code: number;
  signal: number | null;
  timed_out: boolean;
  cancelled: boolean;
  failure: string | null;
  warnings: string[];
  denials: { kind: string; target: string; reason: string }[];
}

export interface Entry {
  path: string;
  type: string;
  size: number;
  mode: number;
  target: string | null;
  version: string | null;
}

export interface Match {
  path: string;
  line: number;
  text: string;
  before: string[];
  after: string[];
}

export interface Status {
  mode: string;
  visibility: "immediate" | "on-commit";
  fallback_reason: string | null;
  tainted_paths: string[];
  pending_changes: number;
  review_mode: string;
  checkpoints: { id: number; name: string | null }[];
}
