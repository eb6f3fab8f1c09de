// What the person is shown. Names and contents are not trusted with the terminal.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

const MOST_LISTED = 12;
const MOST_LINES = 2000;
const CONTROLS = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

type Level = "info" | "warning" | "error";

export function printable(text: string): string {
  return text.replace(CONTROLS, (control) => {
    const code = control.charCodeAt(0);
    return `${code < 256 ? "\\x" : "\\u"}${code.toString(16).padStart(2, "0")}`;
  });
}

export function changes(count: number): string {
  return `${count} change${count === 1 ? "" : "s"}`;
}

export function listed(items: string[]): string {
  const lines = items.slice(0, MOST_LISTED).map((item) => item.replaceAll("\n", "\\n"));
  if (items.length > MOST_LISTED) lines.push(`and ${items.length - MOST_LISTED} more`);
  return lines.map((line) => `  ${line}`).join("\n");
}

export function tell(ctx: ExtensionContext, text: string, level: Level = "info") {
  const all = printable(text).split("\n");
  let lines = all.slice(0, MOST_LINES);
  if (all.length > MOST_LINES)
    lines.push(`and ${all.length - MOST_LINES} more lines; name fewer paths`);
  if (ctx.mode === "tui" && level === "info") lines = lines.map((line) => coloured(ctx, line));
  if (ctx.hasUI) ctx.ui.notify(lines.join("\n"), level);
  else process.stderr.write(`${lines.join("\n")}\n`);
}

export async function reporting(ctx: ExtensionContext, work: () => Promise<unknown>) {
  try {
    await work();
  } catch (error) {
    tell(ctx, error instanceof Error ? error.message : String(error), "error");
  }
}

function coloured(ctx: ExtensionContext, line: string): string {
  const colour = line[0] === "+" ? "toolDiffAdded" : line[0] === "-" ? "toolDiffRemoved" : "text";
  return ctx.ui.theme.fg(colour, line);
}
