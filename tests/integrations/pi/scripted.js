// A model for Pi that makes the tool calls which its prompt lists, as JSON: a list for each turn.

import { fauxAssistantMessage, fauxProvider, fauxToolCall } from "@earendil-works/pi-ai";

export default function (pi) {
  const model = fauxProvider({
    provider: "scripted",
    models: [{ id: "model", input: ["text", "image"] }],
  });
  pi.registerProvider(model.provider);
  pi.on("before_agent_start", ({ prompt }) => {
    const turns = JSON.parse(prompt).map((calls) =>
      fauxAssistantMessage(
        calls.map(([name, input]) => fauxToolCall(name, input)),
        { stopReason: "toolUse" },
      ),
    );
    model.setResponses([...turns, fauxAssistantMessage("finished")]);
  });
}
