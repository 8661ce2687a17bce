"""A random scope of a piece, and the checks that nothing outside an edit's scope changed."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from descant.evaluation.operations.playback import Playback, PlayedNote
from descant.score.edits.scope import get_early_ticks, get_onset_bars, get_parse_graph
from descant.score.piece import Part, Piece

_BAR_COUNTS = (1, 2, 4)


@dataclass(frozen=True)
class Trial:
    """The bars `start_bar` to `end_bar` of `piece`, where the pitched part `part_index` plays."""

    piece: Piece
    playback: Playback
    start_bar: int
    end_bar: int
    part_index: int
    rng: Generator

    @property
    def part(self) -> Part:
        return self.piece.parts[self.part_index]

    @property
    def bars(self) -> dict[str, Any]:
        """The scope arguments for the trial's bars in every part."""
        return {"bars": self.format_bars(self.start_bar, self.end_bar)}

    @property
    def scope(self) -> dict[str, Any]:
        """The scope arguments for the trial's bars in its part."""
        return self.bars | {"parts": [f"part {self.part_index + 1:04}"]}

    def format_bars(self, start_bar: int, end_bar: int) -> str:
        return f"{self.piece.bars.get_number(start_bar)}-{self.piece.bars.get_number(end_bar - 1)}"

    def get_tick(self, bar_index: int) -> int:
        return int(self.piece.bars.line_ticks[bar_index])

    def is_in_bars(self, note: PlayedNote) -> bool:
        tick = note.start + get_early_ticks(self.piece)
        is_before_end = tick < self.get_tick(self.end_bar) or self.end_bar == len(self.piece.bars)
        return self.get_tick(self.start_bar) <= tick and is_before_end

    def is_in_part(self, note: PlayedNote) -> bool:
        return note.track == self.part.track and note.channel in self.part.channels

    def is_in_scope(self, note: PlayedNote) -> bool:
        return self.is_in_bars(note) and self.is_in_part(note)

    def is_drum(self, note: PlayedNote) -> bool:
        parts = [
            part
            for part in self.piece.parts
            if part.track == note.track and note.channel in part.channels
        ]
        return parts[0].is_drum if parts else note.channel == 9

    def is_added(self, note: PlayedNote) -> bool:
        return all(part.track != note.track for part in self.piece.parts)


def sample_trial(piece: Piece, playback: Playback, rng: Generator) -> Trial | None:
    """Sample bars before the last, and a part that has its channels to itself and plays there."""
    channel_counts = Counter(
        (part.port, channel) for part in piece.parts for channel in part.channels
    )
    bar_count = int(rng.choice(_BAR_COUNTS))
    last_bar = len(piece.bars) - 1
    candidates = [
        (index, bar)
        for index, part in enumerate(piece.parts)
        if get_parse_graph(piece).roles[index] != "drums"
        and channel_counts[part.port, part.channel] == 1
        for bar in np.unique(get_onset_bars(piece, part.notes["start"])).tolist()
        if piece.bars.has_pickup <= bar < last_bar - bar_count
    ]
    if not candidates:
        return None
    index, bar = candidates[rng.integers(len(candidates))]
    return Trial(piece, playback, bar, bar + bar_count, index, rng)


@dataclass(frozen=True)
class Outcome:
    """The notes that an operation may change, before and after it, and its whole result."""

    old_notes: list[PlayedNote]
    new_notes: list[PlayedNote]
    playback: Playback
    result: dict[str, Any]


@dataclass(frozen=True)
class OperationCase:
    """An `operation` and what must hold after it.

    It either changes only the notes for which `is_inside` holds, or gives the bars in
    `bar_order`, where None is an empty bar. With `keeps_sound`, it moves bar lines or the start,
    and all that follows the first note must sound as it did.
    """

    operation: dict[str, Any]
    meets_postcondition: Callable[[Outcome], Any]
    is_inside: Callable[[PlayedNote], bool] = lambda _: True
    bar_order: Sequence[int | None] | None = None
    keeps_sound: bool = False


def find_violation(
    trial: Trial, case: OperationCase, playback: Playback, result: dict[str, Any]
) -> str | None:
    """Return "postcondition", "notes" or "sound" for the first check that fails, else None."""
    old_notes, new_notes = (
        sorted(filter(case.is_inside, version.notes)) for version in (trial.playback, playback)
    )
    if not case.meets_postcondition(Outcome(old_notes, new_notes, playback, result)):
        return "postcondition"
    if case.bar_order is None:
        expected, actual = (
            [note for note in version.notes if not case.is_inside(note)]
            for version in (trial.playback, playback)
        )
        # A note may be cut where it rings into the scope.
        start_tick = min(
            trial.get_tick(trial.start_bar),
            *(note.start for note in old_notes + new_notes),
            trial.piece.end_tick,
        )
        expected, actual = (
            [
                replace(note, end=min(note.end, start_tick)) if note.start < start_tick else note
                for note in notes
            ]
            for notes in (expected, actual)
        )
    else:  # a note is cut at the end of its run of bars
        expected = _reorder_notes(trial, case.bar_order)
        actual = [replace(note, end=0) for note in playback.notes]
    for violation, project in (("notes", _get_score_fields), ("sound", _get_sound_fields)):
        if sorted(map(project, expected)) != sorted(map(project, actual)):
            return violation
    return None


def _get_score_fields(note: PlayedNote) -> tuple[Any, ...]:
    return note.track, note.channel, note.start, note.end, note.pitch, note.velocity


def _get_sound_fields(note: PlayedNote) -> tuple[Any, ...]:
    return note.track, note.channel, note.start, note.pitch, note.sound


def _reorder_notes(trial: Trial, bar_order: Sequence[int | None]) -> list[PlayedNote]:
    piece = trial.piece
    bar_lengths = np.diff(piece.bars.line_ticks).tolist()
    notes_by_bar: list[list[PlayedNote]] = [[] for _ in bar_lengths]
    bars = get_onset_bars(piece, [note.start for note in trial.playback.notes]).tolist()
    for bar, note in zip(bars, trial.playback.notes, strict=True):
        notes_by_bar[bar].append(note)
    notes, tick, previous_bar = [], 0, 0
    for source_bar in bar_order:
        if source_bar is not None:
            shift = tick - trial.get_tick(source_bar)
            notes += [
                replace(note, start=max(note.start + shift, 0), end=0)
                for note in notes_by_bar[source_bar]
            ]
            previous_bar = source_bar
        tick += bar_lengths[previous_bar]
    return notes
