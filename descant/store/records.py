"""The records that the store accepts and returns."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto
from pathlib import Path
from typing import Any, NamedTuple

from descant.score.graph import ParseGraph
from descant.score.midi import decode_midi
from descant.score.part_identity import attach_graph
from descant.score.piece import Piece
from descant.unmet import Unmet

_DESCRIPTION_TAG_COUNT = 3


class Location(NamedTuple):
    """The store's directory, with an optional PostgreSQL URL and fsspec URL for its files."""

    home: Path
    database: str | None = None
    files: str | None = None


@dataclass(frozen=True)
class Version:
    """One immutable version. `origin` records its source, such as the request, seed and tags."""

    piece_id: str
    number: int
    midi: bytes
    graph: ParseGraph
    origin: dict[str, Any]
    owner: str

    def load_piece(self) -> Piece:
        return attach_graph(decode_midi(self.midi), self.graph)


@dataclass(frozen=True)
class ToolCallRecord:
    """A call made during a turn. `result` is a summary, and None if the call did not complete."""

    tool: str
    arguments: dict[str, Any]
    result: dict[str, Any] | None = None
    error: str | None = None


class TurnOutcome(StrEnum):
    COMPLETED = auto()
    ASKED = auto()
    REFUSED = auto()
    CANCELLED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Turn:
    """A message, its reply, and the dialogue state that later turns read instead of the reply."""

    message: str
    reply: str
    #: The piece that was open when the turn ended.
    piece_id: str | None
    #: Every piece that the turn opened, created or changed.
    pieces: tuple[str, ...] = ()
    #: Whether to keep the text from a language model, as it may name a forgotten preference.
    is_withheld: bool = False
    tool_calls: tuple[ToolCallRecord, ...] = ()
    #: None in turns from before store format 4.
    outcome: TurnOutcome | None = None
    unmet: tuple[Unmet, ...] = ()
    #: The interpreter's pending question, in its own JSON form.
    question: dict[str, Any] | None = None
    #: The bars or parts that the turn was about, likewise in the interpreter's JSON form.
    focus: dict[str, Any] | None = None


@dataclass(frozen=True)
class LibraryEntry:
    """A stored piece. `origin` is its first version's; `version` is its current version number."""

    piece_id: str
    origin: dict[str, Any]
    created: datetime
    changed: datetime
    version: int
    versions: int
    #: The owner's name for it, or else a short default that is unique in the library.
    title: str = ""
    #: The page's mute, solo and volume settings, by part name.
    mixer: dict[str, Any] | None = None
    opened: datetime | None = None

    @property
    def last_used(self) -> datetime:
        return max(self.changed, self.opened or self.changed)

    @property
    def description(self) -> str:
        """The request's text, else the imported file's name, else the strongest tags."""
        tags = self.origin.get("tags", {})
        strongest_tags = sorted(tags, key=tags.get, reverse=True)[:_DESCRIPTION_TAG_COUNT]
        text = self.origin.get("request", {}).get("text") or self.origin.get("file")
        return text or ", ".join(strongest_tags) or "Untitled"
