"""A few bars of one part, independent of ticks. Times are in quarter notes."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from descant.score.piece import NoteArray, build_notes

DEFAULT_VELOCITY = 90
#: Onsets snap to whichever of these subdivisions of a quarter note is nearer.
_SIXTEENTH, _TRIPLET_EIGHTH = Fraction(1, 4), Fraction(1, 3)
_FINE_GRIDS = (Fraction(1, 8), Fraction(1, 6))
_MAX_SNAP_QUARTERS = Fraction(1, 18)


@dataclass(frozen=True, order=True)
class FragmentNote:
    onset: Fraction
    pitch: int
    duration: Fraction

    @property
    def end(self) -> Fraction:
        return self.onset + self.duration


@dataclass(frozen=True)
class Fragment:
    """Onsets count from the first symbol. The first downbeat is at `pickup`."""

    notes: tuple[FragmentNote, ...]
    length: Fraction
    pickup: Fraction = Fraction(0)

    def build_notes(
        self, ticks_per_quarter: int, start_tick: int = 0, velocity: int = DEFAULT_VELOCITY
    ) -> NoteArray:
        """Return the notes in ticks, with onset 0 at `start_tick`."""
        rows = [
            (round(note.onset * ticks_per_quarter), round(note.end * ticks_per_quarter), note.pitch)
            for note in self.notes
        ]
        start, end, pitch = np.array(rows, np.int64).reshape(-1, 3).T
        return build_notes(start + start_tick, end.clip(start + 1) + start_tick, pitch, velocity)


def quantize_fragment(
    notes: NoteArray, ticks_per_quarter: int, start_tick: int, end_tick: int
) -> Fragment:
    """Snap played `notes` to sixteenths or triplets, within `start_tick` to `end_tick`."""
    length = Fraction(end_tick - start_tick, ticks_per_quarter)
    last_onset = max(length - _FINE_GRIDS[0], Fraction(0))
    ends: dict[tuple[Fraction, int], Fraction] = {}
    rows = notes[["start", "end", "pitch"]].tolist()
    onsets = [_snap_onset(Fraction(row[0] - start_tick, ticks_per_quarter)) for row in rows]
    triplet_beats = {int(onset) for onset in onsets if onset.denominator % 3 == 0}
    for onset, (_, end, pitch) in zip(onsets, rows, strict=True):
        onset = min(max(onset, Fraction(0)), last_onset)
        exact_end = Fraction(end - start_tick, ticks_per_quarter)
        grid = _TRIPLET_EIGHTH if int(exact_end) in triplet_beats else _SIXTEENTH
        if _snap_onset(exact_end) == exact_end:
            snapped_end = exact_end
        else:
            snapped_end = round(exact_end / grid) * grid
        if snapped_end <= onset:
            grid = _TRIPLET_EIGHTH if int(onset) in triplet_beats else _SIXTEENTH
            snapped_end = (onset // grid + 1) * grid
        ends[onset, pitch] = min(snapped_end, length)
    next_onsets: dict[int, Fraction] = {}
    result = []
    for (onset, pitch), snapped_end in sorted(ends.items(), reverse=True):
        duration = min(snapped_end, next_onsets.get(pitch, length)) - onset
        result.append(FragmentNote(onset, pitch, duration))
        next_onsets[pitch] = onset
    return Fragment(tuple(reversed(result)), length)


def _snap_onset(time: Fraction) -> Fraction:
    """Return the nearest point of the coarsest grid that is close to `time`."""
    points = [round(time / grid) * grid for grid in (_SIXTEENTH, _TRIPLET_EIGHTH, *_FINE_GRIDS)]
    for point in points:
        if point == time:
            return point
    for point in points:
        if abs(point - time) <= _MAX_SNAP_QUARTERS:
            return point
    return points[0]
