# The scripted model, and nothing that would use the network or that ./check does not install.
- { id: llm-deepseek, disabled: true }
- { id: llm-pi-ai, disabled: true }
- { id: web-search-deepseek, disabled: true }
- { id: session-title-llm, disabled: true }
- { id: session-telemetry-otel, disabled: true }
- { id: attachment-local, disabled: true }
- { id: agent-default-model, config: { provider: scripted, model: model } }
- insert:
    - { id: scripted, name: ./scripted.mjs }
