// Pi's seven tools under their own names, working in the view.

import {
  createBashToolDefinition,
  createEditToolDefinition,
  createFindToolDefinition,
  createGrepToolDefinition,
  createLsToolDefinition,
  createReadToolDefinition,
  createWriteToolDefinition,
  type ExtensionAPI,
  type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import type { Conversation } from "./conversation.ts";
import { editing, finding, listing, reading, writing } from "./files.ts";
import { grep } from "./grep.ts";
import { askIfDue } from "./review.ts";
import { reporting } from "./screen.ts";
import { shell } from "./shell.ts";

type Tool = ToolDefinition<any, any, any>;
type Execute = Tool["execute"];

export function registerTools(pi: ExtensionAPI, conversation: Conversation) {
  // With these operations a tool never touches a file itself, whichever directory it is given.
  const cwd = process.cwd();
  // Pi's settings go on deciding which tools the model has.
  const register = (tool: Tool, execute: Execute) =>
    pi.registerTool({ ...tool, execute, defaultActive: false });
  const looking = (tool: Tool, make: (signal?: AbortSignal) => Tool) =>
    register(tool, (id, input, signal, ...rest) =>
      make(signal).execute(id, input, signal, ...rest),
    );
  const changing = (tool: Tool, make: () => Tool) =>
    register({ ...tool, executionMode: "sequential" }, reviewed(conversation, tool.name, make));

  looking(createReadToolDefinition(cwd), () => {
    const autoResizeImages = pi.getSettings().images?.autoResize;
    return createReadToolDefinition(cwd, { operations: reading(conversation), autoResizeImages });
  });
  looking(createLsToolDefinition(cwd), () =>
    createLsToolDefinition(cwd, { operations: listing(conversation) }),
  );
  looking(createFindToolDefinition(cwd), (signal) =>
    createFindToolDefinition(cwd, { operations: finding(conversation, signal) }),
  );
  register(createGrepToolDefinition(cwd), async (_id, input, signal, _onUpdate, ctx) => ({
    content: [{ type: "text", text: await grep(conversation, input as never, ctx.cwd, signal) }],
    details: undefined,
  }));
  changing(createWriteToolDefinition(cwd), () =>
    createWriteToolDefinition(cwd, { operations: writing(conversation) }),
  );
  changing(withoutPreview(createEditToolDefinition(cwd)), () =>
    createEditToolDefinition(cwd, { operations: editing(conversation) }),
  );
  changing(createBashToolDefinition(cwd), () => {
    const commandPrefix = pi.getSettings().shellCommandPrefix;
    return createBashToolDefinition(cwd, { operations: shell(pi, conversation), commandPrefix });
  });
}

/** A call inside a review. One that failed may have changed files too, so it is asked about. */
function reviewed(conversation: Conversation, name: string, make: () => Tool): Execute {
  return (id, input, signal, onUpdate, ctx) =>
    conversation.inTurn(async () => {
      await conversation.view.call("review.begin", { kind: conversation.mode, label: name });
      const [outcome] = await Promise.allSettled([
        make().execute(id, input, signal, onUpdate, ctx),
      ]);
      let news: string | undefined;
      await reporting(ctx, async () => (news = await askIfDue(conversation, ctx, name)));
      if (outcome.status === "rejected") {
        throw news ? new Error(`${outcome.reason.message}\n\n${news}`) : outcome.reason;
      }
      if (news) outcome.value.content.push({ type: "text", text: news });
      return outcome.value;
    });
}

/** Pi makes an edit's preview from the real project, as soon as the arguments are complete. */
function withoutPreview(tool: Tool): Tool {
  const { renderCall } = tool;
  return {
    ...tool,
    renderCall:
      renderCall &&
      ((input, theme, context) => renderCall(input, theme, { ...context, argsComplete: false })),
  };
}
