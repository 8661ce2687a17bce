"""A chat turn through a language model: the client, the context window and the guardrails."""
