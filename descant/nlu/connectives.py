"""The grammar of the connectives that can join two clauses, for every parser that splits text."""

import re
from collections.abc import Iterator
from enum import StrEnum, auto
from typing import NamedTuple


class ConnectiveKind(StrEnum):
    STOP = auto()
    CONTRAST = auto()
    REASON = auto()
    EXCEPTION = auto()
    RESULT = auto()
    SEQUENCE = auto()
    #: A comma or "and", which also joins the items of a list.
    LIST = auto()


class Connective(NamedTuple):
    """A connective, with the comma before it. `start` and `end` are character offsets."""

    kind: ConnectiveKind
    start: int
    end: int


#: The lookbehinds spare "Dr.", "St." and initials.
_PATTERNS = {
    ConnectiveKind.STOP: r"(?<!\b[DM]r)(?<!\bSt)(?<!\.[A-Z])(?<! [A-Z](?=\. [A-Z]\.))"
    r"[.!?]+(?: |$)|;| [-–—] ",
    ConnectiveKind.CONTRAST: r",? (?:but|though|although|whereas|while|yet(?= i\b))\b",
    ConnectiveKind.REASON: r",? because\b",
    ConnectiveKind.EXCEPTION: r",? (?:except(?: for)?|(?:apart|aside) from|other than|besides"
    r"|excluding)\b",
    ConnectiveKind.RESULT: r",? so\b(?! (?:do|am) i\b)",
    ConnectiveKind.SEQUENCE: r",? (?:(?:and )?then|followed by)\b",
    ConnectiveKind.LIST: r",? and |,(?!\d{3}\b) ?",
}
_CONNECTIVE = re.compile(
    "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()), re.I
)
#: Matches the connectives that a clause starts with, which may be none.
LEADING_CONNECTIVES = re.compile(r"(?i)^(?:[\s,.;:!?&/]|[+-](?!\d)|(?:and|then|also|but|plus)\b)*")


def iterate_connectives(text: str) -> Iterator[Connective]:
    for match in _CONNECTIVE.finditer(text):
        yield Connective(ConnectiveKind(match.lastgroup or ""), *match.span())
