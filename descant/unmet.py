"""The part of a request that was not carried out."""

from collections.abc import Iterable
from typing import TypedDict


class Unmet(TypedDict):
    """`text` quotes or names the part of the request; `reason` is one sentence."""

    text: str
    reason: str


def format_unmet(items: Iterable[Unmet]) -> str:
    """Format each item as a sentence that quotes its words, and then its reason."""
    return " ".join(f"Not done: “{item['text']}”. {item['reason']}" for item in items)
