// A model for dsh that makes the tool calls in SCRIPT, one a turn, and answers with their results.

import { LlmAdapter } from "@deepseek-ai/dsh-llm";

export const inject = ["llm"];

export function apply(ctx) {
  const calls = JSON.parse(process.env.SCRIPT);

  class Scripted extends LlmAdapter {
    async *stream({ messages }) {
      const results = messages
        .flatMap(({ content }) => content)
        .filter(({ type }) => type === "tool-result");
      const [name, input] = calls[results.length] ?? [];
      const block = name
        ? {
            type: "tool-call",
            id: `call-${results.length}`,
            name,
            arguments: JSON.stringify(input),
          }
        : { type: "text", text: JSON.stringify(results) };
      yield { type: "block-start", index: 0, blockType: block.type };
      yield { type: "block-end", index: 0, block };
      yield { type: "finish", reason: { kind: name ? "tool-calls" : "stop" } };
    }
  }
  ctx.llm.registerAdapter(["scripted"], new Scripted());
}
