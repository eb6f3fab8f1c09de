// The extension: what it registers with Pi, and the events that it follows.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { registerCommands } from "./commands.ts";
import { Conversation } from "./conversation.ts";
import { afterTask } from "./review.ts";
import { reporting } from "./screen.ts";
import { shell } from "./shell.ts";
import { registerTools } from "./tools.ts";

export default function (pi: ExtensionAPI) {
  // Pi loads the extension anew for each conversation.
  const conversation = new Conversation(pi);
  registerTools(pi, conversation);
  registerCommands(pi, conversation);

  pi.on("session_start", (_, ctx) => reporting(ctx, () => conversation.start(ctx)));
  pi.on("agent_settled", (_, ctx) => reporting(ctx, () => afterTask(conversation, ctx)));
  pi.on("session_shutdown", (event, ctx) =>
    reporting(ctx, () => conversation.end(ctx, { goesOn: event.reason === "reload" })),
  );
  pi.on("user_bash", (_, ctx) => ({
    operations: {
      exec: async (...command) => {
        const ended = await shell(pi, conversation).exec(...command);
        await reporting(ctx, () => conversation.refresh(ctx));
        return ended;
      },
    },
  }));
  pi.on("tool_call", ({ toolName }) =>
    toolName === "powershell"
      ? { block: true, reason: "powershell would bypass the cowfs view; use bash" }
      : undefined,
  );
}
