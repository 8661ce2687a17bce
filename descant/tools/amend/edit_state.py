"""An amendment in progress, and the measurement of what each operation changed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from descant.errors import DescantError
from descant.models.generation_spec import GenerationSpec
from descant.score.beats.barring import UNCERTAIN_BEAT_NOTICE, is_beat_uncertain
from descant.score.edits.operations import BaseOperation
from descant.score.edits.parts import canonicalize_piece
from descant.score.edits.scope import Scope, get_parse_graph, is_in_ranges
from descant.score.lines import compute_accompaniment_mask
from descant.score.piece import NoteArray, Part, Piece, sort_notes
from descant.tools.amend.scope_resolution import format_scope, resolve_scope
from descant.unmet import Unmet

if TYPE_CHECKING:
    from descant.models.amend.infill import Arranger

_NOTE_FIELDS = ["start", "end", "pitch", "velocity"]


class PostconditionError(DescantError):
    """An operation ran, but the resulting notes are not what it promises."""


def check_postcondition(is_met: bool | np.bool_, failure: str) -> None:
    """Raise unless `is_met`. `failure` is a clause that says what the notes show instead."""
    if not is_met:
        raise PostconditionError(f"The edit did not work: {failure}.")


@dataclass(frozen=True)
class StyleRequest:
    """The style to compose in: `text`, a `taught_style`, the taste, or else the piece's own."""

    text: str | None = None
    taught_style: str | None = None
    uses_taste: bool = False


@dataclass(frozen=True)
class PieceChange:
    """A piece `before` an edit of `scope`, and `after` it as read back from MIDI."""

    before: Piece
    after: Piece
    scope: Scope

    @cached_property
    def old_notes(self) -> NoteArray:
        return self._gather(
            [self.scope.select_notes(self.before, part_index) for part_index in self.scope.parts]
        )

    @cached_property
    def new_notes(self) -> NoteArray:
        """The notes that the scope's parts have in the place of `old_notes`."""
        return self._gather([self.select_new_notes(index) for index in self.scope.parts])

    @cached_property
    def added_parts(self) -> list[Part]:
        old_tracks = {part.track for part in self.before.parts}
        return [part for part in self.after.parts if part.track not in old_tracks]

    def find_part(self, part_index: int) -> Part | None:
        """Find the part of `after` that was `part_index`; None if it lost all of its notes."""
        old = self.before.parts[part_index]
        parts = (
            part
            for part in self.after.parts
            if (part.track, part.program, part.is_drum) == (old.track, old.program, old.is_drum)
            and set(part.channels) & set(old.channels)
        )
        return next(parts, None)

    def get_part_notes(self, part_index: int) -> NoteArray:
        part = self.find_part(part_index)
        return part.notes if part else self.before.parts[part_index].notes[:0]

    def select_new_notes(self, part_index: int) -> NoteArray:
        old_notes, notes = self.before.parts[part_index].notes, self.get_part_notes(part_index)
        notes = notes[is_in_ranges(self.scope.get_onset_ranges(self.before), notes["start"])]
        retained = old_notes[~self.scope.get_note_mask(self.before, part_index)]
        remaining = Counter(retained[["start", "pitch"]].tolist())
        is_new = []
        for row in notes[["start", "pitch"]].tolist():
            remaining[row] -= 1
            is_new.append(remaining[row] < 0)
        return np.compress(is_new, notes)

    def _gather(self, arrays: list[NoteArray]) -> NoteArray:
        return sort_notes(np.concatenate([self.before.parts[0].notes[:0], *arrays]))

    def format_scope(self, include_parts: bool = True) -> str:
        return format_scope(self.before, self.scope, include_parts)


@dataclass
class EditState:
    """The piece after the operations so far, and what the result will report."""

    piece: Piece
    rng: Generator
    build_spec: Callable[[StyleRequest], GenerationSpec]
    load_piece: Callable[[str], Piece]
    #: Whether the piece was composed with a closing chord, and still ends on it.
    has_ending: bool
    is_loop: bool
    #: How much louder the whole piece has been made.
    decibels: float = 0
    #: The time that a cut-down or a sting must fit, at which its audio's decay is cut.
    max_seconds: float | None = None
    #: The bars that the last operation changed or inserted.
    previous_bars: list[int] = field(default_factory=list)
    #: Whether the chords were composed or given, and not estimated from the notes.
    has_stated_chords: bool = False
    done: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    unmet: list[Unmet] = field(default_factory=list)

    @property
    def roles(self) -> tuple[str, ...]:
        return get_parse_graph(self.piece).roles

    @property
    def needs_harmony(self) -> bool:
        """Whether the piece is a lone melody, whose estimated chords are only a guess."""
        pitched = [part.notes for part in self.piece.parts if not part.is_drum]
        if self.has_stated_chords or len(pitched) != 1:
            return False
        return not compute_accompaniment_mask(pitched[0], self.piece.ticks_per_quarter).any()

    def resolve_scope(self, operation: BaseOperation, default_part: str | None = None) -> Scope:
        """Resolve the scope of `operation`; `default_part` applies if it names no parts."""
        if (default_part and not operation.parts and len(self.piece.parts) > 1) or (
            default_part in self.roles and not operation.parts
        ):
            operation = operation.model_copy(update={"parts": (default_part,)})
        return resolve_scope(self.piece, operation)

    def resolve_bars(self, operation: BaseOperation) -> Scope:
        """Resolve the scope of an `operation` that applies to whole bars."""
        for name in ("beats", "note"):
            if value := getattr(operation, name):
                raise DescantError(
                    f"{operation.op} applies to whole bars, so {name} cannot be {value!r}; use "
                    "bars, section or time."
                )
        return resolve_scope(self.piece, operation, has_whole_bars=True)

    def require_notes(self, scope: Scope) -> Scope:
        """Return `scope`, or raise if it has no notes."""
        if not scope.list_sounding_parts(self.piece):
            raise DescantError(
                f"There are no notes to change in {format_scope(self.piece, scope)}."
            )
        return scope

    def report_uncertain_beat(self) -> None:
        if is_beat_uncertain(self.piece) and UNCERTAIN_BEAT_NOTICE not in self.notices:
            self.notices.append(UNCERTAIN_BEAT_NOTICE)

    def build_arranger(self, style: StyleRequest | None = None) -> Arranger:
        from descant.models.amend.infill import Arranger  # exact edits load no network

        return Arranger(self.build_spec(style or StyleRequest()), self.has_ending, self.rng)

    def commit(self, piece: Piece, scope: Scope) -> PieceChange:
        """Make `piece`, an edit of `scope`, the current one as it reads back from MIDI."""
        change = PieceChange(self.piece, canonicalize_piece(piece), scope)
        self.piece = change.after
        self.previous_bars = [bar for bar in scope.bars if bar < len(self.piece.bars)]
        return change


def count_changed_notes(before: Piece, after: Piece) -> int:
    """Count the notes removed or added, whichever are more. An altered note is one of each."""
    old_notes, new_notes = (
        {
            (part.track, part.channel, *note)
            for part in piece.parts
            for note in part.notes[_NOTE_FIELDS].tolist()
        }
        for piece in (before, after)
    )
    return max(len(old_notes - new_notes), len(new_notes - old_notes))


def count_missing_notes(piece: Piece, expected: NoteArray, actual: NoteArray) -> int:
    """Count the `expected` notes that have none of their pitch in `actual` within a 32nd note."""
    tolerance_ticks = piece.ticks_per_quarter // 8
    return sum(
        not (np.abs(actual["start"][actual["pitch"] == pitch] - start) <= tolerance_ticks).any()
        for start, pitch in set(list_onsets(expected)) - set(list_onsets(actual))
    )


def list_onsets(notes: NoteArray) -> list[tuple[int, int]]:
    """List the distinct (start tick, pitch) of `notes`, sorted."""
    return sorted(set(notes[["start", "pitch"]].tolist()))
