"""A question's scope in a piece, with the selection and wording that its answers share."""

import re
from collections.abc import Sequence

import numpy as np

from descant.errors import DescantError
from descant.nlu.edits.edit import Edit
from descant.nlu.position_parser import PositionParser
from descant.nlu.positions import Position, resolve_bar_spans
from descant.score.edits.scope import Scope, get_parse_graph
from descant.score.instruments import format_part_names
from descant.score.notation.note_names import format_pitch
from descant.score.piece import NOTE_DTYPE, NoteArray, Piece
from descant.tools.amend.part_selection import resolve_lines, restrict_to_lines
from descant.utils.text import format_list

MAX_LISTED_ITEMS = 24
MAX_LISTED_SPANS = 6


def format_clock(seconds: float) -> str:
    minutes, remainder = divmod(round(seconds), 60)
    return f"{minutes}:{remainder:02}"


def format_items(items: Sequence[str]) -> str:
    return " ".join([*items[:MAX_LISTED_ITEMS], *(["…"] if items[MAX_LISTED_ITEMS:] else [])])


def format_spans(spans: Sequence[tuple[int, int]]) -> str:
    labels = [f"{first}–{last}" if last > first else str(first) for first, last in spans]
    if len(labels) > MAX_LISTED_SPANS:
        labels[MAX_LISTED_SPANS:] = ["more"]
    is_one_bar = len(spans) == 1 and spans[0][0] == spans[0][1]
    return f"{'bar' if is_one_bar else 'bars'} {format_list(labels)}"


class Inquiry:
    """One question, with the parts and the bars that it is about."""

    def __init__(self, edit: Edit, piece: Piece) -> None:
        self.clause, self.piece, self.outline = edit.clause, piece, edit.outline
        self.parts, self.position = edit.parts, edit.position
        self.graph = get_parse_graph(piece)
        self.names = format_part_names(piece)

    def resolve_spans(self, position: Position) -> list[tuple[int, int]]:
        spans = resolve_bar_spans(position, self.outline)
        bar_count = self.outline.bar_count
        if missing := [bar for span in spans for bar in span if not 0 <= bar <= bar_count]:
            raise DescantError(f"There is no bar {missing[0]}; the piece has {bar_count} bars.")
        return spans

    def list_bar_indices(self, position: Position) -> list[int]:
        offset = self.piece.bars.get_number(0)
        spans = self.resolve_spans(position)
        return [
            bar - offset for first, last in spans for bar in range(max(first, offset), last + 1)
        ]

    def select_notes(self, parts: Sequence[str], position: Position) -> dict[int, NoteArray]:
        """Select each part's notes in `position`, and leave out the parts that have none."""
        lines = resolve_lines(self.piece, parts or ["everything"])
        scope = restrict_to_lines(
            self.piece, Scope.from_bars(self.list_bar_indices(position), ()), lines
        )
        notes = {index: scope.select_notes(self.piece, index) for index in scope.parts}
        return {index: part_notes for index, part_notes in notes.items() if len(part_notes)}

    def select_pitched_notes(self, parts: Sequence[str]) -> NoteArray:
        notes = self.select_notes(parts, self.position)
        pitched = [notes[index] for index in notes if not self.piece.parts[index].is_drum]
        return np.sort(
            np.concatenate([np.empty(0, NOTE_DTYPE), *pitched]), order=["start", "pitch"]
        )

    def format_where(self, position: Position | None = None) -> str:
        position = self.position if position is None else position
        if position.section and re.fullmatch(r"(?:\w+ )?[\w-]+", position.section):
            return f"the {position.section}"
        return format_spans(self.resolve_spans(position)) if position else "the piece"

    def format_suffix(self) -> str:
        return f" in {self.format_where()}" if self.position else ""

    def format_tick(self, tick: int) -> str:
        bar = self.piece.bars.get_number(int(self.piece.bars.get_index_at(tick)))
        return f"bar {bar} ({format_clock(float(self.piece.convert_to_seconds(tick)))})"

    def format_pitch(self, pitch: int) -> str:
        return format_pitch(int(pitch), self.graph.key)

    def find_other_position(self) -> Position | None:
        text = self.clause.get_slot("from") or self.clause.get_slot("aside")
        return PositionParser(self.outline).parse(text) or None
