// Asking the person what to do with the changes.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Change } from "../client/index.js";
import type { Conversation } from "./conversation.ts";
import { changes, listed, printable, tell } from "./screen.ts";
import { reviewOnTerminal, runVerb } from "./verbs.ts";

export const REVIEWED =
  "The user reviewed the changes and may have rewound some. Read files again.";

export function rewound(report: string): string {
  return `The user changed the files through cowfs:\n${report}`;
}

export async function afterTask(conversation: Conversation, ctx: ExtensionContext) {
  // If cowfs is out of reach, the tools have said so.
  if (!conversation.view.isAttached) return;
  await conversation.inTurn(async () => {
    const news = await askIfDue(conversation, ctx);
    if (news) conversation.tellModel(news);
    await conversation.announce(ctx);
  });
}

/** After a call of `tool`, or at the end of a task. Returns what the model has to know. */
export async function askIfDue(conversation: Conversation, ctx: ExtensionContext, tool?: string) {
  if (!ctx.hasUI || ctx.signal?.aborted) return undefined;
  if (!(await conversation.view.call("review.due", { tool }))) return undefined;
  await conversation.refresh(ctx);
  return ask(conversation, ctx);
}

/** Asks again after a refusal, and after showing the diff. */
export async function ask(conversation: Conversation, ctx: ExtensionContext) {
  // Enter and Escape both decide nothing.
  const choices = ["Skip", "Commit", "Abort", "Diff", ...(ctx.mode === "tui" ? ["Review"] : [])];
  for (;;) {
    const question = await describe(conversation);
    if (!question) return void tell(ctx, "nothing to review");
    const choice = await ctx.ui.select(question, choices, { signal: ctx.signal });
    if (choice === "Diff") {
      await runVerb(conversation, ctx, ["diff", "--review"]);
    } else if (choice === "Commit") {
      if (await runVerb(conversation, ctx, ["commit"])) return undefined;
    } else if (choice === "Abort") {
      const report = await runVerb(conversation, ctx, ["abort"]);
      if (report) return rewound(report);
    } else if (choice === "Review") {
      await reviewOnTerminal(conversation, ctx);
      return REVIEWED;
    } else {
      return void (await conversation.view.call("review.skip"));
    }
  }
}

async function describe({ view }: Conversation): Promise<string | undefined> {
  const diff = async (span: object): Promise<Change[]> => (await view.call("diff", span)).changes;
  const inReview = await diff({ review: true });
  if (!inReview.length) return undefined;
  const shown = new Set(inReview.map(({ path }) => path));
  const earlier = (await diff({})).filter(({ path }) => !shown.has(path));
  const lines = (some: Change[]) => listed(some.map(({ change, path }) => `${change} ${path}`));
  const others = earlier.length ? `\nCommit also keeps, from before:\n${lines(earlier)}` : "";
  return printable(`cowfs: ${changes(inReview.length)} to review\n${lines(inReview)}${others}`);
}
