"""The dialogue state: the conversation's pieces and changes, read from stored data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import TypeAdapter

from descant.agent.interpreter.interpretation import Question
from descant.errors import DescantError
from descant.nlu.edits.edit import build_operation
from descant.nlu.edits.scoping import Antecedent, build_antecedent
from descant.nlu.outline import GENERIC_OUTLINE, PieceOutline
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.edits.operations import Operation
from descant.score.piece import Piece
from descant.store.records import LibraryEntry, Turn, Version
from descant.tools.amend.outline import build_outline
from descant.tools.base import Caller

_MAX_TITLE_LENGTH = 48
_FOCUS_ADAPTER = TypeAdapter(Antecedent)


def dump_focus(focus: Antecedent) -> dict[str, Any]:
    return dict(_FOCUS_ADAPTER.dump_python(focus, mode="json", exclude_defaults=True))


@dataclass(frozen=True)
class ConversationPiece:
    """A piece of the conversation. `facts` is the summary of the result that first named it."""

    entry: LibraryEntry
    facts: dict[str, Any]

    @property
    def piece_id(self) -> str:
        return self.entry.piece_id

    @property
    def request(self) -> dict[str, Any] | None:
        """The arguments that composed it; None for an imported file."""
        request: dict[str, Any] | None = self.entry.origin.get("request")
        return request

    @property
    def quoted_title(self) -> str:
        title = " ".join(self.entry.title.split())
        is_short = len(title) <= _MAX_TITLE_LENGTH
        return f"“{title}”" if is_short else f"“{title[: _MAX_TITLE_LENGTH - 1]}…”"


@dataclass(frozen=True)
class Change:
    """The operations that made a version from its `parent`, which is named like "ID@2"."""

    operations: tuple[Operation, ...]
    parent: str
    parent_number: int


@dataclass(frozen=True)
class DialogueState:
    """`pieces` and `turns` are oldest first. Without a `caller`, no piece can be read.

    It reads the caller's open piece each time, so a later request of a message sees what the
    earlier ones did.
    """

    has_initial_piece: bool
    pieces: Sequence[ConversationPiece] = ()
    turns: Sequence[Turn] = ()
    caller: Caller | None = None
    has_player: bool = False

    @property
    def open_piece_id(self) -> str | None:
        return self.caller.open_piece if self.caller else None

    @property
    def has_piece(self) -> bool:
        return self.has_initial_piece or self.open_piece_id is not None

    @property
    def is_local(self) -> bool:
        """Whether the user can set variables and run commands, unlike a visitor."""
        return self.caller is None or self.caller.local

    @property
    def pending_question(self) -> Question | None:
        question = self.turns[-1].question if self.turns else None
        return Question.from_json(question) if question else None

    @property
    def last_tool(self) -> str | None:
        """The tool of the last turn's last completed call, other than an export."""
        calls = self.turns[-1].tool_calls if self.turns else ()
        tools = [call.tool for call in calls if call.result and call.tool != "music_export"]
        return tools[-1] if tools else None

    @property
    def focus(self) -> Antecedent:
        """What the last turn was about, or else the scope of the last change."""
        if self.turns and (focus := self.turns[-1].focus):
            return _FOCUS_ADAPTER.validate_python(focus)
        change = next(self.iterate_changes(), None)
        return build_antecedent(change.operations if change else ())

    def find_piece(self, piece_id: str | None = None) -> ConversationPiece | None:
        piece_id = piece_id or self.open_piece_id
        return next((piece for piece in self.pieces if piece.piece_id == piece_id), None)

    def find_version(self, name: str | None = None) -> Version | None:
        """Find the version that `name` gives as "ID" or "ID@2", by default the open one."""
        if not self.caller or not (name := name or self.open_piece_id):
            return None
        piece_id, _, number = name.partition("@")
        owner = None if self.caller.is_operator else self.caller.owner
        return self.caller.store.find_version(piece_id, owner, int(number) if number else None)

    def load_piece(self, name: str | None = None) -> Piece | None:
        version = self.find_version(name)
        return ensure_parse_graph(version.load_piece())[0] if version else None

    def load_outline(self, name: str | None = None) -> PieceOutline:
        if not (version := self.find_version(name)):
            return GENERIC_OUTLINE
        hit_seconds = list(version.origin.get("request", {}).get("hits", ()))
        for change in reversed(list(self.iterate_changes(name))):
            times = (item.time for item in change.operations if item.op == "add_hit")
            hit_seconds += [float(time) for time in times if time and ":" not in time]
        outline = build_outline(ensure_parse_graph(version.load_piece())[0])
        return replace(outline, hit_seconds=tuple(hit_seconds))

    def iterate_changes(self, name: str | None = None) -> Iterator[Change]:
        """Yield the changes that led to a version, the latest first."""
        if not self.caller or not (version := self.find_version(name)):
            return
        origins = self.caller.store.load_origins(version.piece_id)
        number = version.number
        while parent := origins[number].get("parent"):
            operations = self._find_operations(version.piece_id, number, origins[number])
            yield Change(operations, f"{version.piece_id}@{parent}", parent)
            number = parent

    def _find_operations(
        self, piece_id: str, number: int, origin: dict[str, Any]
    ) -> tuple[Operation, ...]:
        """Find the operations that a turn sent for a version, or else those stored with it."""
        sent = (
            call.arguments.get("operations") or call.result.get("operations")
            for turn in reversed(self.turns)
            for call in turn.tool_calls
            if call.tool == "music_amend"
            and call.result
            and (call.result.get("id"), call.result.get("version")) == (piece_id, number)
        )
        try:
            items = next(sent, None) or origin.get("edit", {}).get("operations", ())
            return tuple(map(build_operation, items))
        except DescantError, KeyError, AttributeError:  # A language model's looser spelling
            return ()
