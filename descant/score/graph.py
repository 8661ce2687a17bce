"""The upper levels of a piece's MusicAOG parse graph: sections, phrases and chords.

Bars are indices from 0 into `Piece.bars`, and ranges are half-open. Parts, the graph's other
axis, are on the piece.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass

from descant.score.theory import Chord, Key

#: The functions that a section can have, whatever its name. The networks know only these.
SECTION_KINDS = ("intro", "verse", "chorus", "bridge", "interlude", "outro")
#: Sections that borrow a theme instead of having their own.
FRAMING_KINDS = ("intro", "outro")
#: The kind for each word that musicians use.
SECTION_KIND_BY_WORD = {name: name for name in SECTION_KINDS} | {
    "hook": "chorus", "refrain": "chorus", "prechorus": "bridge", "postchorus": "bridge",
    "solo": "bridge", "break": "interlude", "breakdown": "interlude", "coda": "outro",
}  # fmt: skip
#: Further words that imply a kind when they are in a section's name.
_KIND_BY_NAME_WORD = SECTION_KIND_BY_WORD | {
    "introduction": "intro", "drop": "chorus", "climax": "chorus", "peak": "chorus",
    "sprint": "chorus", "b": "chorus", "build": "bridge", "buildup": "bridge", "middle": "bridge",
    "ending": "outro", "end": "outro", "tag": "outro",
}  # fmt: skip
PHRASE_BARS = 4


def split_section_name(name: str) -> list[str]:
    """Split `name` into lower-case words and numbers, with "pre-chorus" as one word."""
    joined = re.sub(r"\b(pre|post)[ _-]", r"\1", name.casefold())
    return re.findall(r"[^\W\d_]+|\d+", joined)


def infer_section_kind(name: str) -> str:
    """Return the one of `SECTION_KINDS` that a word of `name` implies, or else "verse"."""
    words = split_section_name(name)
    for kinds in (SECTION_KIND_BY_WORD, _KIND_BY_NAME_WORD):
        if known_words := [word for word in words if word in kinds]:
            return kinds[known_words[0]]
    return "verse"


@dataclass(frozen=True)
class Phrase:
    start_bar: int
    end_bar: int


@dataclass(frozen=True)
class Section:
    """Sections that share a `letter` share their material: MusicAOG's variation edge.

    `name` is free text. `kind` is one of `SECTION_KINDS`, by default inferred from the name. A
    `key` of None is the graph's.
    """

    name: str
    letter: str
    start_bar: int
    end_bar: int
    kind: str = ""
    key: Key | None = None

    def __post_init__(self) -> None:
        if not self.kind:
            object.__setattr__(self, "kind", infer_section_kind(self.name))

    @property
    def bar_count(self) -> int:
        return self.end_bar - self.start_bar

    @property
    def phrases(self) -> list[Phrase]:
        """Four-bar phrases; a single spare bar extends the last one."""
        start_bars = list(
            range(self.start_bar, max(self.end_bar - 1, self.start_bar + 1), PHRASE_BARS)
        )
        return [
            Phrase(start_bar, end_bar)
            for start_bar, end_bar in zip(start_bars, [*start_bars[1:], self.end_bar], strict=True)
        ]


@dataclass(frozen=True)
class ChordSpan:
    """A chord from `start_tick` up to `end_tick`."""

    start_tick: int
    end_tick: int
    chord: Chord


@dataclass(frozen=True)
class ParseGraph:
    """`key` is the main key. `roles` holds one of `piece.ROLES` for each of the piece's parts."""

    key: Key
    sections: tuple[Section, ...]
    chords: tuple[ChordSpan, ...]
    roles: tuple[str, ...]

    @property
    def key_changes(self) -> dict[int, Key]:
        """The key of bar 0, and of each later bar where it changes."""
        changes = {0: self.get_key_at_bar(0)}
        for section in self.sections:
            if (key := section.key or self.key) != next(reversed(changes.values())):
                changes[section.start_bar] = key
        return changes

    def get_key_at_bar(self, bar_index: int) -> Key:
        """Return the key of the section that contains `bar_index`."""
        started_count = bisect_right(self.sections, bar_index, key=lambda item: item.start_bar)
        return (self.sections[started_count - 1].key if started_count else None) or self.key


def format_letter(index: int) -> str:
    """Format the theme number `index` as A to Z, then A2, B2 and so on."""
    cycle, offset = divmod(index, 26)
    return chr(ord("A") + offset) + (str(cycle + 1) if cycle else "")
