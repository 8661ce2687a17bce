"""Short default titles for pieces."""

import re
import textwrap
from pathlib import PurePath
from typing import Any

MAX_TITLE_LENGTH = 80
_MAX_DEFAULT_TITLE_LENGTH = 36
_TITLE_TAG_COUNT = 2
_LENGTH = (
    r"(?:\d[\d.:]*|one|two|three|four|five|ten|half an?)[ -]?"
    r"(?:bars?|minutes?|mins?|seconds?|secs?|hours?)(?:[ -]long)?\b"
)
_LEADING_WORDS = re.compile(
    r"^(?:(?:hi|hey|hello|please|(?:can|could|would) you|i(?:'d| would) (?:like|love)"
    r"|i (?:want|need)|(?:make|write|compose|create|generate|give|play)(?: me| us)?"
    rf"|an?|some|another|of|for|{_LENGTH})[\s,!]+)+",
    re.I,
)
#: The first of these ends a title: punctuation, a control's value, or a length.
_TITLE_END = re.compile(
    r"[;:!?(\n]|[.,](?:\s|$)"
    rf"|\s(?:in [A-G][#b]?\b|(?:in|at) \d|(?:for )?{_LENGTH}|no |without )"
)
_DANGLING_WORDS = re.compile(r"(?:\s+(?:an?|the|and|or|with|for|of|to|in|at|that|my))+$", re.I)
_UNSPECIFIC = re.compile(r"(?:something|anything|music|song|piece)(?: for me| new| else)?", re.I)


def build_default_title(origin: dict[str, Any]) -> str:
    """Title a piece by its imported file's name, the start of its request, or else its tags."""
    if "file" in origin:
        return PurePath(origin["file"]).stem[:MAX_TITLE_LENGTH]
    text = _LEADING_WORDS.sub("", origin.get("request", {}).get("text", "").strip())
    text = _TITLE_END.split(text, maxsplit=1)[0]
    text = textwrap.shorten(text, _MAX_DEFAULT_TITLE_LENGTH, placeholder="")
    text = _DANGLING_WORDS.sub("", text)
    if not text or _UNSPECIFIC.fullmatch(text):
        tags = origin.get("tags", {})
        text = ", ".join(sorted(tags, key=tags.get, reverse=True)[:_TITLE_TAG_COUNT]) or "untitled"
    return text[0].upper() + text[1:]
