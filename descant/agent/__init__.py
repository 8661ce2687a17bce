"""The chat agent, which maps a message to tool calls with an LLM or the built-in interpreter."""
