// The command line's verbs, run for the person.

import { spawnSync } from "node:child_process";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { program } from "../client/index.js";
import type { Conversation } from "./conversation.ts";
import { tell } from "./screen.ts";

const SLASHED = /`cowfs (status|diff|commit|abort|undo|update|review)\b/g;

/** Shows what it printed. Returns its output if it succeeded. */
export async function runVerb(conversation: Conversation, ctx: ExtensionContext, words: string[]) {
  await conversation.view.attach();
  const { status, stdout, stderr } = await conversation.view.command(words);
  const printed = (stdout + stderr.replace(SLASHED, "`/sandbox-$1")).trimEnd();
  // Pi labels an error itself.
  tell(
    ctx,
    printed.replace(/^error: /, "") || "no changes",
    status > 1 || /^error: /.test(stderr) ? "error" : "info",
  );
  return status === 0 ? stdout.trimEnd() : undefined;
}

/** `cowfs review`, which has the terminal meanwhile. */
export async function reviewOnTerminal(conversation: Conversation, ctx: ExtensionContext) {
  await conversation.view.attach();
  const words = [...conversation.view.selection, "review"];
  const status = await ctx.ui.custom<number | null>((tui, _theme, _keys, done) => {
    tui.stop();
    const review = spawnSync(program(), words, { stdio: "inherit" });
    tui.start();
    tui.requestRender(true);
    done(review.status);
    return { render: () => [], invalidate: () => {} };
  });
  if (status !== 0)
    tell(ctx, "cowfs: the review left changes pending; see /sandbox-status", "warning");
}
