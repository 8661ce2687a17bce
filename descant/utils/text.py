"""Text normalization for comparison, and formatting of lists and counts."""

import re
import unicodedata
from collections.abc import Sequence


def normalize_text(text: str) -> str:
    """Fold case, drop apostrophes, and turn hyphens and underscores into single spaces."""
    return " ".join(re.sub("[-_]", " ", re.sub("['’]", "", text.casefold())).split())


def normalize_name(name: str) -> str:
    """Return a key for `name` that ignores case, accents, punctuation, "the" and word order."""
    unaccented = re.sub(r"['’.\u0300-\u036f]", "", unicodedata.normalize("NFKD", name).casefold())
    words = set(re.findall(r"[^\W_]+", unaccented)) - {"the", "and"}
    return " ".join(sorted(words)) or unaccented


def normalize_title(title: str) -> str:
    """Return a key for `title` that also ignores suffixes like "(Remastered)"."""
    return normalize_name(re.sub(r"(?<=.)[(\[].*", "", title))


def format_list(items: Sequence[str], conjunction: str = "and") -> str:
    """Join `items` like "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_count(count: float, noun: str) -> str:
    """Format `count` with `noun` in the singular or its regular plural, like "1,200 notes"."""
    return f"1 {noun}" if count == 1 else f"{count:,g} {noun}s"
