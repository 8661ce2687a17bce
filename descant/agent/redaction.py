"""Redaction of the language model's API key from messages, replies and tool calls."""

from descant.config import LlmConfig, load_config

#: A shorter key is a placeholder for a local server, such as "ollama", and may be a common word.
_MIN_SECRET_LENGTH = 10


def redact_api_key(text: str) -> str:
    key = load_config(LlmConfig).api_key
    return text.replace(key, "[API key]") if len(key) >= _MIN_SECRET_LENGTH else text


def find_safe_prefix_length(text: str) -> int:
    """Return the length of the prefix of an unfinished `text` that cannot begin the API key."""
    key = load_config(LlmConfig).api_key
    starts = range(max(0, len(text) - len(key)), len(text))
    return next((start for start in starts if key.startswith(text[start:])), len(text))
