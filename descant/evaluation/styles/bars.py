"""A MIDI file's notes by part and bar, for checks that know nothing of how it was composed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from descant.score.piece import Part, Piece

STEPS_PER_BEAT = 12
MIN_BAR_SHARE = 0.5
MIN_BAR_COUNT = 8
#: How late, in steps, a note may be played and still count for its step.
MAX_DELAY_STEPS = 0.99
BASS_PROGRAMS = frozenset((*range(32, 40), 42, 43, 58, 70))

#: The pitches that start on each step of a bar, from low to high.
type Bar = dict[int, list[int]]


@dataclass(frozen=True)
class PartBars:
    """`bars` has only those bars in which the part plays, by their index."""

    program: int
    is_drum: bool
    bars: dict[int, Bar]

    def has_pattern(self, predicate: Callable[[Bar], object], share: float = MIN_BAR_SHARE) -> bool:
        """Return whether `predicate` holds in `share` of the part's bars, and in enough of them."""
        count = sum(bool(predicate(bar)) for bar in self.bars.values())
        return count >= max(share * len(self.bars), MIN_BAR_COUNT)


class PieceBars:
    def __init__(self, piece: Piece) -> None:
        self.piece = piece
        self.parts = [_split_bars(piece, part) for part in piece.parts]
        self.pitched = [part for part in self.parts if not part.is_drum]

    def has_drums(self, predicate: Callable[[Bar], object], share: float = MIN_BAR_SHARE) -> bool:
        return any(part.has_pattern(predicate, share) for part in self.parts if part.is_drum)

    def has_bass(self, predicate: Callable[[Bar], object], share: float = MIN_BAR_SHARE) -> bool:
        return self.has_part(predicate, BASS_PROGRAMS, share)

    def has_part(
        self,
        predicate: Callable[[Bar], object],
        programs: Collection[int] = range(128),
        share: float = MIN_BAR_SHARE,
    ) -> bool:
        """Return whether a pitched part on one of `programs` has the pattern `predicate`."""
        parts = (part for part in self.pitched if part.program in programs)
        return any(part.has_pattern(predicate, share) for part in parts)

    def measure_intensity(self) -> np.ndarray:
        """Sum the velocities of all notes in each bar."""
        notes = np.concatenate([part.notes for part in self.piece.parts])
        bars = self.piece.bars
        return np.bincount(bars.get_index_at(notes["start"]), notes["velocity"], len(bars))


def _split_bars(piece: Piece, part: Part) -> PartBars:
    step_ticks = piece.ticks_per_quarter * float(piece.meter.quarters_per_beat) / STEPS_PER_BEAT
    indices = piece.bars.get_index_at(part.notes["start"])
    offsets = (part.notes["start"] - piece.bars.line_ticks[indices]) / step_ticks
    steps = np.ceil(offsets - MAX_DELAY_STEPS).astype(int)
    bars: dict[int, Bar] = defaultdict(lambda: defaultdict(list))
    for index, step, pitch in sorted(
        np.column_stack([indices, steps, part.notes["pitch"]]).tolist()
    ):
        bars[index][step].append(pitch)
    return PartBars(part.program, part.is_drum, {index: dict(bar) for index, bar in bars.items()})


def find_hits(bar: Bar, keys: Iterable[int]) -> set[int]:
    """Find the steps of `bar` on which any drum of `keys` is struck."""
    keys = set(keys)
    return {step for step, pitches in bar.items() if keys.intersection(pitches)}


def find_chords(bar: Bar, min_size: int = 3) -> set[int]:
    return {step for step, pitches in bar.items() if len(pitches) >= min_size}


def list_low_pitches(bar: Bar) -> list[int]:
    return [pitches[0] for pitches in bar.values()]


def list_intervals(bar: Bar) -> list[int]:
    """List the semitones between the lowest notes of consecutive onsets."""
    return [after - before for before, after in pairwise(list_low_pitches(bar))]
