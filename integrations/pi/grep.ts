// The grep tool's search. Pi's own always runs ripgrep on the real project.

import { homedir } from "node:os";
import { posix, resolve } from "node:path";
import { type GrepToolInput, truncateHead, truncateLine } from "@earendil-works/pi-coding-agent";
import type { Match } from "../client/index.js";
import type { Conversation } from "./conversation.ts";

const USUAL_LIMIT = 100;

interface Searched {
  matches: Match[];
  truncated: boolean;
  skipped: string[];
}

export async function grep(
  { view, files }: Conversation,
  input: GrepToolInput,
  cwd: string,
  signal: AbortSignal | undefined,
): Promise<string> {
  const path = await files.inView(resolve(cwd, (input.path ?? "").replace(/^~(?=\/|$)/, homedir)));
  const request = {
    path,
    pattern: input.pattern,
    glob: input.glob || undefined,
    literal: input.literal,
    ignore_case: input.ignoreCase,
    context: Math.max(0, Math.floor(input.context ?? 0)),
    limit: Math.max(1, Math.floor(input.limit ?? USUAL_LIMIT)),
  };
  const { matches, truncated, skipped }: Searched = await view.call("grep", request, { signal });
  const output = truncateHead(lines(matches, path).join("\n"), { maxLines: Infinity });
  const notices = [
    truncated && `[${request.limit} matches limit reached. Raise limit, or refine pattern]`,
    output.truncated && "[Output size limit reached]",
    skipped.length && `[${skipped.length} unreadable or very large files were not searched]`,
  ];
  return [output.content || "No matches found", ...notices.filter(Boolean)].join("\n\n");
}

/** Each line once, and as a match even where it is also another's context. */
function lines(matches: Match[], top: string): string[] {
  const found = new Map<string, string>();
  for (const { path, line, text, before, after } of matches) {
    const name = posix.relative(top, path) || posix.basename(path);
    [...before, text, ...after].forEach((content, index) => {
      const number = line - before.length + index;
      const [key, mark] = [`${number} ${path}`, number === line ? ":" : "-"];
      if (number !== line && found.has(key)) return;
      found.set(key, `${name}${mark}${number}${mark} ${truncateLine(content).text}`);
    });
  }
  return [...found.values()];
}
