// Commands in the view, for the bash tool and for `!`.

import {
  type BashOperations,
  type ExtensionAPI,
  getShellConfig,
} from "@earendil-works/pi-coding-agent";
import { changedVariables, type Ended } from "../client/index.js";
import type { Conversation } from "./conversation.ts";

export function shell(pi: ExtensionAPI, conversation: Conversation): BashOperations {
  return {
    async exec(command, cwd, { onData, signal, timeout, env }) {
      const { view, files } = conversation;
      const { shell, args } = getShellConfig(pi.getSettings().shellPath);
      const request = {
        argv: [shell, ...args, command],
        cwd: await files.inView(cwd),
        env: changedVariables(env ?? process.env),
        timeout,
        stream: true,
        encoding: "base64",
      };
      const ended: Ended = await view
        .call("exec", request, { signal, onOutput: onData })
        .catch((error) => {
          if (!signal?.aborted) throw error;
        });
      // Pi knows these two by their wording.
      if (signal?.aborted) throw new Error("aborted");
      if (ended.timed_out) throw new Error(`timeout:${timeout}`);
      view.warn(ended.warnings);
      const denials = ended.denials.filter(({ kind }) => kind !== "env");
      for (const { kind, target, reason } of denials) {
        onData(Buffer.from(`\ncowfs denied: ${kind} ${target}: ${reason}\n`));
      }
      if (ended.failure) throw new Error(ended.failure);
      return { exitCode: ended.exit_code };
    },
  };
}
