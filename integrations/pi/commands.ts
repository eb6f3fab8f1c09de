// The slash commands. Their words go to the command line, which alone knows its paths and flags.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Status } from "../client/index.js";
import type { Conversation } from "./conversation.ts";
import { ask, REVIEWED, rewound } from "./review.ts";
import { reporting, tell } from "./screen.ts";
import { reviewOnTerminal, runVerb } from "./verbs.ts";
import { split, withCheckpoints } from "./words.ts";

const MODES = new Map([
  ["task", "asks at the end of a task"],
  ["tool", "asks after every call that changed something"],
  ["risky", "asks after bash, write and edit"],
]);

type Handler = (words: string[], ctx: ExtensionContext) => Promise<unknown>;

export function registerCommands(pi: ExtensionAPI, conversation: Conversation) {
  const register = (name: string, description: string, handle: Handler) =>
    pi.registerCommand(`sandbox-${name}`, {
      description,
      handler: (text, ctx) =>
        reporting(ctx, async () => {
          await handle(split(text), ctx);
          await conversation.refresh(ctx);
        }),
    });

  const showing = (...verb: string[]): Handler => {
    return (words, ctx) => runVerb(conversation, ctx, [...verb, ...words]);
  };
  const inTurn = (handle: Handler): Handler => {
    return (words, ctx) => conversation.inTurn(() => handle(words, ctx));
  };
  const changing = (verb: string): Handler =>
    inTurn(async (words, ctx) => {
      const report = await runVerb(conversation, ctx, [verb, ...words]);
      const onlyShows = words.some((word) => ["--dry-run", "--help", "-h"].includes(word));
      if (report && !onlyShows) conversation.tellModel(rewound(report));
    });

  const diff: Handler = async (words, ctx) => {
    const { checkpoints }: Status = await conversation.view.call("status");
    const names = ["baseline", ...checkpoints.flatMap(({ name }) => name ?? [])];
    await runVerb(conversation, ctx, ["diff", ...withCheckpoints(words, names)]);
  };

  const review: Handler = async (words, ctx) => {
    if (words.length) return runVerb(conversation, ctx, ["review", ...words]);
    if (!ctx.hasUI) return runVerb(conversation, ctx, ["diff", "--review"]);
    if (
      ctx.mode === "tui" &&
      (await conversation.view.call("diff", { review: true })).changes.length
    ) {
      await reviewOnTerminal(conversation, ctx);
      return conversation.tellModel(REVIEWED);
    }
    const news = await ask(conversation, ctx);
    if (news) conversation.tellModel(news);
  };

  const mode: Handler = async (words, ctx) => {
    if (words.length) {
      if (!MODES.has(words.join(" "))) throw new Error("usage: /sandbox-mode task|tool|risky");
      conversation.mode = words[0];
      conversation.remember();
    }
    const status: Status = await conversation.view.call("status");
    const name = conversation.mode ?? status.review_mode;
    tell(ctx, `review mode ${name}: ${MODES.get(name)}`);
  };

  register("status", "Show the view, and how much is pending", showing("status"));
  register("diff", "Show the changes: [FROM] [TO] [--stat] [--review] [PATH...]", diff);
  register("review", "Go through the changes, and keep or drop each", inTurn(review));
  register("commit", "Keep the changes: [-m TEXT] [--ours|--theirs] [PATH...]", (words, ctx) =>
    (words.includes("--theirs") ? changing("commit") : inTurn(showing("commit")))(words, ctx),
  );
  register("abort", "Rewind the changes: [--to CHECKPOINT|--all] [PATH...]", changing("abort"));
  register(
    "skip",
    "Decide later; an abort still goes back to the review's start",
    showing("review", "skip"),
  );
  register("undo", "Reverse the latest commit or abort", changing("undo"));
  register("update", "Merge the project's newer edits into the view", changing("update"));
  register("mode", "Choose when to be asked: task|tool|risky", mode);
}
