"""A text scanner that consumes what it matches."""

import re

from descant.nlu.numbers import convert_number_words

_FULL_WIDTH_OFFSET = 0xFEE0
#: Full-width forms, and the letters that case-insensitive patterns match for "s", "i" and "k".
_CHARACTER_MAP = {
    code: code - _FULL_WIDTH_OFFSET for code in range(0xFF01, 0xFF5F)
} | str.maketrans("’\u017f\u0130\u0131\u212a", "'sIiK")


def normalize_characters(text: str) -> str:
    """Replace look-alike characters and line breaks, and collapse whitespace."""
    return " ".join(text.translate(_CHARACTER_MAP).replace("\n", " ; ").split())


class TextScanner:
    """`remaining` is the text, with "¦" in place of each consumed match."""

    def __init__(self, message: str) -> None:
        self.remaining = normalize_characters(message)

    def find(self, pattern: str, flags: int = re.I) -> re.Match[str] | None:
        return re.search(pattern, self.remaining, flags)

    def consume(self, pattern: str, flags: int = re.I) -> re.Match[str] | None:
        """Remove every match of `pattern` and return the last, since a correction comes last."""
        matches = list(re.finditer(pattern, self.remaining, flags))
        self.remaining = re.sub(pattern, " ¦ ", self.remaining, flags=flags)
        return matches[-1] if matches else None

    def convert_number_words(self) -> None:
        self.remaining = convert_number_words(self.remaining)
